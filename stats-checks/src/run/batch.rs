//! Checks a few subjects of one kind, whose records and statistics are read together.

use std::sync::Arc;

use futures::future::join_all;
use futures::lock::Mutex;
use kvstore_api::KVStore;
use stats_core::{Error, Period, Query, Reader, Result, TableStats};

use super::subjects::unknown;
use crate::alerts::Notifier;
use crate::bookmark::{Bookmark, BookmarkWrites};
use crate::formats::StateKind;
use crate::incident::{AlertState, Observation};
use crate::judge::{CheckProgress, Judgement, judge_experiment, judge_table};
use crate::policy::{CoverageRule, Policy, Rule, SubjectRule};
use crate::profiles::{Figures, RememberedFigures};
use crate::report::SubjectReport;
use crate::shared_record::SharedRecord;
use crate::streams::{StreamFeatures, read_experiments};
use crate::subject::{Subject, SubjectKind};
use crate::subject_settings::Applied;
use crate::table_profiles::Profiles;

const RECENT_PERIODS: usize = 30;

pub(super) struct BatchChecker<'a> {
    pub(super) store: &'a Arc<dyn KVStore>,
    pub(super) policy: &'a Policy,
    pub(super) streams: StreamFeatures,
    /// `None` in a dry run.
    pub(super) notifier: Option<Notifier<'a>>,
    /// Profiles are large, so they are read for one table at a time.
    pub(super) measuring: Mutex<()>,
}

/// What became of one subject.
pub(super) struct Checked {
    pub(super) report: SubjectReport,
    pub(super) errors: Vec<Error>,
    pub(super) note: Option<String>,
    /// They are written only after the incident, so that after a crash the same periods are judged again.
    pub(super) bookmarks: BookmarkWrites,
}

/// What the store remembers of a subject from earlier runs.
struct Remembered<'a, R> {
    subject: &'a Subject,
    applied: Applied<R>,
    bookmark: Bookmark<CheckProgress>,
    alerts: SharedRecord<AlertState>,
}

impl BatchChecker<'_> {
    pub(super) async fn check(&self, subjects: &[Subject]) -> Vec<Result<Checked>> {
        match subjects.first().map(|subject| subject.kind) {
            Some(SubjectKind::Table) => self.check_tables(subjects).await,
            _ => self.check_streams(subjects).await,
        }
    }

    /// This comes before the statistics are read, so that it is never ahead of them.
    async fn recall<'s, R: SubjectRule>(&self, subjects: &'s [Subject]) -> Vec<Result<Remembered<'s, R>>> {
        let store = &**self.store;
        let keys = |kind: StateKind| subjects.iter().map(|subject| kind.key(subject)).collect();
        let (bookmarks, alerts, settings) = futures::join!(
            Bookmark::read_many(store, StateKind::Progress, subjects),
            SharedRecord::read_many(store, keys(StateKind::Incidents)),
            SharedRecord::read_many(store, keys(StateKind::Settings)),
        );
        let mut known = Vec::new();
        for (((subject, bookmark), alerts), settings) in subjects.iter().zip(bookmarks).zip(alerts).zip(settings) {
            known.push(async move {
                let bookmark = bookmark?;
                let alerts = alerts?;
                let applied = self.policy.apply(store, &subject.name, settings?, self.notifier.is_some()).await?;
                Ok(Remembered { subject, applied, bookmark, alerts })
            });
        }
        join_all(known).await
    }

    async fn check_tables(&self, tables: &[Subject]) -> Vec<Result<Checked>> {
        let known = self.recall::<Rule>(tables).await;
        let now = self.store.now_millis();
        let needs_ranges = |known: &Result<Remembered<Rule>>| {
            known.as_ref().is_ok_and(|known| known.applied.settings.rules().iter().any(Rule::needs_ranges))
        };
        let ranges: Vec<_> = known.iter().map(needs_ranges).collect();
        let names: Vec<_> = tables.iter().map(|table| &*table.name).collect();
        let reader = Reader::new(&**self.store);
        let (stats, stamps) = futures::join!(read_tables(reader, &names, &ranges), reader.profile_stamps(&names));

        let mut checks = Vec::new();
        for ((known, stats), stamps) in known.into_iter().zip(stats).zip(stamps) {
            checks.push(async move {
                let stats = stats?;
                let known = known?;
                let stats = stats.ok_or_else(|| unknown(SubjectKind::Table, &known.subject.name, &[]))?;
                self.check_table(known, stats, stamps?, now).await
            });
        }
        join_all(checks).await
    }

    async fn check_table(
        &self,
        known: Remembered<'_, Rule>,
        stats: TableStats,
        profile_stamps: Vec<(i64, u64)>,
        now: i64,
    ) -> Result<Checked> {
        let judge = |figures: &mut Figures| {
            let dependents = |column: &str| self.streams.naming(column);
            judge_table(&stats, &known.applied.settings, &known.bookmark.value, &dependents, figures, now)
        };
        let (judgement, figure_writes) = self.with_figures(known.subject, profile_stamps, judge, now).await?;

        let TableStats { columns, mut periods, .. } = stats;
        periods.truncate(periods.partition_point(|period| Some(period.start) <= judgement.newest));
        let recent =
            periods[periods.len().saturating_sub(RECENT_PERIODS)..].iter().map(Period::without_columns).collect();
        let newest = periods.pop().map(|period| (columns, period));
        drop(periods);

        let checked = self.record(known, judgement, figure_writes, now).await;
        Ok(Checked { report: SubjectReport { newest, recent, ..checked.report }, ..checked })
    }

    /// Runs `judge` on the figures of a table's profiles, and prepares to keep them for the next run.
    async fn with_figures(
        &self,
        table: &Subject,
        stamps: Vec<(i64, u64)>,
        mut judge: impl FnMut(&mut Figures) -> Judgement,
        now: i64,
    ) -> Result<(Judgement, BookmarkWrites)> {
        if stamps.is_empty() {
            return Ok((judge(&mut Figures::default()), BookmarkWrites::default()));
        }
        let store = &**self.store;
        let last = Bookmark::<RememberedFigures>::read_many(store, StateKind::Figures, std::slice::from_ref(table));
        let last = last.await.remove(0)?;
        let mut profiles = Profiles::with(store, &table.name, Figures::new(stamps, last.value.clone()));
        let _turn = self.measuring.lock().await;
        let judgement = profiles.settle(judge).await?;
        Ok((judgement, last.move_to(&profiles.figures.remember(), now)))
    }

    async fn check_streams(&self, streams: &[Subject]) -> Vec<Result<Checked>> {
        let known = self.recall::<CoverageRule>(streams).await;
        let now = self.store.now_millis();
        join_all(known.into_iter().map(|known| async move { self.check_stream(known?, now).await })).await
    }

    async fn check_stream(&self, known: Remembered<'_, CoverageRule>, now: i64) -> Result<Checked> {
        let name = &known.subject.name;
        let settings = &known.applied.settings;
        let mut judgement = Judgement::default();
        let judge =
            |experiment| judge_experiment(name, &experiment, settings, &known.bookmark.value, now, &mut judgement);
        let read = read_experiments(self.store, name, settings.rules(), judge).await;
        read.map_err(|error| error.context(format_args!("cannot read the stream {name}")))?;
        judgement.conclude_stream(name, settings, now);
        Ok(self.record(known, judgement, BookmarkWrites::default(), now).await)
    }

    /// Takes the results into the subject's incident and sends what is due, unless this is a dry run.
    async fn record<R>(
        &self,
        known: Remembered<'_, R>,
        judgement: Judgement,
        more: BookmarkWrites,
        now: i64,
    ) -> Checked {
        let Remembered { subject, applied, bookmark, mut alerts } = known;
        let store = &**self.store;
        let owner = applied.settings.owner();
        let mut event = None;
        let mut errors = Vec::new();
        let mut bookmarks = BookmarkWrites::default();
        if let Some(notifier) = &self.notifier {
            let results = &judgement.results;
            let observation = Observation { subject, owner, results, knows_rules: applied.knows_rules, at: now };
            let record = async {
                let observe = |state: &mut AlertState| {
                    let event = state.observe(&observation);
                    notifier.announce(state);
                    event
                };
                event = alerts.update(store, observe).await?;
                if !alerts.value.is_ahead_of(&observation) {
                    bookmarks = bookmark.move_to(&judgement.progress, now);
                    bookmarks.add(more);
                }
                notifier.deliver(store, &mut alerts).await
            };
            let unrecorded = |error: Error| error.context(format_args!("cannot record the check of {}", subject.name));
            errors = record.await.unwrap_or_else(|error| vec![unrecorded(error)]);
        }
        tracing::debug!(subject = &*subject.name, results = judgement.results.len(), "checked");
        let note = applied.has_unlisted_rules.then(|| {
            format!("{} has stored rules that the configuration does not list; `rules: []` removes them.", subject.name)
        });
        let report = SubjectReport {
            subject: subject.clone(),
            owner: owner.map(str::to_owned),
            results: judgement.results,
            event,
            newest: None,
            recent: Vec::new(),
        };
        Checked { report, errors, note, bookmarks }
    }
}

/// Reads each table, with its ranges where `ranges` says so.
async fn read_tables(reader: Reader<'_>, names: &[&str], ranges: &[bool]) -> Vec<Result<Option<TableStats>>> {
    let mut rest = names;
    let reads = ranges.chunk_by(|a, b| a == b).map(|alike| {
        let names = rest.split_off(..alike.len()).unwrap_or_default();
        reader.read_many(names, Query { ranges: alike[0], ..Query::default() })
    });
    let reads: Vec<_> = reads.collect();
    join_all(reads).await.into_iter().flatten().collect()
}
