//! Finding out what is wrong with a store before it hurts.

use super::layout::internal_row;
use super::operation::Operation;
use super::settings::StoreSettings;
use crate::backend::{IndexEntry, IndexScan, Plain, RowRead, Span, Swap, Write};
use crate::kv_store::only;
use crate::{DAY_MILLIS, Result, TimedValue};

/// A larger difference between two clocks is no accident of a slow answer.
const SKEW_MILLIS: i64 = 60_000;

impl Operation<'_> {
    /// Each problem as a sentence. An outage is an error, and no problem of the store's.
    pub(super) async fn diagnose(&self, settings: &StoreSettings) -> Result<Vec<String>> {
        let mut problems = self.driver.call(|| self.driver.backend.problems(&settings.retention)).await?;
        if settings.renewing.is_some() {
            problems.push("a change of the retention did not finish; repeat it, or cells may expire early".to_owned());
        }
        problems.extend(self.clock_problem().await?);
        for (what, outcome) in self.try_every_operation().await {
            match outcome {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => problems.push(format!("this client cannot {what}: {error}")),
                Ok(()) => {}
            }
        }
        Ok(problems)
    }

    async fn clock_problem(&self) -> Result<Option<String>> {
        let server = match self.driver.call(|| self.driver.backend.server_millis()).await {
            Err(error) if error.is_transient() => return Err(error),
            // A client may well lack the right to ask.
            answer => answer.ok().flatten(),
        };
        let ahead = server.map(|server| self.clock.now_millis() - server).filter(|ahead| ahead.abs() > SKEW_MILLIS);
        Ok(ahead.map(|ahead| {
            let distance = match ahead.abs() {
                days @ DAY_MILLIS.. => format!("{} days", (days + DAY_MILLIS / 2) / DAY_MILLIS),
                less => format!("{} minutes", (less + 30_000) / 60_000),
            };
            format!("this machine's clock is {distance} {} the server's", if ahead > 0 { "ahead of" } else { "behind" })
        }))
    }

    /// The probes use rows of the store's own, and leave nothing that lasts.
    async fn try_every_operation(&self) -> [(&'static str, Result<()>); 7] {
        let row = internal_row("\0probe");
        let now = self.terms.now;
        let write = async |write| only(self.driver.write(vec![write], &self.terms).await);
        let cell = TimedValue { bytes: "probe".into(), millis: now };
        // No key's entry starts like this.
        let entry = IndexEntry { name: "~probe".into(), stamp: now };
        let scan = IndexScan { dataset: row.dataset.clone(), from: "~".into(), until: "~~".into(), limit: 1 };
        let futile = Swap { row: row.clone(), expected: Some(vec![0; Plain::VERSION_BYTES].into()), new: None };
        [
            ("write cells", write(Write::Put(row.clone(), vec![cell])).await),
            ("read cells", only(self.driver.read(&[RowRead::newest(row.clone(), 1)]).await).map(drop)),
            ("delete cells", write(Write::Delete(row.clone(), Span::at(now))).await),
            ("write to the index of keys", write(Write::Index(row.dataset.clone(), vec![entry.clone()])).await),
            ("list keys", self.driver.scan(&scan).await.map(drop)),
            ("prune the index of keys", write(Write::Unindex(row.dataset.clone(), entry)).await),
            ("change plain values", self.driver.call(|| self.driver.backend.swap(&futile)).await.map(drop)),
        ]
    }
}
