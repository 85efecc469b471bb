//! Reads a few tables' statistics together, and judges each.

use std::sync::Arc;

use futures::future::join_all;
use stats_core::{Period, ProfileStamps, Query, Reader, Result, TableStats, cpu};

use super::setup::{Judged, Remembered, RunSetup};
use super::subjects::unknown;
use crate::bookmark::Bookmark;
use crate::formats::StateKind;
use crate::judge::{CheckProgress, Circumstances, Judgement, TableCase};
use crate::policy::Rule;
use crate::profiles::{Figures, RememberedFigures};
use crate::streams::StreamFeatures;
use crate::subject::{Subject, SubjectKind};
use crate::subject_settings::Applied;
use crate::table_profiles::Profiles;

const RECENT_PERIODS: usize = 30;

/// A table with all that it is judged by, which can be sent to another thread.
struct ReadTable {
    stats: TableStats,
    bookmark: Bookmark<CheckProgress>,
    applied: Arc<Applied<Rule>>,
    circumstances: Arc<Circumstances>,
    streams: Arc<StreamFeatures>,
    problems_only: bool,
}

impl RunSetup<'_> {
    /// The outer error is one of the checks' own records, and the inner one of the statistics.
    pub(super) async fn judge_tables(&self, tables: &[Subject]) -> Vec<Result<(Remembered<Rule>, Result<Judged>)>> {
        let recalled = self.recall::<Rule>(tables).await;
        let needs_ranges = |(known, _): &(Remembered<Rule>, _)| known.applied.settings.needs_ranges();
        let ranges: Vec<_> = recalled.iter().map(|recalled| recalled.as_ref().is_ok_and(needs_ranges)).collect();
        let names: Vec<_> = tables.iter().map(|table| &*table.name).collect();
        let reader = Reader::new(&**self.store);
        let (stats, stamps) = futures::join!(read_tables(reader, &names, &ranges), reader.profile_stamps(&names));

        let mut all = Vec::new();
        let mut unprofiled = Vec::new();
        for ((recalled, stats), stamps) in recalled.into_iter().zip(stats).zip(stamps) {
            let (known, bookmark) = match recalled {
                Ok(recalled) => recalled,
                Err(error) => {
                    all.push(Err(error));
                    continue;
                }
            };
            let stats = match stats {
                Ok(Some(stats)) => self.without_predecessor(stats, &bookmark.value).await.map(Some),
                other => other,
            };
            let judged = match (stats, stamps) {
                (Ok(Some(stats)), Ok(stamps)) if stamps.is_empty() => {
                    unprofiled.push((all.len(), self.with_stats(&known, bookmark, stats)));
                    // Its judgement takes this place below.
                    Ok(Judged::default())
                }
                (Ok(Some(stats)), Ok(stamps)) => {
                    self.judge_profiled(&known.subject, self.with_stats(&known, bookmark, stats), stamps).await
                }
                (Err(error), _) | (_, Err(error)) => Err(error),
                // A table whose source has never been read has nothing but that to judge.
                (Ok(None), _) if self.collection_of(&known.subject).is_some() => Ok(Judged::default()),
                (Ok(None), _) => {
                    all.push(Err(unknown(SubjectKind::Table, &known.subject.name, &[])));
                    continue;
                }
            };
            all.push(Ok((known, judged)));
        }
        // Judging takes about as long as reading, so the next tables are read meanwhile. The tables come back to be
        // freed by the thread that allocated them, since two threads would wait for each other's heap.
        let judge = |(position, table): (usize, ReadTable)| (position, table.judge(&mut Figures::default()), table);
        let judged: Vec<_> = cpu::run(move || unprofiled.into_iter().map(judge).collect()).await;
        for (position, (judgement, progress), table) in judged {
            if let Ok((_, place)) = &mut all[position] {
                *place = Ok(table.into_judged(judgement, &progress));
            }
        }
        all
    }

    fn with_stats(&self, known: &Remembered<Rule>, bookmark: Bookmark<CheckProgress>, stats: TableStats) -> ReadTable {
        ReadTable {
            stats,
            bookmark,
            applied: known.applied.clone(),
            circumstances: known.circumstances.clone(),
            streams: self.streams.clone(),
            problems_only: self.problems_only,
        }
    }

    async fn judge_profiled(&self, subject: &Subject, table: ReadTable, stamps: ProfileStamps) -> Result<Judged> {
        let store = &**self.store;
        let now = table.circumstances.now;
        let key = StateKind::Figures.key(subject);
        let last = Bookmark::<RememberedFigures>::read_many(store, vec![key]).await.remove(0)?;
        let mut profiles = Profiles::with(store, &subject.name, Figures::new(stamps, last.value.clone()));
        let _turn = self.measuring.lock().await;
        let (judgement, progress) = profiles.settle(|figures| table.judge(figures)).await?;
        let mut judged = table.into_judged(judgement, &progress);
        judged.bookmarks.add(last.move_to(&profiles.figures.remember(), now));
        Ok(judged)
    }
}

impl ReadTable {
    fn judge(&self, figures: &mut Figures) -> (Judgement, CheckProgress) {
        let case = TableCase {
            stats: &self.stats,
            settings: &self.applied.settings,
            last: &self.bookmark.value,
            circumstances: &self.circumstances,
            dependents: &|column| self.streams.naming(column),
        };
        case.judge(figures)
    }

    fn into_judged(self, judgement: Judgement, progress: &CheckProgress) -> Judged {
        let mut judged =
            Judged { bookmarks: self.bookmark.move_to(progress, self.circumstances.now), ..Judged::default() };
        judged.location = self.stats.record.as_ref().and_then(|record| record.location()).map(str::to_owned);
        if !self.problems_only {
            let TableStats { columns, mut periods, .. } = self.stats;
            periods.truncate(periods.partition_point(|period| Some(period.start) <= judgement.newest));
            let recent = &periods[periods.len().saturating_sub(RECENT_PERIODS)..];
            judged.recent = recent.iter().map(Period::without_columns).collect();
            judged.newest = periods.pop().map(|period| (columns, period));
        }
        judged.add(judgement, &self.circumstances.memory, self.problems_only);
        judged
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
