//! One run: read, judge, record, tell.

use std::fmt;
use std::sync::Arc;

use futures::StreamExt;
use kvstore_api::{Error, KVStore, Result};
use stats_core::{Query, Reader, TableStats};
use stats_coverage::Stream;

use crate::alerts::{AlertState, Notifier, Observation};
use crate::bookmark::{Bookmark, Moves};
use crate::coverage::{Catalog, read_experiments, store_error};
use crate::http::{Poster, Variables};
use crate::judge::{Judgement, judge_experiment, judge_table};
use crate::state::{self, Shared};
use crate::{Config, Kind, Report, Silences, Subject, SubjectReport};

/// Tables per read, and reads in flight: enough to hide a remote store's latency, and few enough to bound memory.
const BATCH: usize = 8;
const BATCHES_IN_FLIGHT: usize = 4;

/// Checks the tables and coverage streams of a store.
#[derive(Clone, Copy)]
pub struct Checker<'a> {
    store: &'a Arc<dyn KVStore>,
    config: &'a Config,
    variables: Variables<'a>,
    is_dry_run: bool,
}

impl<'a> Checker<'a> {
    /// A checker that records what it finds and sends alerts.
    pub fn new(store: &'a Arc<dyn KVStore>, config: &'a Config) -> Self {
        Self { store, config, variables: &|name| std::env::var(name).ok(), is_dry_run: false }
    }

    /// In a dry run, nothing is recorded and nothing is sent.
    #[must_use]
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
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
        let store = &**self.store;
        let mut report = Report { checked_at: store.now_millis(), ..Report::default() };
        let all = subjects(self.store).await?;
        let catalog = Catalog::read(self.store, &all).await;
        let subjects = self.select(names, all, &mut report.errors)?;
        let (notifier, lineage) = match self.is_dry_run {
            true => (None, None),
            false => (
                Some(Notifier::new(self.config, self.variables, Silences::read(store).await?)?),
                self.config.lineage().map(|lineage| Poster::new(lineage.endpoint(), self.variables)).transpose()?,
            ),
        };
        let run = Run { checker: self, catalog, notifier };
        let batches = subjects.chunk_by(|a, b| a.kind == b.kind).flat_map(|same_kind| same_kind.chunks(BATCH));
        let batches: Vec<_> = batches.map(|batch| run.check_batch(batch)).collect();
        let mut batches = futures::stream::iter(batches).buffered(BATCHES_IN_FLIGHT);
        let mut moves = Moves::default();
        while let Some(batch) = batches.next().await {
            for outcome in batch {
                match outcome {
                    Ok(checked) => {
                        report.subjects.push(checked.report);
                        report.errors.extend(checked.errors);
                        moves.add(checked.moves);
                    }
                    Err(error) => report.errors.push(error),
                }
            }
            if moves.is_full() {
                report.errors.extend(std::mem::take(&mut moves).save(store).await.err());
            }
        }
        report.errors.extend(moves.save(store).await.err());
        if let Some(poster) = lineage {
            let failure = report.post_openlineage(self.config, &poster).await.err();
            report.errors.extend(failure);
        }
        Ok(report)
    }

    fn select(self, names: &[String], mut all: Vec<Subject>, errors: &mut Vec<Error>) -> Result<Vec<Subject>> {
        if all.is_empty() {
            return Err(Error::invalid("the store has no table or stream to check: run `featwatch collect` first"));
        }
        if let Some(name) = names.iter().find(|name| !all.iter().any(|subject| *subject.name == ***name)) {
            return Err(unknown("table or stream", name, &all));
        }
        if names.is_empty() {
            // A misspelt name must not leave its rules unchecked in silence.
            let absent = self.config.named().filter(|(subject, _)| all.binary_search(subject).is_err());
            let error = |(subject, line): (Subject, u64)| {
                unknown(subject.kind, &subject.name, &all).context(format_args!("line {line} of the configuration"))
            };
            errors.extend(absent.map(error));
        } else {
            all.retain(|subject| names.iter().any(|name| *subject.name == **name));
        }
        Ok(all)
    }
}

/// The store's tables, then its streams, by name.
pub async fn subjects(store: &Arc<dyn KVStore>) -> Result<Vec<Subject>> {
    let (tables, streams) = (Reader::new(&**store).tables().await?, Stream::list(store).await.map_err(store_error)?);
    let tables = tables.iter().map(|name| Subject::new(Kind::Table, name));
    Ok(tables.chain(streams.iter().map(|name| Subject::new(Kind::Stream, name))).collect())
}

fn unknown(kind: impl fmt::Display, name: &str, all: &[Subject]) -> Error {
    let likeness = all
        .iter()
        .map(|subject| (strsim::jaro_winkler(&subject.name.to_lowercase(), &name.to_lowercase()), &subject.name));
    let nearest = likeness.filter(|(likeness, _)| *likeness > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = nearest.map(|(_, near)| format!("; did you mean {near:?}?")).unwrap_or_default();
    Error::invalid(format!("the store has no {kind} named {name:?}{hint}"))
}

struct Run<'a> {
    checker: Checker<'a>,
    catalog: Catalog,
    /// `None` in a dry run.
    notifier: Option<Notifier<'a>>,
}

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
            Bookmark::read_many(store, subjects),
            Shared::read_many(store, subjects.iter().map(|subject| state::key(AlertState::NAME, subject)).collect()),
        );
        let now = store.now_millis();
        let tables: Vec<_> = subjects
            .iter()
            .filter(|subject| subject.kind == Kind::Table)
            .map(|table| Arc::clone(&table.name))
            .collect();
        let ranges = tables.iter().any(|name| config.needs_ranges(name));
        let mut tables = Reader::new(store).read_many(&tables, Query { ranges, ..Query::default() }).await.into_iter();

        let mut checks = Vec::new();
        for ((subject, bookmark), alerts) in subjects.iter().zip(bookmarks).zip(alerts) {
            let table = tables.next().transpose();
            checks.push(async move { self.check(subject, table?.flatten(), bookmark?, alerts?, now).await });
        }
        futures::future::join_all(checks).await
    }

    async fn check(
        &self,
        subject: &Subject,
        table: Option<TableStats>,
        bookmark: Bookmark,
        mut alerts: Shared<AlertState>,
        now: i64,
    ) -> Result<Checked> {
        let (store, config) = (&**self.checker.store, self.checker.config);
        let (judgement, owner, newest) = match (subject.kind, table) {
            (Kind::Stream, _) => {
                let settings = config.stream(&subject.name);
                let mut judgement = Judgement::default();
                let judge = |experiment| {
                    judge_experiment(&subject.name, &experiment, &settings, &bookmark.progress, now, &mut judgement)
                };
                let read = read_experiments(self.checker.store, &subject.name, &settings.rules, judge).await;
                read.map_err(|error| {
                    store_error(error).context(format_args!("cannot read the stream {}", subject.name))
                })?;
                judgement.note_if_empty(&subject.name, now);
                (judgement, settings.owner, None)
            }
            (Kind::Table, None) => return Err(unknown(Kind::Table, &subject.name, &[])),
            (Kind::Table, Some(stats)) => {
                let settings = config.table(&subject.name);
                let judgement = judge_table(
                    &stats,
                    &settings,
                    &bookmark.progress,
                    &|column| self.catalog.naming(column, config),
                    now,
                );
                let newest = stats.periods.into_iter().find(|period| Some(period.start) == judgement.newest);
                (judgement, settings.owner, newest.map(|period| (stats.columns, period)))
            }
        };

        let (mut event, mut errors, mut moves) = (None, Vec::new(), Moves::default());
        if let Some(notifier) = &self.notifier {
            let observation =
                Observation { subject, owner, results: &judgement.results, knows_rules: config.is_loaded, at: now };
            let record = async {
                let observe = |state: &mut AlertState| {
                    let event = state.observe(&observation);
                    notifier.announce(state);
                    event
                };
                event = alerts.update(store, observe).await?;
                if !alerts.value.is_ahead_of(&observation) {
                    moves = bookmark.move_to(&judgement.progress, now)?;
                }
                notifier.deliver(store, &mut alerts).await
            };
            errors = record.await.unwrap_or_else(|error| {
                vec![error.context(format_args!("cannot record the check of {}", subject.name))]
            });
        }
        let (subject, owner) = (subject.clone(), owner.map(str::to_owned));
        Ok(Checked {
            report: SubjectReport { subject, owner, results: judgement.results, event, newest },
            errors,
            moves,
        })
    }
}

impl fmt::Debug for Checker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker").field("is_dry_run", &self.is_dry_run).finish_non_exhaustive()
    }
}
