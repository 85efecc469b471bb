//! A subject's incidents, its unsent messages and people's decisions.
//!
//! Each `remote` definition fixes the encoding of the working type that it names. serde cannot apply one inside a list
//! or an option, so `stored!` makes a module that does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::formats::GrainV1;
use stats_core::{Envelope, Grain, Result};

use super::common::{EventV1, StatusV1, SubjectV1, TestV1};
use super::record::Record;
use super::state_v1::StateV1;
use crate::incident::{
    Audience, ChannelId, Decision, Decisions, Ending, Event, Evidence, Finding, Incident, Lease, Notice, Outbox,
    Silenced, SourceFailure, SubjectState, Told,
};
use crate::result::{Expected, Outcome, Status, Test};
use crate::subject::Subject;

const STATE: Envelope = Envelope::binary("incidents", 2);

impl Record for SubjectState {
    fn encode(&self) -> Bytes {
        STATE.seal(&StoredState(self.clone()))
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        let body = STATE.open(stored)?;
        match body.version {
            1 => Ok(body.decode::<StateV1>()?.into()),
            _ => Ok(body.decode::<StoredState>()?.0),
        }
    }
}

/// Declares the module `$name`, which stores a `$container` of `$item`s as a list, each through `$remote`.
macro_rules! stored {
    ($name:ident: $container:ident<$item:ty> as $remote:literal) => {
        mod $name {
            use super::*;

            #[derive(Serialize, Deserialize)]
            struct Item(#[serde(with = $remote)] $item);

            pub(super) fn serialize<'a, S: serde::Serializer>(
                items: impl IntoIterator<Item = &'a $item>,
                to: S,
            ) -> Result<S::Ok, S::Error> {
                to.collect_seq(items.into_iter().cloned().map(Item))
            }

            pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(
                from: D,
            ) -> Result<$container<$item>, D::Error> {
                Ok(FromItems::from_items(Vec::<Item>::deserialize(from)?.into_iter().map(|item| item.0)))
            }
        }
    };
}

trait FromItems<T> {
    fn from_items(items: impl Iterator<Item = T>) -> Self;
}

impl<T> FromItems<T> for Vec<T> {
    fn from_items(items: impl Iterator<Item = T>) -> Self {
        items.collect()
    }
}

impl<T> FromItems<T> for Option<T> {
    fn from_items(mut items: impl Iterator<Item = T>) -> Self {
        items.next()
    }
}

stored!(open_incident: Option<Incident> as "IncidentV2");
stored!(incidents: Vec<Incident> as "IncidentV2");
stored!(findings: Vec<Finding> as "FindingV2");
stored!(ending: Option<Ending> as "EndingV2");
stored!(notices: Vec<Notice> as "NoticeV2");
stored!(told: Option<Told> as "ToldV2");
stored!(leases: Vec<Lease> as "LeaseV2");
stored!(channels: Vec<ChannelId> as "ChannelIdV2");
stored!(source_failure: Option<SourceFailure> as "SourceFailureV2");
stored!(decision_list: Vec<Decision> as "DecisionV2");

#[derive(Serialize, Deserialize)]
struct StoredState(#[serde(with = "StateV2")] SubjectState);

#[derive(Serialize, Deserialize)]
#[serde(remote = "SubjectState")]
struct StateV2 {
    revision: u64,
    #[serde(with = "open_incident")]
    open: Option<Incident>,
    #[serde(with = "incidents")]
    past: Vec<Incident>,
    #[serde(with = "OutboxV2")]
    outbox: Outbox,
    #[serde(with = "decisions")]
    decisions: Decisions,
    #[serde(with = "source_failure")]
    source_failure: Option<SourceFailure>,
    was_unreadable: bool,
    predates_settings: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SourceFailure")]
struct SourceFailureV2 {
    message: String,
    has_lasted: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Incident")]
struct IncidentV2 {
    id: String,
    #[serde(with = "SubjectV1")]
    subject: Subject,
    owner: Option<String>,
    #[serde(with = "StatusV1")]
    status: Status,
    opened_at: i64,
    resolved_at: Option<i64>,
    #[serde(with = "findings")]
    findings: Vec<Finding>,
    finding_count: usize,
    #[serde(with = "findings")]
    ended_findings: Vec<Finding>,
    columns: BTreeSet<Arc<str>>,
    column_count: usize,
    still_bad: Vec<i64>,
    cause: Vec<String>,
    /// It follows from the silences, which are stored apart.
    #[serde(skip)]
    silenced: Option<Silenced>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Finding")]
struct FindingV2 {
    #[serde(with = "TestV1")]
    test: Test,
    ts: i64,
    #[serde(with = "GrainV1")]
    grain: Grain,
    #[serde(with = "StatusV1")]
    status: Status,
    message: String,
    began: i64,
    found_at: i64,
    is_rewrite: bool,
    clears_after: i64,
    #[serde(with = "ending")]
    ending: Option<Ending>,
    #[serde(with = "EvidenceV2")]
    evidence: Evidence,
    is_announced: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ending")]
struct EndingV2 {
    #[serde(with = "OutcomeV2")]
    outcome: Outcome,
    message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome")]
enum OutcomeV2 {
    Recovered,
    Repaired,
    NewNormal,
    Accepted,
    Expired,
    NoLongerChecked,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Evidence")]
struct EvidenceV2 {
    observed: Option<f64>,
    #[serde(with = "ExpectedV2")]
    expected: Expected,
    rows: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Expected")]
struct ExpectedV2 {
    value: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outbox")]
struct OutboxV2 {
    #[serde(with = "notices")]
    notices: Vec<Notice>,
    last_sequence: u64,
    #[serde(with = "told")]
    told: Option<Told>,
    #[serde(with = "leases")]
    leases: Vec<Lease>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Notice")]
struct NoticeV2 {
    sequence: u64,
    #[serde(with = "EventV1")]
    event: Event,
    #[serde(with = "IncidentV2")]
    incident: Incident,
    #[serde(with = "AudienceV2")]
    to: Audience,
    #[serde(with = "channels")]
    delivered_to: Vec<ChannelId>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Told")]
struct ToldV2 {
    #[serde(with = "AudienceV2")]
    audience: Audience,
    #[serde(with = "StatusV1")]
    status: Status,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Audience")]
enum AudienceV2 {
    Only(#[serde(with = "channels")] Vec<ChannelId>),
    Anyone,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ChannelId")]
struct ChannelIdV2 {
    name: String,
    url: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Lease")]
struct LeaseV2 {
    #[serde(with = "ChannelIdV2")]
    channel: ChannelId,
    run: u128,
    until: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Decision")]
struct DecisionV2 {
    first: i64,
    last: i64,
    is_new_normal: bool,
    #[serde(with = "EvidenceV2")]
    evidence: Evidence,
    reason: String,
}

/// Stores the decisions as a list of each test with its own.
mod decisions {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Item(#[serde(with = "TestV1")] Test, #[serde(with = "decision_list")] Vec<Decision>);

    pub(super) fn serialize<S: serde::Serializer>(decisions: &Decisions, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(decisions.0.iter().map(|(test, own)| Item(test.clone(), own.clone())))
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Decisions, D::Error> {
        let items = Vec::<Item>::deserialize(from)?;
        Ok(Decisions(items.into_iter().map(|Item(test, own)| (test, own)).collect::<BTreeMap<_, _>>()))
    }
}
