//! Which column and which period a user means.

use std::ops::RangeInclusive;

use stats_checks::{Check, Finding, Subject};
use stats_core::{Result, names};
use stats_tables::explain::ExplainOptions;

use crate::check::CheckOptions;
use crate::service::Service;

#[derive(Clone, Debug, Default)]
pub(crate) struct Question {
    /// The column or the feature.
    pub(crate) column: Option<String>,
    /// The periods to try, until one shows a change. With none, the newest.
    pub(crate) periods: Vec<RangeInclusive<i64>>,
}

impl Question {
    pub(super) fn as_asked(options: &ExplainOptions) -> Self {
        Self { column: options.column.clone(), periods: options.at.iter().cloned().collect() }
    }

    /// About the first of the findings that can be explained.
    pub(crate) fn about<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Option<Self> {
        let Finding { test, began, ts, grain, .. } =
            findings.into_iter().find(|it| it.test.check.can_be_explained())?;
        // Only healthy periods lie before its first one. But that one may have been repaired since.
        let mut periods: Vec<_> = [*began, *ts].map(|start| start..=grain.next(start) - 1).into();
        periods.dedup();
        let is_about_rows = matches!(test.check, Check::SliceRows | Check::DuplicateKeys | Check::LostKeys);
        Some(Self { column: test.column.as_deref().filter(|_| !is_about_rows).map(str::to_owned), periods })
    }
}

impl Service {
    /// Fills in what `options` leave open about a stored subject.
    pub(super) async fn question(&self, subject: &Subject, options: &ExplainOptions) -> Result<Question> {
        let mut findings = match (&options.column, &options.at) {
            (Some(_), Some(_)) => Vec::new(),
            (None, Some(span)) => self.findings_at(subject, span.clone()).await?,
            (_, None) => {
                let open = self.incidents_of(subject).await?.into_iter().find(|it| it.resolved_at.is_none());
                open.map(|incident| incident.findings).unwrap_or_default()
            }
        };
        if let Some(typed) = &options.column {
            findings.retain(|finding| names::find(typed, finding.test.column.as_deref()).is_some());
        }
        Ok(Question::about(&findings).unwrap_or_else(|| Question::as_asked(options)))
    }

    /// What a check of some periods finds, worst first.
    pub(super) async fn findings_at(&self, subject: &Subject, span: RangeInclusive<i64>) -> Result<Vec<Finding>> {
        let names = vec![subject.name.to_string()];
        let report = self.check(&CheckOptions { names, at: Some(span), problems_only: true, dry_run: true }).await?;
        report.errors.first().cloned().map_or_else(|| Ok(report.findings()), Err)
    }
}
