//! Reads version 1 of a subject's state, which had only its incidents and their unsent messages.

use std::collections::BTreeSet;

use serde::Deserialize;
use stats_core::Grain;
use stats_core::formats::GrainV1;

use super::common::{EventV1, StatusV1, SubjectV1, TestV1, converted};
use crate::incident::{Audience, ChannelId, Event, Evidence, Finding, Incident, Notice, Outbox, SubjectState, Told};
use crate::result::{Status, Test};
use crate::subject::Subject;

#[derive(Deserialize)]
pub(super) struct StateV1 {
    open: Option<IncidentV1>,
    is_announced: bool,
    past: Vec<IncidentV1>,
    outbox: Vec<NoticeV1>,
    _lease: Option<(u128, i64)>,
    _judged_at: i64,
}

#[derive(Deserialize)]
struct NoticeV1 {
    #[serde(with = "EventV1")]
    event: Event,
    incident: IncidentV1,
    delivered_to: Vec<String>,
}

#[derive(Deserialize)]
struct IncidentV1 {
    id: String,
    #[serde(with = "SubjectV1")]
    subject: Subject,
    owner: Option<String>,
    #[serde(with = "StatusV1")]
    status: Status,
    opened_at: i64,
    resolved_at: Option<i64>,
    findings: Vec<FindingV1>,
    finding_count: usize,
}

#[derive(Deserialize)]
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

impl From<StateV1> for SubjectState {
    fn from(stored: StateV1) -> Self {
        let mut open = stored.open.map(Incident::from);
        for finding in open.iter_mut().flat_map(|open| &mut open.findings) {
            finding.is_announced = stored.is_announced;
        }
        let notice = |(sequence, NoticeV1 { event, incident, delivered_to })| {
            let delivered_to = delivered_to.into_iter().map(|name| ChannelId { name, url: 0 }).collect();
            Notice { sequence, event, incident: incident.into(), to: Audience::Anyone, delivered_to }
        };
        let outbox = Outbox {
            last_sequence: stored.outbox.len() as u64,
            notices: (1..).zip(stored.outbox).map(notice).collect(),
            told: open
                .as_ref()
                .filter(|_| stored.is_announced)
                .map(|open| Told { audience: Audience::Anyone, status: open.status }),
            leases: Vec::new(),
        };
        Self { predates_settings: open.is_some(), open, past: converted(stored.past), outbox, ..Self::default() }
    }
}

impl From<IncidentV1> for Incident {
    fn from(stored: IncidentV1) -> Self {
        let IncidentV1 { id, subject, owner, status, opened_at, resolved_at, findings, finding_count } = stored;
        let finding = |FindingV1 { test, ts, grain, status, message, clears_after }| Finding {
            // A newer period was already fine when it was found.
            is_rewrite: clears_after > ts && !test.check.is_about_now(),
            test,
            ts,
            grain,
            status,
            message,
            began: ts,
            found_at: opened_at,
            clears_after,
            ending: None,
            evidence: Evidence::default(),
            is_announced: false,
        };
        let findings: Vec<_> = findings.into_iter().map(finding).collect();
        let columns: BTreeSet<_> = findings.iter().filter_map(|finding| finding.test.column.clone()).collect();
        Self {
            id,
            subject,
            owner,
            status,
            opened_at,
            resolved_at,
            findings,
            finding_count,
            ended_findings: Vec::new(),
            column_count: columns.len(),
            columns,
            still_bad: Vec::new(),
            cause: Vec::new(),
            silenced: None,
        }
    }
}
