//! A subject's incidents and unsent messages, and the silences of all subjects.
//!
//! Each `remote` definition fixes the encoding of the working type that it names.

use std::sync::Arc;

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::formats::GrainV1;
use stats_core::{Envelope, Grain, Result};

use super::record::Record;
use crate::incident::{AlertState, Event, Finding, Incident, Lease, Notice, Silence, Silences};
use crate::result::{Check, Status, Test};
use crate::subject::{Subject, SubjectKind};

const INCIDENTS: Envelope = Envelope::binary("incidents", 1);
const SILENCES: Envelope = Envelope::binary("silences", 1);

impl Record for AlertState {
    fn encode(&self) -> Bytes {
        let Self { open, is_announced, past, outbox, lease, judged_at } = self.clone();
        INCIDENTS.seal(&AlertStateV1 {
            open: open.map(Into::into),
            is_announced,
            past: converted(past),
            outbox: converted(outbox),
            lease: lease.map(|Lease { run, until }| (run, until)),
            judged_at,
        })
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        let AlertStateV1 { open, is_announced, past, outbox, lease, judged_at } = INCIDENTS.read(stored)?;
        Ok(Self {
            open: open.map(Into::into),
            is_announced,
            past: converted(past),
            outbox: converted(outbox),
            lease: lease.map(|(run, until)| Lease { run, until }),
            judged_at,
        })
    }
}

impl Record for Silences {
    fn encode(&self) -> Bytes {
        SILENCES.seal(&self.0.iter().cloned().map(StoredSilence).collect::<Vec<_>>())
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        let silences: Vec<StoredSilence> = SILENCES.read(stored)?;
        Ok(Self(silences.into_iter().map(|silence| silence.0).collect()))
    }
}

fn converted<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

#[derive(Serialize, Deserialize)]
struct AlertStateV1 {
    open: Option<IncidentV1>,
    is_announced: bool,
    past: Vec<IncidentV1>,
    outbox: Vec<NoticeV1>,
    lease: Option<(u128, i64)>,
    judged_at: i64,
}

#[derive(Serialize, Deserialize)]
struct NoticeV1 {
    #[serde(with = "EventV1")]
    event: Event,
    incident: IncidentV1,
    delivered_to: Vec<String>,
}

impl From<Notice> for NoticeV1 {
    fn from(Notice { event, incident, delivered_to }: Notice) -> Self {
        Self { event, incident: incident.into(), delivered_to }
    }
}

impl From<NoticeV1> for Notice {
    fn from(NoticeV1 { event, incident, delivered_to }: NoticeV1) -> Self {
        Self { event, incident: incident.into(), delivered_to }
    }
}

#[derive(Serialize, Deserialize)]
struct IncidentV1 {
    id: String,
    #[serde(with = "SubjectV1")]
    subject: Subject,
    owner: Option<String>,
    #[serde(with = "StatusV1")]
    status: Status,
    opened_at: i64,
    resolved_at: Option<i64>,
    findings: Vec<StoredFinding>,
    finding_count: usize,
}

impl From<Incident> for IncidentV1 {
    fn from(incident: Incident) -> Self {
        let Incident { id, subject, owner, status, opened_at, resolved_at, findings, finding_count } = incident;
        let findings = findings.into_iter().map(StoredFinding).collect();
        Self { id, subject, owner, status, opened_at, resolved_at, findings, finding_count }
    }
}

impl From<IncidentV1> for Incident {
    fn from(stored: IncidentV1) -> Self {
        let IncidentV1 { id, subject, owner, status, opened_at, resolved_at, findings, finding_count } = stored;
        let findings = findings.into_iter().map(|finding| finding.0).collect();
        Self { id, subject, owner, status, opened_at, resolved_at, findings, finding_count }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredFinding(#[serde(with = "FindingV1")] Finding);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Finding")]
struct FindingV1 {
    #[serde(with = "TestV1")]
    test: Test,
    ts: i64,
    #[serde(with = "GrainV1")]
    grain: Grain,
    #[serde(with = "StatusV1")]
    status: Status,
    message: String,
    clears_after: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Test")]
struct TestV1 {
    #[serde(with = "CheckV1")]
    check: Check,
    column: Option<Arc<str>>,
    experiment: Option<Arc<str>>,
    rule: Option<Arc<str>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Subject")]
struct SubjectV1 {
    #[serde(with = "SubjectKindV1")]
    kind: SubjectKind,
    name: Arc<str>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SubjectKind")]
enum SubjectKindV1 {
    Table,
    Stream,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Event")]
enum EventV1 {
    Opened,
    Escalated,
    Resolved,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status")]
enum StatusV1 {
    Pass,
    Unknown,
    Warn,
    Fail,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Check")]
enum CheckV1 {
    Freshness,
    MissingPartition,
    Schema,
    RowCount,
    NullRate,
    Minimum,
    Maximum,
    Metric,
    Coverage,
    Drift,
    Distinct,
    Quantile,
}

#[derive(Serialize, Deserialize)]
struct StoredSilence(#[serde(with = "SilenceV1")] Silence);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Silence")]
struct SilenceV1 {
    id: String,
    table: String,
    column: Option<String>,
    until: i64,
    reason: Option<String>,
}
