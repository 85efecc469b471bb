//! All that is remembered of a subject's health. It is stored and changed as one value.

use std::collections::BTreeSet;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::decision::Decisions;
use super::finding::Finding;
use super::model::{Event, Incident};
use super::outbox::{ChannelId, Outbox};
use super::review::Review;
use super::silence::Silences;
use crate::result::{Outcome, Status, Test};
use crate::subject::Subject;

const PAST_INCIDENTS_KEPT: usize = 50;
const ENDED_FINDINGS_KEPT: usize = 100;
/// The store takes values of 8 MiB. These leave room for an incident's findings and for the decisions.
const COLUMN_NAME_BYTES: usize = 2 << 20;
const PAST_INCIDENT_BYTES: usize = 1 << 20;
const NOTICE_BYTES: usize = 1 << 19;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SubjectState {
    /// Rises whenever the findings or the decisions change. A run that has judged by an earlier revision must judge
    /// again, so the order of runs rests on no clock.
    pub(crate) revision: u64,
    pub(crate) open: Option<Incident>,
    /// Oldest first.
    pub(crate) past: Vec<Incident>,
    pub(crate) outbox: Outbox,
    pub(crate) decisions: Decisions,
    /// Why the source could not be collected, if the last attempt failed.
    pub(crate) source_failure: Option<SourceFailure>,
    /// Whether the last run could not read the statistics.
    pub(crate) was_unreadable: bool,
    /// Whether the open incident is from format 1, which did not store the settings that it was found under.
    pub(crate) predates_settings: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SourceFailure {
    pub(crate) message: String,
    /// Whether the attempt before it failed too.
    pub(crate) has_lasted: bool,
}

impl SubjectState {
    pub(crate) fn findings(&self) -> &[Finding] {
        self.open.as_ref().map_or(&[], |incident| &incident.findings)
    }

    /// Takes in a review of the open findings, and says what that did to the incident. `bad_periods` are the starts of
    /// the periods that have had a problem and have not been repaired.
    pub(crate) fn take_in(
        &mut self,
        review: &Review,
        subject: &Subject,
        owner: Option<&str>,
        bad_periods: &BTreeSet<i64>,
        now: i64,
    ) -> Option<Event> {
        if self.open.is_none() && review.open.is_empty() {
            return None;
        }
        let before = self.open.take();
        let mut incident = before.clone().unwrap_or_else(|| self.new_incident(subject, now));
        incident.owner = owner.map(str::to_owned).or(incident.owner);
        incident.note_ended(review);
        let event = if review.open.is_empty() {
            self.resolve(incident, bad_periods, now);
            Some(Event::Resolved)
        } else {
            let has_news = incident.note_open(review);
            let event = match &before {
                None => Some(Event::Opened),
                Some(before) if incident.status > before.status => Some(Event::Escalated),
                Some(_) => has_news.then_some(Event::Updated),
            };
            self.open = Some(incident);
            event
        };
        if self.open != before {
            self.revision += 1;
        }
        event
    }

    /// Ends every open finding, because the subject is gone.
    pub(crate) fn close(&mut self, reason: &str, now: i64) {
        let Some(open) = self.open.as_ref() else { return };
        let ended = open.findings.iter().map(|finding| finding.ended(Outcome::NoLongerChecked, reason)).collect();
        self.take_in(&Review { ended, ..Review::default() }, &open.subject.clone(), None, &BTreeSet::new(), now);
    }

    /// Queues what the `channels` that want the open incident have not heard of it.
    pub(crate) fn announce(&mut self, channels: &[ChannelId], silences: &Silences) {
        if let Some(open) = &mut self.open {
            self.outbox.announce(open, channels, silences);
        }
        let weight = |outbox: &Outbox| outbox.notices.iter().map(|notice| notice.incident.weight()).sum::<usize>();
        while self.outbox.notices.len() > 1 && weight(&self.outbox) > NOTICE_BYTES {
            self.outbox.give_up_oldest();
        }
    }

    /// Gives the incident with this id its cause, if it is still open.
    pub(crate) fn note_cause(&mut self, id: &str, cause: &[String]) {
        if let Some(open) = self.open.as_mut().filter(|open| open.id == id) {
            open.cause = cause.to_vec();
            self.outbox.add_cause(open);
        }
    }

    /// The open incident, or else the last one.
    pub(crate) fn latest(&self) -> Option<&Incident> {
        self.open.as_ref().or(self.past.last())
    }

    fn new_incident(&self, subject: &Subject, now: i64) -> Incident {
        let seed = format!("{} {} {now} {}", subject.kind, subject.name, self.revision);
        Incident {
            id: format!("{:016x}", xxh3_64(seed.as_bytes())),
            subject: subject.clone(),
            owner: None,
            status: Status::Warn,
            opened_at: now,
            resolved_at: None,
            findings: Vec::new(),
            finding_count: 0,
            ended_findings: Vec::new(),
            columns: BTreeSet::new(),
            column_count: 0,
            still_bad: Vec::new(),
            cause: Vec::new(),
            silenced: None,
        }
    }

    fn resolve(&mut self, mut incident: Incident, bad_periods: &BTreeSet<i64>, now: i64) {
        incident.findings = std::mem::take(&mut incident.ended_findings);
        incident.finding_count = incident.finding_count.max(incident.findings.len());
        incident.resolved_at = Some(now.max(incident.opened_at));
        let recovered: Vec<_> = incident.findings.iter().filter(|finding| finding.has_recovered()).collect();
        let is_ours = |start: &&i64| recovered.iter().any(|finding| (finding.began..=finding.ts).contains(start));
        incident.still_bad = bad_periods.iter().filter(is_ours).copied().collect();
        self.outbox.conclude(&incident);
        self.predates_settings = false;
        self.past.push(incident);
        let earlier_weight = |past: &[Incident]| past.iter().rev().skip(1).map(Incident::weight).sum::<usize>();
        while self.past.len() > PAST_INCIDENTS_KEPT || earlier_weight(&self.past) > PAST_INCIDENT_BYTES {
            self.past.remove(0);
        }
    }
}

impl Incident {
    /// Those that did not recover come first, since a resolution must name them. Then come the latest.
    fn note_ended(&mut self, review: &Review) {
        let now_known: HashSet<_> = review.open.iter().chain(&review.ended).map(identity).collect();
        let earlier = std::mem::take(&mut self.ended_findings);
        let earlier = earlier.into_iter().filter(|finding| !now_known.contains(&identity(finding)));
        self.ended_findings = review.ended.iter().cloned().chain(earlier).collect();
        self.ended_findings.sort_by_key(Finding::has_recovered);
        self.ended_findings.truncate(ENDED_FINDINGS_KEPT);
    }

    /// Says whether any finding is new or has become worse.
    fn note_open(&mut self, review: &Review) -> bool {
        let mut findings = review.open.clone();
        let unheard: HashSet<_> = self.findings.iter().filter(|it| !it.is_announced).map(identity).collect();
        // A finding that was only counted until now is no news when there comes to be room for it.
        if self.finding_count > self.findings.len() && review.count <= self.finding_count && unheard.is_empty() {
            let kept: HashSet<_> = self.findings.iter().map(identity).collect();
            for finding in findings.iter_mut().filter(|finding| !kept.contains(&identity(finding))) {
                finding.is_announced |= finding.test.column.as_ref().is_some_and(|name| self.columns.contains(name));
            }
        }
        // New findings for which there is no room are announced in the name of the first.
        if review.count > findings.len()
            && (review.count > self.finding_count
                || self.columns.len() == self.column_count && !review.columns.is_subset(&self.columns))
        {
            findings[0].is_announced = false;
        }
        let has_news = findings.iter().any(|finding| !finding.is_announced && !unheard.contains(&identity(finding)));
        self.status = self.status.max(findings[0].status);
        self.findings = findings;
        self.finding_count = review.count;
        self.note_columns(review);
        has_news
    }

    fn note_columns(&mut self, review: &Review) {
        let mut bytes: usize = self.columns.iter().map(|name| name.len()).sum();
        for name in &review.columns {
            if bytes < COLUMN_NAME_BYTES && self.columns.insert(name.clone()) {
                bytes += name.len();
            }
        }
        self.column_count = self.column_count.max(self.columns.len()).max(review.columns.len());
    }
}

/// What stays the same from one run to the next.
fn identity(finding: &Finding) -> (&Test, Option<i64>) {
    (&finding.test, finding.is_rewrite.then_some(finding.ts))
}
