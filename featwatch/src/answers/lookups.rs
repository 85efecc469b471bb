//! Small questions that a view of the store asks before it shows anything.

use kvstore_api::{GetRequest, KVStoreExt};
use stats_checks::{Incident, Subject, SubjectKind};
use stats_core::Result;
use stats_core::time::HOUR;
use stats_coverage::TimeRange;

use crate::service::Service;

impl Service {
    /// Reads one key that nothing writes, to learn whether the store answers.
    pub async fn probe_store(&self) -> Result<()> {
        self.store.get(GetRequest::new("FEATWATCH_HEALTH", "probe#none")).await?;
        Ok(())
    }

    /// Narrows `range` to the `span` milliseconds that end with the stream's last hour in it.
    pub async fn recent_range(&self, stream: &str, range: TimeRange, span: i64) -> Result<TimeRange> {
        // Hours in the future are stray records, and must not push the real ones out of view.
        let until = range.to.unwrap_or(self.store.now_millis());
        let last_hour = self.stream(stream)?.last_hour(until).await?;
        let earliest = last_hour.map(|start| (start + HOUR).saturating_sub(span));
        Ok(TimeRange { from: range.from.max(earliest), ..range })
    }

    /// The incidents of a table that have ever concerned one column, each with only its findings about that column.
    pub async fn incidents_of_column(&self, table: &str, column: &str) -> Result<Vec<Incident>> {
        let mut incidents = self.incidents_of(&Subject::new(SubjectKind::Table, table)).await?;
        incidents.retain_mut(|incident| {
            for findings in [&mut incident.findings, &mut incident.ended_findings] {
                findings.retain(|finding| finding.test.column.as_deref() == Some(column));
            }
            incident.finding_count = incident.findings.len();
            incident.columns.contains(column)
        });
        Ok(incidents)
    }
}
