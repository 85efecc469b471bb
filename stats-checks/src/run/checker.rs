//! Starts a run, hands it subjects in batches, and ends it.

use stats_core::time::SECOND;
use std::fmt;
use std::sync::Arc;

use futures::StreamExt;
use futures::lock::Mutex;
use kvstore_api::KVStore;
use stats_core::{Error, Result};
use stats_coverage::Stream;

use super::batch::BatchChecker;
use super::subjects::{absent, select};
use crate::alerts::{Notifier, unsettled_subjects};
use crate::bookmark::BookmarkWrites;
use crate::formats::StateKind;
use crate::http::{Poster, Variables};
use crate::incident::{AlertState, Observation, Silences};
use crate::policy::Policy;
use crate::report::{Report, SubjectReport};
use crate::shared_record::SharedRecord;
use crate::streams::StreamFeatures;
use crate::subject::Subject;

/// Tables per read, and reads in flight: enough to hide a remote store's latency, and few enough to bound memory.
const BATCH: usize = 8;
const BATCHES_IN_FLIGHT: usize = 4;
const BOOKMARKS_PER_WRITE: usize = 128;

/// Checks the tables and coverage streams of a store.
#[derive(Clone, Copy)]
pub struct Checker<'a> {
    store: &'a Arc<dyn KVStore>,
    policy: &'a Policy,
    variables: Variables<'a>,
    is_dry_run: bool,
    problems_only: bool,
}

impl<'a> Checker<'a> {
    /// A checker that records what it finds and sends alerts. It stores with each subject the settings that `config`
    /// mentions, and takes the others from the store.
    pub fn new(store: &'a Arc<dyn KVStore>, config: &'a impl AsRef<Policy>) -> Self {
        let variables = &|name: &str| std::env::var(name).ok();
        Self { store, policy: config.as_ref(), variables, is_dry_run: false, problems_only: false }
    }

    /// In a dry run, nothing is recorded and nothing is sent.
    #[must_use]
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    /// Has the report keep only the warnings, the failures and the counts, unless lineage has to be posted. The passing
    /// results of thousands of tables take most of a gigabyte.
    #[must_use]
    pub fn problems_only(self, problems_only: bool) -> Self {
        Self { problems_only, ..self }
    }

    /// Looks up secrets here instead of in the process's environment.
    #[must_use]
    pub fn variables(self, variables: &'a (dyn Fn(&str) -> Option<String> + Sync)) -> Self {
        Self { variables, ..self }
    }

    /// Checks the tables and streams with these names, or with none, all of them.
    ///
    /// # Errors
    /// If the store is empty or cannot be listed, a name is unknown, or a channel's variable is not set. What goes
    /// wrong with one subject or one alert is in [`Report::errors`] instead, and does not stop the others.
    pub async fn run(self, names: &[String]) -> Result<Report> {
        let streams = Stream::list(self.store).await?;
        let subjects = select(self.store, names, &streams).await?;
        let mut run = self.start_beside(&streams).await?;
        run.check(&subjects).await;
        if names.is_empty() {
            run.compare_with_store(&subjects, run.report.checked_at).await;
        }
        Ok(run.finish().await)
    }

    /// Starts a run for a caller who hands it the subjects as they become ready.
    pub async fn start(self) -> Result<CheckRun<'a>> {
        self.start_beside(&Stream::list(self.store).await?).await
    }

    async fn start_beside(self, streams: &[String]) -> Result<CheckRun<'a>> {
        let Self { store, policy, variables, is_dry_run, .. } = self;
        let report = Report { checked_at: store.now_millis(), ..Report::default() };
        let lineage = policy.lineage.as_ref().filter(|_| !is_dry_run);
        let lineage = lineage.map(|lineage| Poster::new(lineage.endpoint(), variables)).transpose()?;
        let notifier = match is_dry_run {
            true => None,
            false => Some(Notifier::new(&policy.channels, variables, Silences::read(&**store).await?)?),
        };
        let streams = StreamFeatures::read(store, policy, streams).await;
        let batches = BatchChecker { store, policy, streams, notifier, measuring: Mutex::new(()) };
        Ok(CheckRun {
            problems_only: self.problems_only && lineage.is_none(),
            batches,
            lineage,
            silences_read_at: report.checked_at,
            report,
        })
    }
}

/// A run that is under way. A subject's alerts are sent as soon as it is checked.
pub struct CheckRun<'a> {
    batches: BatchChecker<'a>,
    lineage: Option<Poster>,
    problems_only: bool,
    silences_read_at: i64,
    report: Report,
}

impl CheckRun<'_> {
    /// Checks subjects, adds their reports to the run's, and gives them.
    pub async fn check(&mut self, subjects: &[Subject]) -> &[SubjectReport] {
        let mut kept = std::mem::take(&mut self.report.subjects);
        let earlier = kept.len();
        let problems_only = self.problems_only;
        let keep = |report: SubjectReport| kept.push(if problems_only { report.problems_only() } else { report });
        self.check_each(subjects, keep).await;
        self.report.subjects = kept;
        &self.report.subjects[earlier..]
    }

    /// As [`Self::check`], but hands each subject's report to `visit` instead of keeping it.
    pub async fn check_each(&mut self, subjects: &[Subject], mut visit: impl FnMut(SubjectReport)) {
        self.refresh_silences().await;
        let Self { batches: checker, report, .. } = self;
        let batches = subjects.chunk_by(|a, b| a.kind == b.kind).flat_map(|alike| alike.chunks(BATCH));
        let batches: Vec<_> = batches.map(|batch| checker.check(batch)).collect();
        let mut batches = futures::stream::iter(batches).buffered(BATCHES_IN_FLIGHT);
        // Bookmarks are written while the next tables are judged. Judging must never wait for that: a batch that is
        // not polled may hold the connection which the write needs.
        let (unsaved, queue) = futures::channel::mpsc::unbounded();
        let saving = async {
            let mut queue = queue.chunks(BOOKMARKS_PER_WRITE);
            let mut errors = Vec::new();
            while let Some(writes) = queue.next().await {
                errors.extend(BookmarkWrites::save(writes, &**checker.store).await.err());
            }
            errors
        };
        let checking = async {
            while let Some(batch) = batches.next().await {
                for outcome in batch {
                    match outcome {
                        Ok(checked) => {
                            report.counts.add(&checked.report.results);
                            visit(checked.report);
                            report.errors.extend(checked.errors);
                            report.notes.extend(checked.note);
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

    /// A run may last an hour, and a silence that was set meanwhile must hold.
    async fn refresh_silences(&mut self) {
        let store = &**self.batches.store;
        let is_due = store.now_millis() > self.silences_read_at + SECOND;
        if let Some(notifier) = self.batches.notifier.as_mut().filter(|_| is_due) {
            self.silences_read_at = store.now_millis();
            match Silences::read(store).await {
                Ok(silences) => notifier.silences = silences,
                Err(error) => self.report.errors.push(error),
            }
        }
    }

    /// For a run over the whole store, which had `all` these subjects at the time `listed_at`. Reports the names in the
    /// configuration that it lacks, and resolves the incidents of subjects that were deleted.
    pub async fn compare_with_store(&mut self, all: &[Subject], listed_at: i64) {
        self.report.errors.extend(absent(self.batches.policy, all));
        if let Some(notifier) = &self.batches.notifier {
            let closed = resolve_deleted(&**self.batches.store, notifier, all, listed_at).await;
            self.report.errors.extend(closed.unwrap_or_else(|error| vec![error]));
        }
    }

    /// Posts the lineage, if the configuration asks for that, and gives the report.
    pub async fn finish(mut self) -> Report {
        self.report.subjects.sort_by(|a, b| a.subject.cmp(&b.subject));
        if let Some(poster) = &self.lineage {
            let failure = self.report.post_openlineage(self.batches.policy, poster).await.err();
            self.report.errors.extend(failure);
        }
        self.report
    }
}

/// Resolves the incidents of the subjects that are not among `all`. Gives the failures of their messages.
async fn resolve_deleted(store: &dyn KVStore, notifier: &Notifier<'_>, all: &[Subject], at: i64) -> Result<Vec<Error>> {
    let mut errors = Vec::new();
    for subject in unsettled_subjects(store).await?.iter().filter(|subject| all.binary_search(subject).is_err()) {
        let mut alerts = SharedRecord::<AlertState>::read(store, StateKind::Incidents.key(subject)).await?;
        let observation = Observation { subject, owner: None, results: &[], knows_rules: true, at };
        alerts.update(store, |state| state.observe(&observation)).await?;
        errors.extend(notifier.deliver(store, &mut alerts).await?);
    }
    Ok(errors)
}

impl fmt::Debug for Checker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker").field("is_dry_run", &self.is_dry_run).finish_non_exhaustive()
    }
}

impl fmt::Debug for CheckRun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckRun").field("counts", &self.report.counts).finish_non_exhaustive()
    }
}
