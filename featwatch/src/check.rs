//! Checking what is in the store.

use std::future::ready;
use std::ops::RangeInclusive;

use futures::{StreamExt, stream};
use stats_checks::{Checker, Report, Subject, SubjectKind};
use stats_core::{Error, RecordEditor, Result, TableRecord, TableSettings, names};

use crate::service::Service;

const READS_IN_FLIGHT: usize = 16;

/// What to check, and how.
#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// The tables and streams. With none, all that the store has.
    pub names: Vec<String>,
    /// Record no incident, store no check settings, and send no alert.
    pub dry_run: bool,
    /// Judge only the periods that touch this span, and take them to be complete. That is always a dry run.
    pub at: Option<RangeInclusive<i64>>,
    /// Keep only the warnings, the failures and the counts in the report, which saves much memory.
    pub problems_only: bool,
}

impl CheckOptions {
    pub(crate) fn records(&self) -> bool {
        !self.dry_run && self.at.is_none()
    }
}

impl Service {
    /// Judges what is new in the store, keeps each subject's incident up to date and sends alerts.
    ///
    /// What goes wrong with one subject or one alert is in [`Report::errors`], and does not stop the others.
    pub async fn check(&self, options: &CheckOptions) -> Result<Report> {
        let mut report = self.checker(options).run(&options.names).await?;
        if options.records() {
            let checked = report.subjects.iter().map(|report| &report.subject);
            let errors = self.store_collect_settings(checked.collect::<Vec<_>>()).await;
            report.errors.extend(errors);
        }
        Ok(report)
    }

    pub(crate) fn checker(&self, options: &CheckOptions) -> Checker<'_> {
        let checker =
            Checker::new(&self.store, &*self.config).dry_run(options.dry_run).problems_only(options.problems_only);
        match options.at.clone() {
            Some(span) => checker.only(span),
            None => checker,
        }
    }

    /// Stores what the configuration says about collecting these subjects, and gives the failures. That is how it
    /// reaches a job that collects a table without the configuration.
    pub(crate) async fn store_collect_settings(&self, subjects: impl IntoIterator<Item = &Subject>) -> Vec<Error> {
        let tables = subjects.into_iter().filter(|subject| subject.kind == SubjectKind::Table);
        let names: Vec<_> = tables.map(|table| table.name.clone()).collect();
        let stores = stream::iter(names).map(|name| async move { self.store_collect_settings_of(&name).await.err() });
        stores.buffered(READS_IN_FLIGHT).filter_map(ready).collect().await
    }

    async fn store_collect_settings_of(&self, table: &str) -> Result<()> {
        let mut mentioned = self.config.table_settings(table);
        if mentioned == TableSettings::default() {
            return Ok(());
        }
        let mut editor = RecordEditor::open(&*self.store, table).await?;
        // A misspelt time column would stop that job's collections.
        mentioned.time_column.take_if(|column| !editor.record().is_some_and(|record| is_known(column, record)));
        editor.store_settings(&mentioned).await
    }
}

fn is_known(time_column: &str, record: &TableRecord) -> bool {
    let columns = record.schema.iter().map(|column| column.name.as_str());
    let special = [TableSettings::NO_TIME_COLUMN, TableSettings::AUTOMATIC_TIME_COLUMN];
    names::find(time_column, columns.chain(special)).is_some()
}
