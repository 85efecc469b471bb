//! One run: read, judge, record, tell.

use std::fmt;
use std::sync::Arc;

use foldhash::HashSet;
use futures::StreamExt;
use futures::lock::Mutex;
use kvstore_api::KVStore;
use stats_core::wording::did_you_mean;
use stats_core::{Error, Period, Query, Reader, Result, TableStats};
use stats_coverage::Stream;

use crate::alerts::{AlertState, Notifier, Observation, unsettled_subjects};
use crate::bookmark::{Bookmark, Moves};
use crate::coverage::{Catalog, read_experiments};
use crate::http::{Poster, Variables};
use crate::judge::{Judgement, Progress, judge_experiment, judge_table};
use crate::profiles::{Figures, Remembered};
use crate::state::{self, Shared};
use crate::{Config, Kind, Profiles, Report, Silences, Subject, SubjectReport};

/// Tables per read, and reads in flight: enough to hide a remote store's latency, and few enough to bound memory.
const BATCH: usize = 8;
const BATCHES_IN_FLIGHT: usize = 4;
const MOVES_PER_WRITE: usize = 128;
const RECENT_PERIODS: usize = 30;
/// How many of the configuration's unknown names get a hint, each of which takes a search of all names.
const HINTS: usize = 20;

/// Checks the tables and coverage streams of a store.
#[derive(Clone, Copy)]
pub struct Checker<'a> {
    store: &'a Arc<dyn KVStore>,
    config: &'a Config,
    variables: Variables<'a>,
    is_dry_run: bool,
    problems_only: bool,
}

impl<'a> Checker<'a> {
    /// A checker that records what it finds and sends alerts.
    pub fn new(store: &'a Arc<dyn KVStore>, config: &'a Config) -> Self {
        Self { store, config, variables: &|name| std::env::var(name).ok(), is_dry_run: false, problems_only: false }
    }

    /// In a dry run, nothing is recorded and nothing is sent.
    #[must_use]
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    /// Has [`Self::run`] keep only the warnings, the failures and the counts, unless it has to post lineage. The passing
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
        let lineage = self.config.lineage().filter(|_| !self.is_dry_run);
        let lineage = lineage.map(|lineage| Poster::new(lineage.endpoint(), self.variables)).transpose()?;
        let mut subjects = Vec::new();
        let is_brief = self.problems_only && lineage.is_none();
        let keep = |subject: SubjectReport| subjects.push(if is_brief { subject.problems_only() } else { subject });
        let mut report = self.run_each(names, keep).await?;
        report.subjects = subjects;
        if let Some(poster) = lineage {
            let failure = report.post_openlineage(self.config, &poster).await.err();
            report.errors.extend(failure);
        }
        Ok(report)
    }

    /// As [`Self::run`], but hands each subject's report to `visit` instead of keeping it, and posts no lineage.
    pub async fn run_each(self, names: &[String], mut visit: impl FnMut(SubjectReport)) -> Result<Report> {
        let store = &**self.store;
        let mut report = Report { checked_at: store.now_millis(), ..Report::default() };
        let all = candidates(self.store, names).await?;
        let catalog = Catalog::read(self.store, &all).await;
        let subjects = self.select(names, all, &mut report.errors)?;
        let notifier = match self.is_dry_run {
            true => None,
            false => Some(Notifier::new(self.config, self.variables, Silences::read(store).await?)?),
        };
        let run = Run { checker: self, catalog, notifier, measuring: Mutex::new(()) };
        let needs = |subject: &Subject| (subject.kind, self.config.needs_ranges(&subject.name));
        let batches = subjects.chunk_by(|a, b| needs(a) == needs(b)).flat_map(|alike| alike.chunks(BATCH));
        let batches: Vec<_> = batches.map(|batch| run.check_batch(batch)).collect();
        let mut batches = futures::stream::iter(batches).buffered(BATCHES_IN_FLIGHT);
        // Bookmarks are written while the next tables are judged. Judging must never wait for that: a batch that is
        // not polled may hold the connection which the write needs.
        let (unsaved, queue) = futures::channel::mpsc::unbounded::<Moves>();
        let saving = async {
            let (mut writes, mut errors) = (queue.chunks(MOVES_PER_WRITE), Vec::new());
            while let Some(moves) = writes.next().await {
                errors.extend(Moves::save(moves, store).await.err());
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
                            // The queue is read until it is closed below.
                            let _ = unsaved.unbounded_send(checked.moves);
                        }
                        Err(error) => report.errors.push(error),
                    }
                }
            }
            unsaved.close_channel();
        };
        let ((), errors) = futures::join!(checking, saving);
        report.errors.extend(errors);
        if let Some(notifier) = run.notifier.as_ref().filter(|_| names.is_empty()) {
            let closed = close_orphans(store, notifier, &subjects, report.checked_at).await;
            report.errors.extend(closed.unwrap_or_else(|error| vec![error]));
        }
        Ok(report)
    }

    fn select(self, names: &[String], mut all: Vec<Subject>, errors: &mut Vec<Error>) -> Result<Vec<Subject>> {
        if all.is_empty() {
            return Err(Error::invalid("the store has no table or stream to check: run `featwatch collect` first"));
        }
        let known: HashSet<&str> = all.iter().map(|subject| &*subject.name).collect();
        if let Some(name) = names.iter().find(|name| !known.contains(name.as_str())) {
            return Err(unknown("table or stream", name, &all));
        }
        if names.is_empty() {
            // A misspelt name must not leave its rules unchecked in silence.
            let absent = self.config.named().filter(|(subject, _)| all.binary_search(subject).is_err());
            for (index, (subject, line)) in absent.enumerate() {
                let error = unknown(subject.kind, &subject.name, if index < HINTS { &all } else { &[] });
                errors.push(error.context(format_args!("line {line} of the configuration")));
            }
        } else {
            let names: HashSet<&str> = names.iter().map(String::as_str).collect();
            all.retain(|subject| names.contains(&*subject.name));
        }
        Ok(all)
    }
}

/// The store's tables, then its streams, by name.
pub async fn subjects(store: &Arc<dyn KVStore>) -> Result<Vec<Subject>> {
    with_streams(store, &Reader::new(&**store).tables().await?).await
}

/// As [`subjects`], but without the tables that `names` lacks if it has only known ones: listing thousands takes longer
/// than checking one.
async fn candidates(store: &Arc<dyn KVStore>, names: &[String]) -> Result<Vec<Subject>> {
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    if !names.is_empty()
        && let Ok(tables) = Reader::new(&**store).tables_among(&names).await
    {
        let found = with_streams(store, &tables).await?;
        let known: HashSet<&str> = found.iter().map(|subject| &*subject.name).collect();
        if names.iter().all(|name| known.contains(name)) {
            return Ok(found);
        }
    }
    subjects(store).await
}

async fn with_streams(store: &Arc<dyn KVStore>, tables: &[String]) -> Result<Vec<Subject>> {
    let (tables, streams) = (tables.iter().map(|name| Subject::new(Kind::Table, name)), Stream::list(store).await?);
    Ok(tables.chain(streams.iter().map(|name| Subject::new(Kind::Stream, name))).collect())
}

/// Resolves the incidents of the subjects that had been deleted by the time `at`, when the store had only `all`. Gives
/// the failures of their messages.
async fn close_orphans(store: &dyn KVStore, notifier: &Notifier<'_>, all: &[Subject], at: i64) -> Result<Vec<Error>> {
    let mut errors = Vec::new();
    for subject in unsettled_subjects(store).await?.iter().filter(|subject| all.binary_search(subject).is_err()) {
        let key = state::key(AlertState::NAME, subject);
        let mut alerts = Shared::<AlertState>::read_many(store, vec![key]).await.remove(0)?;
        let observation = Observation { subject, owner: None, results: &[], knows_rules: true, at };
        alerts.update(store, |state| state.observe(&observation)).await?;
        errors.extend(notifier.deliver(store, &mut alerts).await?);
    }
    Ok(errors)
}

fn unknown(kind: impl fmt::Display, name: &str, all: &[Subject]) -> Error {
    let hint = did_you_mean(name, all.iter().map(|subject| &*subject.name));
    Error::invalid(format!("the store has no {kind} named {name:?}{hint}"))
}

struct Run<'a> {
    checker: Checker<'a>,
    catalog: Catalog,
    /// `None` in a dry run.
    notifier: Option<Notifier<'a>>,
    /// Profiles are large, so they are read for one table at a time.
    measuring: Mutex<()>,
}

/// A table's statistics, and the stamps of its profiled periods.
type Table = (TableStats, Vec<(i64, u64)>);

struct Checked {
    report: SubjectReport,
    errors: Vec<Error>,
    /// To be written only now that the incident is stored, so that after a crash the same periods are judged again.
    moves: Moves,
}

impl Run<'_> {
    /// Checks subjects of one kind.
    async fn check_batch(&self, subjects: &[Subject]) -> Vec<Result<Checked>> {
        let (store, config) = (&**self.checker.store, self.checker.config);
        // The state is read before the statistics, so that it is never ahead of them.
        let (bookmarks, alerts) = futures::join!(
            Bookmark::read_many(store, "progress", subjects),
            Shared::read_many(store, subjects.iter().map(|subject| state::key(AlertState::NAME, subject)).collect()),
        );
        let now = store.now_millis();
        let tables: Vec<_> = subjects
            .iter()
            .filter(|subject| subject.kind == Kind::Table)
            .map(|table| Arc::clone(&table.name))
            .collect();
        let ranges = tables.iter().any(|name| config.needs_ranges(name));
        let (reader, query) = (Reader::new(store), Query { ranges, ..Query::default() });
        let (stats, stamps) = futures::join!(reader.read_many(&tables, query), reader.profile_stamps(&tables));
        let table = |(stats, stamps): (Result<Option<_>>, Result<_>)| Ok(stats?.zip(Some(stamps?)));
        let mut tables = stats.into_iter().zip(stamps).map(table);

        let mut checks = Vec::new();
        for ((subject, bookmark), alerts) in subjects.iter().zip(bookmarks).zip(alerts) {
            let table: Result<_> = tables.next().transpose();
            checks.push(async move { self.check(subject, table?.flatten(), bookmark?, alerts?, now).await });
        }
        futures::future::join_all(checks).await
    }

    async fn check(
        &self,
        subject: &Subject,
        table: Option<Table>,
        bookmark: Bookmark<Progress>,
        mut alerts: Shared<AlertState>,
        now: i64,
    ) -> Result<Checked> {
        let (store, config) = (&**self.checker.store, self.checker.config);
        let (mut recent, mut figure_moves) = (Vec::new(), Moves::default());
        let (judgement, owner, newest) = match (subject.kind, table) {
            (Kind::Stream, _) => {
                let settings = config.stream(&subject.name);
                let mut judgement = Judgement::default();
                let judge = |experiment| {
                    judge_experiment(&subject.name, &experiment, &settings, &bookmark.value, now, &mut judgement)
                };
                let read = read_experiments(self.checker.store, &subject.name, &settings.rules, judge).await;
                read.map_err(|error| {
                    Error::from(error).context(format_args!("cannot read the stream {}", subject.name))
                })?;
                judgement.conclude_stream(&subject.name, &settings, now);
                (judgement, settings.owner, None)
            }
            (Kind::Table, None) => return Err(unknown(Kind::Table, &subject.name, &[])),
            (Kind::Table, Some((stats, stamps))) => {
                let settings = config.table(&subject.name);
                let judge = |figures: &mut Figures| {
                    let dependents = |column: &str| self.catalog.naming(column, config);
                    judge_table(&stats, &settings, &bookmark.value, &dependents, figures, now)
                };
                let judgement;
                (judgement, figure_moves) = self.with_figures(subject, stamps, judge, now).await?;
                let TableStats { columns, mut periods, .. } = stats;
                periods.truncate(periods.partition_point(|period| Some(period.start) <= judgement.newest));
                let bare = |period: &Period| Period { nulls: Vec::new(), ranges: Vec::new(), ..*period };
                recent.extend(periods[periods.len().saturating_sub(RECENT_PERIODS)..].iter().map(bare));
                (judgement, settings.owner, periods.pop().map(|period| (columns, period)))
            }
        };

        let (mut event, mut errors, mut moves) = (None, Vec::new(), Moves::default());
        if let Some(notifier) = &self.notifier {
            let observation =
                Observation { subject, owner, results: &judgement.results, knows_rules: config.is_loaded(), at: now };
            let record = async {
                let observe = |state: &mut AlertState| {
                    let event = state.observe(&observation);
                    notifier.announce(state);
                    event
                };
                event = alerts.update(store, observe).await?;
                if !alerts.value.is_ahead_of(&observation) {
                    moves = bookmark.move_to(&judgement.progress, now)?;
                    moves.add(figure_moves);
                }
                notifier.deliver(store, &mut alerts).await
            };
            errors = record.await.unwrap_or_else(|error| {
                vec![error.context(format_args!("cannot record the check of {}", subject.name))]
            });
        }
        let (subject, owner) = (subject.clone(), owner.map(str::to_owned));
        Ok(Checked {
            report: SubjectReport { subject, owner, results: judgement.results, event, newest, recent },
            errors,
            moves,
        })
    }

    /// Runs `judge` on the figures of a table's profiles, and prepares to keep them for the next run.
    async fn with_figures(
        &self,
        table: &Subject,
        stamps: Vec<(i64, u64)>,
        mut judge: impl FnMut(&mut Figures) -> Judgement,
        now: i64,
    ) -> Result<(Judgement, Moves)> {
        if stamps.is_empty() {
            return Ok((judge(&mut Figures::default()), Moves::default()));
        }
        let store = &**self.checker.store;
        let last = Bookmark::<Remembered>::read_many(store, "figures", std::slice::from_ref(table)).await.remove(0)?;
        let mut profiles = Profiles::with(store, &table.name, Figures::new(stamps, last.value.clone()));
        let _turn = self.measuring.lock().await;
        let judgement = profiles.settle(judge).await?;
        Ok((judgement, last.move_to(&profiles.figures.remember(), now)?))
    }
}

impl fmt::Debug for Checker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker").field("is_dry_run", &self.is_dry_run).finish_non_exhaustive()
    }
}
