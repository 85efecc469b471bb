//! Judges data before it is published.

use std::sync::Arc;

use kvstore_api::Overlay;
use serde::Serialize;
use stats_checks::{Check, CheckResult, Report, StatusCounts};
use stats_core::Result;
use stats_tables::explain::Explanation;
use stats_tables::{CollectOptions, Difference, ScanOptions, Unpublished};

use crate::check::CheckOptions;
use crate::collect::TableRef;
use crate::explain::Question;
use crate::service::Service;

/// The answer of `audit`.
#[derive(Debug, Serialize)]
pub struct Audit {
    /// The results of the periods that differ from the published table.
    #[serde(flatten)]
    pub report: Report,
    /// Of the first problem that can be explained.
    pub explanation: Option<Explanation>,
}

impl Service {
    /// Judges unpublished data by a table's history and rules. It takes the periods that differ to be complete, and
    /// stores nothing.
    pub async fn audit(&self, table: &TableRef, data: &Unpublished) -> Result<Audit> {
        let located = table.find_one(&self.config, Some(&*self.store)).await?;
        let name = located.name();
        let trial = Self { store: Arc::new(Overlay::on(self.store.clone())), config: self.config.clone() };
        let settings = self.config.table_settings(name);
        let options = CollectOptions { name: Some(name.to_owned()), settings, ..CollectOptions::default() };
        let Difference { table, collection, spans, changed_columns } =
            located.table.collect_unpublished(data, &*trial.store, &options).await?;

        // The table may have had other schema changes, before this data or since.
        let is_of_data = |result: &CheckResult| {
            let is_changed = |name| changed_columns.iter().any(|column| column.name == name);
            let is_schema_change = result.test.check == Check::Schema && result.test.rule.is_none();
            !is_schema_change || result.test.column.as_deref().is_none_or(is_changed)
        };
        let mut report = Report { checked_at: self.store.now_millis(), ..Report::default() };
        for span in spans {
            let options = CheckOptions { names: vec![name.to_owned()], at: Some(span), ..CheckOptions::default() };
            let mut more = trial.check(&options).await?;
            more.subjects.iter_mut().for_each(|subject| subject.results.retain(is_of_data));
            add(&mut report, more);
        }
        report.errors.extend(collection.failure());

        let settings = trial.collect_settings(name).await?;
        let may_read_rows = settings.metadata_only != Some(true);
        let mut explanation = None;
        if let Some(question) = Question::about(&report.findings()).filter(|_| may_read_rows) {
            match question.ask(&table, name, ScanOptions::default().or(&settings)).await {
                Ok(found) => explanation = Some(found),
                Err(error) => report.notes.push(format!("The problem could not be explained: {error}.")),
            }
        }
        Ok(Audit { report, explanation })
    }
}

/// Adds the report on more periods of the same table.
fn add(report: &mut Report, more: Report) {
    for subject in more.subjects {
        match report.subjects.iter_mut().find(|known| known.subject == subject.subject) {
            // A broken rule is reported with every period.
            Some(known) => {
                let mut results = subject.results;
                results.retain(|result| !result.is_problem() || !known.results.contains(result));
                known.results.extend(results);
            }
            None => report.subjects.push(subject),
        }
    }
    report.counts = StatusCounts::of(report.results());
    report.errors.extend(more.errors);
    report.notes = more.notes;
}
