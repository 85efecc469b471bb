//! One run: collects the sources, and checks each table or stream as soon as it is ready.

use std::collections::HashSet;
use std::time::Duration;

use stats_checks::{CheckRun, Event, Report, Subject, SubjectKind, no_such_subject, subjects, subjects_named};
use stats_core::{Error, ErrorKind, Patterns, Reader, Result};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::causes::Causes;
use super::event::{Observer, RunEvent};
use super::sources::{Backlog, Outcome, Sources};
use super::streams::StreamOutcome;
use crate::check::CheckOptions;
use crate::service::Service;

/// A table that is ready waits this long for others, since checking several together costs far less.
const GATHERING: Duration = Duration::from_millis(200);
/// A new alert waits this long for its cause. One that is found later gets a message of its own.
const WAIT_FOR_CAUSE: Duration = Duration::from_secs(2);

impl Service {
    /// Collects the tables and ingests the streams that the configuration gives a source, and checks the store as [`Self::check`] does.
    /// It also explains the incidents that it opens.
    ///
    /// A source that fails, or takes more than an hour, stops nothing else. Its error comes first in the report's.
    pub async fn collect_and_check(
        &self,
        options: &CheckOptions,
        observe: &(dyn Fn(RunEvent<'_>) + Sync),
    ) -> Result<Report> {
        self.run(options, &Backlog::new(), observe).await
    }

    pub(super) async fn run(&self, options: &CheckOptions, backlog: &Backlog, observe: Observer<'_>) -> Result<Report> {
        let sources = Sources { service: self, backlog, names: &options.names };
        let awaited = Patterns::of(sources.entries().iter().map(|entry| &entry.name));
        let (sender, outcomes) = unbounded_channel();
        let awaited_streams = sources.streams();
        let checking = async {
            let hold = backlog.hold();
            let checks = self.checker(options).start().await?;
            let mut run = CheckingHalf {
                service: self,
                options,
                backlog,
                observe,
                checks,
                causes: Causes::default(),
                checked: HashSet::new(),
                errors: Vec::new(),
            };
            let mut stored = subjects_named(&self.store, &options.names).await?;
            stored.retain(|subject| match subject.kind {
                SubjectKind::Stream => !awaited_streams.iter().any(|name| ***name == *subject.name),
                SubjectKind::Table => !awaited.matches(&subject.name),
            });
            run.check(stored).await;
            drop(hold);
            run.check_as_collected(outcomes).await?;
            run.finish().await
        };
        let ((), (), report) = futures::join!(sources.ingest(sender.clone()), sources.collect(sender), checking);
        report
    }
}

/// The checking half of a run.
struct CheckingHalf<'a> {
    service: &'a Service,
    options: &'a CheckOptions,
    backlog: &'a Backlog,
    observe: Observer<'a>,
    checks: CheckRun<'a>,
    causes: Causes,
    checked: HashSet<Subject>,
    /// What went wrong outside the checks.
    errors: Vec<Error>,
}

impl CheckingHalf<'_> {
    /// Checks those of `subjects` that this run has not checked yet.
    async fn check(&mut self, mut subjects: Vec<Subject>) {
        let _hold = self.backlog.hold();
        subjects.retain(|subject| self.checked.insert(subject.clone()));
        if self.backlog.turns.is_closed() {
            return;
        }
        let mut patience = Duration::ZERO;
        for report in self.checks.check_without_sending(&subjects).await {
            (self.observe)(RunEvent::Checked(report));
            if let Some((Event::Opened, incident)) = &report.event {
                self.causes.start(self.service, incident);
                patience = WAIT_FOR_CAUSE;
            }
        }
        self.send_alerts(patience).await;
        if self.options.records() {
            self.errors.extend(self.service.store_collect_settings(&subjects).await);
        }
    }

    /// Sends what is waiting, with the causes that are found within `patience`.
    async fn send_alerts(&mut self, patience: Duration) {
        for (incident, cause) in self.causes.found_within(patience).await {
            self.checks.note_cause(&incident, &cause).await;
        }
        self.checks.send_alerts().await;
    }

    /// A table whose source failed is checked too, so that people hear of it.
    async fn check_as_collected(&mut self, mut outcomes: UnboundedReceiver<Outcome>) -> Result<()> {
        while let Some(first) = outcomes.recv().await {
            let mut ready = vec![first];
            let gather = async { while outcomes.recv_many(&mut ready, usize::MAX).await > 0 {} };
            let _ = tokio::time::timeout(GATHERING, gather).await;
            let mut tried = Vec::new();
            let mut untried = Vec::new();
            let mut streams = Vec::new();
            for outcome in ready {
                let outcome = match outcome {
                    Outcome::OfTables(outcome) => *outcome,
                    Outcome::OfStream(outcome) => {
                        streams.extend(self.note_ingest(outcome).await?);
                        continue;
                    }
                };
                let failure = outcome.failure();
                if outcome.was_not_tried() {
                    untried.extend(outcome.tables);
                } else {
                    outcome.tables.iter().for_each(|name| self.checks.note_collection(name, failure.as_ref()));
                    tried.extend(outcome.tables);
                }
                if let Some(Ok(collection)) = &outcome.collection {
                    (self.observe)(RunEvent::Collected(collection));
                }
                self.errors.extend(failure);
            }
            let untried: Vec<_> = untried.iter().map(String::as_str).collect();
            tried.extend(Reader::new(&*self.service.store).tables_among(&untried).await?);
            self.check(tried.iter().map(|name| Subject::new(SubjectKind::Table, name)).chain(streams).collect()).await;
        }
        Ok(())
    }

    /// Returns the stream, unless it does not exist even now.
    async fn note_ingest(&mut self, StreamOutcome { stream, notes, result }: StreamOutcome) -> Result<Vec<Subject>> {
        (self.observe)(RunEvent::Ingested(&notes));
        if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict) {
            self.checks.note_ingest(&stream, result.as_ref().err());
        }
        self.errors.extend(result.err());
        let mut subjects = subjects_named(&self.service.store, &[stream]).await?;
        subjects.retain(|subject| subject.kind == SubjectKind::Stream);
        Ok(subjects)
    }

    /// Checks what has been stored since the run began, and compares the configuration with the store.
    async fn finish(mut self) -> Result<Report> {
        let hold = self.backlog.hold();
        let store = &self.service.store;
        let names = &self.options.names;
        let all = subjects_named(store, names).await?;
        self.check(all.clone()).await;
        if names.is_empty() && !self.backlog.turns.is_closed() {
            self.checks.compare_with_store(&all).await;
        }
        let found: HashSet<_> = all.iter().map(|subject| &*subject.name).collect();
        if let Some(absent) = names.iter().find(|name| !found.contains(name.as_str())) {
            self.errors.push(no_such_subject(absent, &subjects(store).await?));
        }
        drop(hold);
        while self.causes.are_under_way() && !self.backlog.turns.is_closed() {
            self.send_alerts(GATHERING).await;
        }
        let mut report = self.checks.finish().await;
        report.errors.splice(..0, self.errors);
        Ok(report)
    }
}
