//! Explains a table, by the settings that it is collected with.

use stats_checks::{Subject, SubjectKind};
use stats_core::{RecordEditor, Result};
use stats_tables::explain::{ExplainOptions, Explanation};
use stats_tables::{ScanOptions, Table};

use super::question::Question;
use crate::collect::{Located, TableRef};
use crate::config::Config;
use crate::service::Service;

/// Explains a table without a store. `options` override what `config` says about the table.
pub async fn without_store(table: &TableRef, config: &Config, options: &ExplainOptions) -> Result<Explanation> {
    let located = table.find_one(config, None).await?;
    let scan = options.scan.or(&config.table_settings(located.name()));
    Question::as_asked(options).ask(&located.table, located.name(), scan).await
}

impl Question {
    /// Puts the question to `table`, which is known as `name`.
    pub(crate) async fn ask(&self, table: &Table, name: &str, scan: ScanOptions) -> Result<Explanation> {
        let mut periods = self.periods.iter().cloned();
        let mut options = ExplainOptions { column: self.column.clone(), at: periods.next(), scan };
        loop {
            let explanation = table.explain(&options).await?;
            options.at = periods.next();
            if explanation.symptom.is_some() || options.at.is_none() {
                return Ok(Explanation { table: name.to_owned(), ..explanation });
            }
        }
    }
}

impl Service {
    pub(super) async fn explain_located(&self, located: &Located, options: &ExplainOptions) -> Result<Explanation> {
        let name = located.name();
        let editor = RecordEditor::open(&*self.store, name).await?;
        // A folder may only happen to have the name of a stored table.
        let (question, settings) = match editor.record().filter(|record| record.origin == located.table.origin()) {
            Some(_) => {
                let subject = Subject::new(SubjectKind::Table, name);
                (self.question(&subject, options).await?, self.collect_settings(name).await?)
            }
            None => (Question::as_asked(options), self.config.table_settings(name)),
        };
        question.ask(&located.table, name, options.scan.or(&settings)).await
    }

    /// What may be stored and sent of a table's explanation. It is empty if nothing was found.
    pub(crate) async fn cause_in_table(&self, table: &Table, name: &str, question: &Question) -> Result<Vec<String>> {
        let settings = self.collect_settings(name).await?;
        if settings.metadata_only == Some(true) {
            return Ok(Vec::new());
        }
        let explanation = question.ask(table, name, ScanOptions::default().or(&settings)).await?;
        let sliced = table.sliced_columns(&settings).await?;
        let may_show = |column: &str| sliced.iter().any(|name| name == column);
        Ok(explanation.symptom.as_ref().map(|_| explanation.lines_showing(&may_show)).unwrap_or_default())
    }
}
