//! The options of a run, and its start.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures::lock::Mutex;
use kvstore_api::KVStore;
use stats_core::Result;
use stats_coverage::Stream;

use super::check_run::CheckRun;
use super::setup::RunSetup;
use super::subjects::select;
use crate::alerts::Notifier;
use crate::http::{Poster, Variables};
use crate::incident::Silences;
use crate::policy::Policy;
use crate::report::Report;
use crate::streams::StreamFeatures;

/// Checks the tables and coverage streams of a store.
#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub(super) store: &'a Arc<dyn KVStore>,
    policy: &'a Policy,
    variables: Variables<'a>,
    is_dry_run: bool,
    problems_only: bool,
    /// The first and the last moment of the span.
    only: Option<(i64, i64)>,
}

impl<'a> Checker<'a> {
    /// A checker that records what it finds and sends alerts. It stores with each subject the settings that `config`
    /// mentions, and takes the others from the store.
    pub fn new(store: &'a Arc<dyn KVStore>, config: &'a impl AsRef<Policy>) -> Self {
        let variables = &|name: &str| std::env::var(name).ok();
        Self { store, policy: config.as_ref(), variables, is_dry_run: false, problems_only: false, only: None }
    }

    /// In a dry run, nothing is recorded and nothing is sent.
    #[must_use]
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    /// Judges only the periods that touch `span`, and takes them to be complete. That is always a dry run.
    #[must_use]
    pub fn only(self, span: RangeInclusive<i64>) -> Self {
        Self { only: Some(span.into_inner()), ..self }
    }

    /// Has the report keep only the warnings, the failures and the counts, unless lineage has to be posted. The passing
    /// results of thousands of tables take most of a gigabyte.
    #[must_use]
    pub fn problems_only(self, problems_only: bool) -> Self {
        Self { problems_only, ..self }
    }

    /// Looks up secrets here instead of in the process's environment.
    #[must_use]
    pub fn variables(self, variables: &'a (dyn Fn(&str) -> Option<String> + Sync)) -> Self {
        Self { variables, ..self }
    }

    /// Checks the tables and streams with these names, or with none, all of them.
    ///
    /// # Errors
    /// If the store is empty or cannot be listed, a name is unknown, or a channel's variable is not set. What goes
    /// wrong with one subject or one alert is in [`Report::errors`] instead, and does not stop the others.
    pub async fn run(self, names: &[String]) -> Result<Report> {
        let streams = Stream::list(self.store).await?;
        let subjects = select(self.store, names, &streams).await?;
        let mut run = self.start_beside(&streams).await?;
        run.check(&subjects).await;
        if names.is_empty() {
            run.compare_with_store(&subjects).await;
        }
        Ok(run.finish().await)
    }

    /// Starts a run for a caller who hands it the subjects as they become ready.
    pub async fn start(self) -> Result<CheckRun<'a>> {
        self.start_beside(&Stream::list(self.store).await?).await
    }

    async fn start_beside(self, streams: &[String]) -> Result<CheckRun<'a>> {
        let Self { store, policy, variables, problems_only, .. } = self;
        let records = !self.is_dry_run && self.only.is_none();
        let report = Report { checked_at: store.now_millis(), ..Report::default() };
        let lineage = policy.lineage.as_ref().filter(|_| records);
        let lineage = lineage.map(|lineage| Poster::new(lineage.endpoint(), variables)).transpose()?;
        let notifier =
            async { if records { Notifier::start(&**store, policy, variables).await.map(Some) } else { Ok(None) } };
        let (notifier, silences) = futures::try_join!(notifier, Silences::read(&**store))?;
        let setup = RunSetup {
            store,
            policy,
            streams: Arc::new(StreamFeatures::read(store, policy, streams).await),
            silences,
            notifier,
            retention: store.retention().await?.ttl_millis,
            only: self.only.map(|(first, last)| first..=last),
            problems_only: problems_only && lineage.is_none(),
            collected: Default::default(),
            measuring: Mutex::new(()),
        };
        Ok(CheckRun { setup, lineage, refreshed_at: report.checked_at, report, undelivered: Vec::new() })
    }
}

impl fmt::Debug for Checker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker").field("is_dry_run", &self.is_dry_run).finish_non_exhaustive()
    }
}
