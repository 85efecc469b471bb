//! A subject's incident and its unsent messages, which are stored and changed as one value.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use kvstore_api::{Bytes, KVStore, KVStoreExt, ListRequest};
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Grain, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::result::named_enum;
use crate::state::{self, DATASET, Shared, State};
use crate::{CheckResult, Status, Subject, Test};

/// How many findings a message or a past incident keeps.
const FINDINGS_KEPT: usize = 20;
const PAST_INCIDENTS_KEPT: usize = 50;
/// Beyond this many unsent messages, the oldest resolved incidents are given up.
const MAX_OUTBOX: usize = 200;

named_enum! {
    /// What happened to an incident.
    Event {
        /// A healthy subject has a problem.
        Opened = "opened",
        /// An incident that had only warnings has a failure.
        Escalated = "escalated",
        /// Its last problem has gone.
        Resolved = "resolved",
    }
}

/// A stretch of time in which a table or stream has problems, however many columns they touch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// The same in every message about it.
    pub id: String,
    /// The table or stream.
    pub subject: Subject,
    /// Its owner when the incident opened.
    pub owner: Option<String>,
    /// The worst that it has been.
    pub status: Status,
    /// When a check first found a problem.
    pub opened_at: i64,
    /// When a check first found none.
    pub resolved_at: Option<i64>,
    /// What is wrong, worst first; once resolved, the first of what was last wrong.
    pub findings: Vec<Finding>,
    /// How many findings there are, those left out included.
    pub finding_count: usize,
}

/// The latest problem that one test found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The test.
    pub test: Test,
    /// The start of the period.
    pub ts: i64,
    /// The length of the period.
    pub grain: Grain,
    /// `warn` or `fail`.
    pub status: Status,
    /// The observed value and the expected range, in a sentence.
    pub message: String,
    /// It clears when its own period passes, or one after this. A newer period that was already fine when the problem
    /// was found says nothing about it.
    pub clears_after: i64,
}

impl Incident {
    fn abridged(&self) -> Self {
        let mut copy = self.clone();
        copy.findings.truncate(FINDINGS_KEPT);
        copy
    }
}

/// A message that some channel may not have yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Notice {
    pub(super) event: Event,
    pub(super) incident: Incident,
    pub(super) delivered_to: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AlertState {
    pub(crate) open: Option<Incident>,
    /// Whether any run has set out to tell of the open incident.
    pub(super) is_announced: bool,
    past: Vec<Incident>,
    pub(super) outbox: Vec<Notice>,
    /// The run that is sending the outbox, and until when others leave it alone.
    pub(super) lease: Option<(u128, i64)>,
    /// When the statistics behind the last change were read.
    judged_at: i64,
}

impl State for AlertState {
    const ENVELOPE: Envelope = Envelope::binary("incidents", 1);
}

/// One run's results for one subject.
pub(crate) struct Observation<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) owner: Option<&'a str>,
    pub(crate) results: &'a [CheckResult],
    /// Whether the run had a configuration. One without cannot tell that a rule was removed.
    pub(crate) knows_rules: bool,
    /// When the run began to read the statistics.
    pub(crate) at: i64,
}

impl Observation<'_> {
    /// What is wrong now, given what was wrong before.
    fn findings(&self, before: &[Finding]) -> Vec<Finding> {
        let mut findings: BTreeMap<&Test, Finding> =
            before.iter().map(|finding| (&finding.test, finding.clone())).collect();
        let mut by_test: HashMap<&Test, Vec<&CheckResult>> = HashMap::default();
        self.results.iter().for_each(|result| by_test.entry(&result.test).or_default().push(result));
        findings.retain(|test, finding| {
            let Some(results) = by_test.get(test) else { return test.rule.is_some() && !self.knows_rules };
            let clears = |result: &&CheckResult| {
                result.ts == finding.ts || result.ts > finding.clears_after && !result.is_provisional
            };
            // The newest snapshot is always judged, so only a rollback leaves nothing but earlier ones.
            let is_undone = finding.grain == Grain::Snapshot && results.iter().all(|result| result.ts < finding.ts);
            !results.iter().any(|result| result.status == Status::Pass && (is_undone || clears(result)))
        });
        for (test, results) in by_test {
            let Some(problem) =
                results.iter().filter(|result| result.is_problem()).max_by_key(|result| (result.ts, result.status))
            else {
                continue;
            };
            let decided = results.iter().filter(|result| result.status != Status::Unknown && !result.is_provisional);
            let (ts, grain, status, message) =
                (problem.ts, problem.grain, problem.status, problem.message().to_string());
            if findings.get(test).is_none_or(|known| known.ts <= ts) {
                findings.insert(
                    test,
                    Finding {
                        test: test.clone(),
                        ts,
                        grain,
                        status,
                        message,
                        clears_after: decided.map(|result| result.ts).fold(ts, i64::max),
                    },
                );
            }
        }
        let mut findings: Vec<_> = findings.into_values().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.status));
        findings
    }
}

impl AlertState {
    pub(crate) const NAME: &str = "alerts";

    /// Whether a run that read the statistics later has already been taken in.
    pub(crate) fn is_ahead_of(&self, observation: &Observation<'_>) -> bool {
        self.judged_at > observation.at
    }

    /// Takes in a run's results, and queues a message if they open, escalate or resolve the incident.
    pub(crate) fn observe(&mut self, observation: &Observation<'_>) -> Option<(Event, Incident)> {
        if self.is_ahead_of(observation)
            || self.open.is_none() && !observation.results.iter().any(CheckResult::is_problem)
        {
            return None;
        }
        let before = self.open.as_ref().map_or(&[][..], |incident| &incident.findings);
        let findings = observation.findings(before);
        if findings == before {
            return None;
        }
        self.judged_at = observation.at;
        let (event, incident) = match (self.open.take(), findings.first().map(|worst| worst.status)) {
            (None, None) => return None,
            (None, Some(status)) => {
                let incident = self.new_incident(observation, status, findings);
                (Event::Opened, self.open.insert(incident).abridged())
            }
            (Some(open), Some(status)) => {
                let is_worse = status > open.status;
                let open = self.open.insert(Incident {
                    status: status.max(open.status),
                    finding_count: findings.len(),
                    findings,
                    ..open
                });
                (is_worse.then_some(Event::Escalated)?, open.abridged())
            }
            (Some(open), None) => (Event::Resolved, Incident { resolved_at: Some(observation.at), ..open.abridged() }),
        };
        self.queue(event, &incident);
        Some((event, incident))
    }

    fn new_incident(&self, observation: &Observation<'_>, status: Status, findings: Vec<Finding>) -> Incident {
        let Observation { subject, at, .. } = *observation;
        let previous = self.past.last().map_or("", |incident| &incident.id);
        let id = format!("{:016x}", xxh3_64(format!("{} {} {at} {previous}", subject.kind, subject.name).as_bytes()));
        let owner = observation.owner.map(str::to_owned);
        Incident {
            id,
            subject: subject.clone(),
            owner,
            status,
            opened_at: at,
            resolved_at: None,
            finding_count: findings.len(),
            findings,
        }
    }

    fn queue(&mut self, event: Event, incident: &Incident) {
        let is_announced = self.is_announced;
        if event == Event::Resolved {
            self.is_announced = false;
            self.past.push(incident.clone());
            self.past.drain(..self.past.len().saturating_sub(PAST_INCIDENTS_KEPT));
        }
        // The opening of an incident is queued when it is announced, so that it tells how things stand by then. One
        // that nobody heard of, being silenced or having no channel, also changes and ends unheard.
        if is_announced {
            self.enqueue(event, incident.clone());
        }
    }

    pub(super) fn announce(&mut self) {
        if let Some(open) = self.open.as_ref().filter(|_| !self.is_announced) {
            self.enqueue(Event::Opened, open.abridged());
            self.is_announced = true;
        }
    }

    fn enqueue(&mut self, event: Event, incident: Incident) {
        self.outbox.push(Notice { event, incident, delivered_to: Vec::new() });
        if self.outbox.len() > MAX_OUTBOX {
            let oldest = self.outbox[0].incident.id.clone();
            self.outbox.retain(|notice| notice.incident.id != oldest);
        }
    }
}

/// Every open incident and each subject's last 50 resolved ones: the open ones first, then the newest first.
pub async fn incidents(store: &dyn KVStore) -> Result<Vec<Incident>> {
    read_incidents(store, all_keys(store).await?).await
}

/// The subjects that have an open incident or an unsent message.
pub(crate) async fn unsettled_subjects(store: &dyn KVStore) -> Result<BTreeSet<Subject>> {
    // A state that cannot be read is reported by the check of its subject.
    let states = Shared::<AlertState>::read_many(store, all_keys(store).await?).await.into_iter().flatten();
    let subject =
        |state: AlertState| Some(state.open.or(state.outbox.into_iter().next().map(|it| it.incident))?.subject);
    Ok(states.filter_map(|state| subject(state.value)).collect())
}

async fn all_keys(store: &dyn KVStore) -> Result<Vec<Bytes>> {
    Ok(store.list_all(ListRequest::new(DATASET, format!("{}/", AlertState::NAME))).await?)
}

/// As [`incidents`], of one table or stream.
pub async fn incidents_of(store: &dyn KVStore, subject: &Subject) -> Result<Vec<Incident>> {
    read_incidents(store, vec![state::key(AlertState::NAME, subject).into()]).await
}

async fn read_incidents(store: &dyn KVStore, keys: Vec<Bytes>) -> Result<Vec<Incident>> {
    let mut incidents = Vec::new();
    for state in Shared::<AlertState>::read_many(store, keys).await {
        let AlertState { open, past, .. } = state?.value;
        incidents.extend(open.into_iter().chain(past.into_iter().rev()));
    }
    incidents.sort_by_key(|incident| (incident.resolved_at.is_some(), std::cmp::Reverse(incident.opened_at)));
    Ok(incidents)
}
