//! A run that is under way: it takes subjects in batches, and sends their alerts.

use std::fmt;

use futures::StreamExt;
use stats_core::time::SECOND;
use stats_core::{Error, Result};

use super::setup::RunSetup;
use super::subjects::{absent, subjects_named};
use crate::alerts::unsettled_subjects;
use crate::bookmark::BookmarkWrites;
use crate::http::Poster;
use crate::incident::{Incident, Silences, SubjectState};
use crate::report::{Report, SubjectReport};
use crate::shared_record::SharedRecord;
use crate::subject::{Subject, SubjectKind};

/// Tables per read, and reads in flight: enough to hide a remote store's latency, and few enough to bound memory.
const BATCH: usize = 8;
const BATCHES_IN_FLIGHT: usize = 4;
const BOOKMARKS_PER_WRITE: usize = 128;

/// A run that is under way. The alerts of the subjects that it is handed together are sent together.
pub struct CheckRun<'a> {
    pub(super) setup: RunSetup<'a>,
    pub(super) lineage: Option<Poster>,
    pub(super) refreshed_at: i64,
    pub(super) report: Report,
    /// The states that have messages for this run's channels.
    pub(super) undelivered: Vec<SharedRecord<SubjectState>>,
}

impl CheckRun<'_> {
    /// Notes that this run has collected a table, or why it could not. Call it before the table is checked.
    pub fn note_collection(&mut self, table: &str, failure: Option<&Error>) {
        self.setup.collected.insert(Subject::new(SubjectKind::Table, table), failure.map(Error::to_string));
    }

    /// As [`Self::note_collection`], for a stream whose source this run has ingested.
    pub fn note_ingest(&mut self, stream: &str, failure: Option<&Error>) {
        self.setup.collected.insert(Subject::new(SubjectKind::Stream, stream), failure.map(Error::to_string));
    }

    /// Checks subjects, adds their reports to the run's, and sends their alerts.
    pub async fn check(&mut self, subjects: &[Subject]) -> &[SubjectReport] {
        let earlier = self.report.subjects.len();
        self.check_without_sending(subjects).await;
        self.send_alerts().await;
        &self.report.subjects[earlier..]
    }

    /// As [`Self::check`], but the alerts wait in the store for [`Self::send_alerts`].
    pub async fn check_without_sending(&mut self, subjects: &[Subject]) -> &[SubjectReport] {
        let mut kept = std::mem::take(&mut self.report.subjects);
        let earlier = kept.len();
        self.judge_each(subjects, |report| kept.push(report)).await;
        self.report.subjects = kept;
        &self.report.subjects[earlier..]
    }

    /// As [`Self::check`], but hands each subject's report to `visit` instead of keeping it.
    pub async fn check_each(&mut self, subjects: &[Subject], visit: impl FnMut(SubjectReport)) {
        self.judge_each(subjects, visit).await;
        self.send_alerts().await;
    }

    /// Stores the cause of an incident that this run has opened, and queues it for its channels.
    pub async fn note_cause(&mut self, incident: &Incident, cause: &[String]) {
        let store = &**self.setup.store;
        let noted = async {
            let mut state = SharedRecord::of(store, &incident.subject).await?;
            state.update(store, |state| state.note_cause(&incident.id, cause)).await.map(|()| state)
        };
        match noted.await {
            Ok(state) => {
                self.undelivered.retain(|other| other.value.latest().is_none_or(|latest| latest.id != incident.id));
                self.undelivered.push(state);
            }
            Err(error) => return self.report.errors.push(error),
        }
        for SubjectReport { event, incident: open, .. } in &mut self.report.subjects {
            let shown = event.iter_mut().map(|(_, incident)| incident).chain(open);
            shown.filter(|shown| shown.id == incident.id).for_each(|shown| shown.cause = cause.to_vec());
        }
    }

    /// Sends the alerts that this run has queued.
    pub async fn send_alerts(&mut self) {
        let mut states = std::mem::take(&mut self.undelivered);
        self.deliver(&mut states).await;
    }

    async fn judge_each(&mut self, subjects: &[Subject], mut visit: impl FnMut(SubjectReport)) {
        let refreshed = self.refresh().await;
        self.report.errors.extend(refreshed.err());
        let Self { setup, report, undelivered, .. } = self;
        let batches = subjects.chunk_by(|a, b| a.kind == b.kind).flat_map(|alike| alike.chunks(BATCH));
        let batches: Vec<_> = batches.map(|batch| setup.check(batch)).collect();
        let mut batches = futures::stream::iter(batches).buffered(BATCHES_IN_FLIGHT);
        // Bookmarks are written while the next tables are judged. Judging must never wait for that: a batch that is
        // not polled may hold the connection which the write needs.
        let (unsaved, queue) = futures::channel::mpsc::unbounded();
        let saving = async {
            let mut queue = queue.chunks(BOOKMARKS_PER_WRITE);
            let mut errors = Vec::new();
            while let Some(writes) = queue.next().await {
                errors.extend(BookmarkWrites::save(writes, &**setup.store).await.err());
            }
            errors
        };
        let checking = async {
            while let Some(batch) = batches.next().await {
                for outcome in batch {
                    match outcome {
                        Ok(checked) => {
                            report.counts += checked.counts;
                            visit(checked.report);
                            report.errors.extend(checked.errors);
                            report.notes.extend(checked.note);
                            undelivered.extend(checked.undelivered);
                            // The queue is read until it is closed below.
                            let _ = unsaved.unbounded_send(checked.bookmarks);
                        }
                        Err(error) => report.errors.push(error),
                    }
                }
            }
            unsaved.close_channel();
        };
        let ((), errors) = futures::join!(checking, saving);
        report.errors.extend(errors);
    }

    /// For a run over the whole store, which has `all` these subjects. Reports the names in the configuration that it
    /// lacks, and closes the incidents of subjects that were deleted.
    pub async fn compare_with_store(&mut self, all: &[Subject]) {
        self.report.errors.extend(absent(self.setup.policy, all));
        if self.setup.notifier.is_some() {
            match self.close_deleted(all).await {
                Ok(mut states) => self.deliver(&mut states).await,
                Err(error) => self.report.errors.push(error),
            }
        }
    }

    /// Posts the lineage, if the configuration asks for that, and gives the report.
    pub async fn finish(mut self) -> Report {
        self.report.subjects.sort_by(|a, b| a.subject.cmp(&b.subject));
        if let Some(poster) = &self.lineage {
            let failure = self.report.post_openlineage(self.setup.policy, poster).await.err();
            self.report.errors.extend(failure);
        }
        self.report
    }

    pub(super) async fn deliver(&mut self, states: &mut [SharedRecord<SubjectState>]) {
        let RunSetup { store, notifier, silences, .. } = &mut self.setup;
        if let Some(notifier) = notifier {
            self.report.errors.extend(notifier.deliver(&***store, states, silences).await);
        }
    }

    /// A run may last an hour, and a silence or a channel that was added meanwhile must count.
    async fn refresh(&mut self) -> Result<()> {
        let store = &**self.setup.store;
        let is_due = store.now_millis() > self.refreshed_at + SECOND;
        if let Some(notifier) = self.setup.notifier.as_mut().filter(|_| is_due) {
            self.refreshed_at = store.now_millis();
            (self.setup.silences, ()) = futures::try_join!(Silences::read(store), notifier.refresh(store))?;
        }
        Ok(())
    }

    /// Gives the states of the subjects that are not among `all`, and may have messages waiting.
    async fn close_deleted(&self, all: &[Subject]) -> Result<Vec<SharedRecord<SubjectState>>> {
        let store = self.setup.store;
        let mut states = Vec::new();
        for subject in unsettled_subjects(&**store).await?.iter().filter(|subject| all.binary_search(subject).is_err())
        {
            let mut state = SharedRecord::of(&**store, subject).await?;
            // It may have been stored since the list was made. And a source that was never readable is still wanted.
            let exists = subjects_named(store, &[subject.name.to_string()]).await?.contains(subject);
            if !exists && state.value.source_failure.is_none() {
                let reason = format!("The {} was deleted.", subject.kind);
                state.update(&**store, |state| state.close(&reason, store.now_millis())).await?;
            }
            states.push(state);
        }
        Ok(states)
    }
}

impl fmt::Debug for CheckRun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckRun").field("counts", &self.report.counts).finish_non_exhaustive()
    }
}
