//! A subject's incident and its unsent messages, which are stored and changed as one value.

use xxhash_rust::xxh3::xxh3_64;

use super::model::{Event, Finding, Incident};
use super::observation::Observation;
use crate::result::{CheckResult, Status};

const PAST_INCIDENTS_KEPT: usize = 50;
/// Beyond this many unsent messages, the oldest resolved incidents are given up.
const MAX_OUTBOX: usize = 200;

/// The right of one run to send a subject's messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lease {
    pub(crate) run: u128,
    /// From this time on, the run counts as dead and another may take over.
    pub(crate) until: i64,
}

/// A message that some channel may not have yet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Notice {
    pub(crate) event: Event,
    pub(crate) incident: Incident,
    pub(crate) delivered_to: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AlertState {
    pub(crate) open: Option<Incident>,
    /// Whether any run has set out to tell of the open incident.
    pub(crate) is_announced: bool,
    pub(crate) past: Vec<Incident>,
    pub(crate) outbox: Vec<Notice>,
    pub(crate) lease: Option<Lease>,
    /// When the statistics behind the last change were read.
    pub(crate) judged_at: i64,
}

impl AlertState {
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
        // An incident's opening is queued only by `announce`, so that it tells how things stand by then. If that never
        // happened, because it is silenced or has no channel, its later events are not sent either.
        if is_announced {
            self.enqueue(event, incident.clone());
        }
    }

    pub(crate) fn announce(&mut self) {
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
