//! The settings that apply to a table or a stream.

use serde::Serialize;
use stats_checks::policy::{CheckSettings, CoverageRule, Rule};
use stats_checks::{SubjectKind, no_such_subject, subjects, subjects_named};
use stats_core::{RecordEditor, Result, TableSettings};

use crate::service::Service;

/// The answer of `settings`, for one subject. A setting that is `None` has its default.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Settings {
    /// Of a table.
    Table {
        /// How it is collected.
        #[serde(flatten)]
        collecting: Box<TableSettings>,
        /// How it is checked.
        #[serde(flatten)]
        checking: CheckSettings<Rule>,
    },
    /// Of a coverage stream.
    Stream(CheckSettings<CoverageRule>),
}

impl Service {
    /// The stored settings of the table and the stream with this name, with the configuration laid over them.
    pub async fn settings(&self, name: &str) -> Result<Vec<Settings>> {
        let store = &*self.store;
        let policy = self.config.policy();
        let mut all = Vec::new();
        for subject in subjects_named(&self.store, &[name.to_owned()]).await? {
            all.push(match subject.kind {
                SubjectKind::Table => {
                    let collecting = Box::new(self.collect_settings(name).await?);
                    Settings::Table { collecting, checking: policy.table_settings(store, name).await? }
                }
                SubjectKind::Stream => Settings::Stream(policy.stream_settings(store, name).await?),
            });
        }
        if all.is_empty() { Err(no_such_subject(name, &subjects(&self.store).await?)) } else { Ok(all) }
    }

    /// How a table is collected: its stored settings, with the configuration laid over them.
    pub(crate) async fn collect_settings(&self, name: &str) -> Result<TableSettings> {
        let editor = RecordEditor::open(&*self.store, name).await?;
        let stored = editor.record().map(|record| record.settings.clone()).unwrap_or_default();
        Ok(stored.overridden_by(&self.config.table_settings(name)))
    }
}
