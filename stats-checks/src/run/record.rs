//! Takes a subject's results into its incident, and queues what is due.

use std::collections::BTreeSet;

use stats_core::{Error, ErrorKind, Grain, Result};

use super::setup::{Judged, Remembered, RunSetup};
use crate::bookmark::BookmarkWrites;
use crate::incident::{Event, Incident, Observation, Review, SourceFailure, SubjectState};
use crate::report::{StatusCounts, SubjectReport};
use crate::result::{Check, CheckResult, Status, Test};
use crate::shared_record::SharedRecord;

/// What became of one subject.
pub(super) struct Checked {
    pub(super) report: SubjectReport,
    pub(super) counts: StatusCounts,
    pub(super) errors: Vec<Error>,
    pub(super) note: Option<String>,
    pub(super) bookmarks: BookmarkWrites,
    /// Its state, if that has messages for this run's channels.
    pub(super) undelivered: Option<SharedRecord<SubjectState>>,
}

/// Another run has changed the subject's findings since this one read them.
pub(super) struct Overtaken;

/// What a run wants to store of one subject.
struct Verdict<'a> {
    review: Review,
    bad_periods: &'a BTreeSet<i64>,
    /// `None` if the run has not tried to collect it.
    source_failure: Option<Option<SourceFailure>>,
    is_unreadable: bool,
    /// Whether the run knows the settings that an incident of format 1 was found under.
    is_informed: bool,
}

impl RunSetup<'_> {
    /// An error of `judged` becomes a result: a check that could not run must not look like one that passed.
    pub(super) async fn record<R>(
        &self,
        mut known: Remembered<R>,
        judged: Result<Judged>,
    ) -> Result<Result<Checked, Overtaken>> {
        let (judged, unreadable) = match judged {
            Ok(judged) => (judged, None),
            Err(error) if error.kind() == ErrorKind::NewerFormat || self.only.is_some() => return Err(error),
            Err(error) => (Judged::default(), Some(error)),
        };
        let Judged { judgement, mut left_out, mut bookmarks, newest, recent, location } = judged;
        let mut results = judgement.results;
        let mut errors: Vec<_> = unreadable.iter().cloned().collect();
        let mut event = None;
        if self.only.is_none() {
            let source_failure = self.collection_of(&known.subject).map(|failure| {
                let has_lasted = known.state.value.source_failure.is_some();
                failure.clone().map(|message| SourceFailure { message, has_lasted })
            });
            let source = source_failure.as_ref().unwrap_or(&known.state.value.source_failure);
            results.extend(known.on_source(source.as_ref()));
            results.extend(known.on_statistics(unreadable.as_ref()));

            let is_responsible = self.notifier.as_ref().is_some_and(|it| it.is_responsible_for(&known.state.value));
            let is_informed = known.applied.is_mentioned || is_responsible;
            let review = known.review(&results, judgement.newest.is_some(), is_informed);
            review.amend(&known.subject, &mut results);
            let is_unreadable = unreadable.is_some();
            let verdict =
                Verdict { review, bad_periods: &judgement.bad_periods, source_failure, is_unreadable, is_informed };
            match self.store_verdict(&mut known, &verdict).await {
                Ok(Ok(stored)) => event = stored,
                Ok(Err(overtaken)) => return Ok(Err(overtaken)),
                Err(error) => {
                    errors.push(error.context(format_args!("cannot record the check of {}", known.subject.name)));
                    bookmarks = BookmarkWrites::default();
                }
            }
        }
        tracing::debug!(subject = &*known.subject.name, results = results.len(), "checked");

        let Remembered { subject, applied, state, .. } = known;
        left_out.add(&results);
        results.retain(|result| !self.problems_only || result.is_problem());
        let shown =
            |incident: &Incident| Incident { silenced: self.silences.holding_back(incident), ..incident.abridged() };
        let report = SubjectReport {
            owner: applied.settings.owner().map(str::to_owned),
            results,
            event: event.zip(state.value.latest().map(shown)),
            incident: state.value.open.as_ref().map(shown),
            newest,
            recent,
            location,
            subject,
        };
        let note = applied.note.map(|note| format!("{} {note}", report.subject.name));
        let Some(notifier) = &self.notifier else {
            let bookmarks = BookmarkWrites::default();
            return Ok(Ok(Checked { report, counts: left_out, errors, note, bookmarks, undelivered: None }));
        };
        let undelivered = notifier.has_messages(&state.value, &self.silences).then_some(state);
        Ok(Ok(Checked { report, counts: left_out, errors, note, bookmarks, undelivered }))
    }

    /// Does nothing in a dry run.
    async fn store_verdict<R>(
        &self,
        known: &mut Remembered<R>,
        verdict: &Verdict<'_>,
    ) -> Result<Result<Option<Event>, Overtaken>> {
        let Some(notifier) = &self.notifier else { return Ok(Ok(None)) };
        let Remembered { subject, applied, circumstances, state } = known;
        let revision = state.value.revision;
        let change = |state: &mut SubjectState| {
            if state.revision != revision {
                return Err(Overtaken);
            }
            if let Some(failure) = &verdict.source_failure {
                state.source_failure.clone_from(failure);
            }
            state.was_unreadable = verdict.is_unreadable;
            state.predates_settings &= !verdict.is_informed;
            let owner = applied.settings.owner();
            let event = state.take_in(&verdict.review, subject, owner, verdict.bad_periods, circumstances.now);
            notifier.announce(state, &self.silences);
            Ok(event)
        };
        state.update(&**self.store, change).await
    }
}

impl<R> Remembered<R> {
    fn review(&self, results: &[CheckResult], has_periods: bool, is_informed: bool) -> Review {
        let state = &self.state.value;
        // Rules come from a configuration, and so do the channels of an incident that was announced.
        let needs_settings = |test: &Test| test.rule.is_some() || state.outbox.told.is_some();
        let observation = Observation {
            subject: &self.subject,
            results,
            decisions: &state.decisions,
            has_made_every_check: has_periods,
            may_end: &|test| is_informed || !state.predates_settings || !needs_settings(test),
            at: self.circumstances.now,
        };
        Review::of(state.findings(), &observation)
    }

    /// A source fails once two attempts in a row have, so that a moment's outage wakes nobody.
    fn on_source(&self, failure: Option<&SourceFailure>) -> Option<CheckResult> {
        let trouble = failure.map(|SourceFailure { message, has_lasted }| {
            (*has_lasted, format!("The source is unreadable ({message})."))
        });
        self.on_upkeep(Check::Source, trouble, "The source has been collected.")
    }

    fn on_statistics(&self, error: Option<&Error>) -> Option<CheckResult> {
        let has_lasted = |error: &Error| !error.is_transient() || self.state.value.was_unreadable;
        let trouble = error.map(|error| (has_lasted(error), format!("No check could run ({error}).")));
        self.on_upkeep(Check::Statistics, trouble, "The checks run again.")
    }

    /// A result about what the checks depend on. `trouble` says whether it has lasted, and what it is. While all is
    /// well, there is a result only to end a finding.
    fn on_upkeep(
        &self,
        check: Check,
        trouble: Option<(bool, String)>,
        all_is_well: &'static str,
    ) -> Option<CheckResult> {
        let test = Test::new(check, None);
        let memory = &self.circumstances.memory;
        let finding = memory.findings(&test).first();
        let (status, note) = match trouble {
            Some((true, note)) => {
                (self.applied.settings.automatic.clone().unwrap_or_default().severity().status(true), note)
            }
            Some((false, note)) => (Status::Unknown, note),
            None => finding.map(|_| (Status::Pass, all_is_well.to_owned()))?,
        };
        let ts = finding.map_or_else(|| Grain::Hour.floor(self.circumstances.now), |finding| finding.ts);
        let result = CheckResult::about_now(self.subject.name.clone(), test, ts, Grain::Hour, status);
        memory.weigh(result.overruled(status, note))
    }
}
