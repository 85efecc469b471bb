//! Counting expressions hour by hour.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use stats_core::{Error, Result};

use super::cache::{Cache, Fresh};
use super::program::Program;
use crate::counts::{Counters, FeatureId};
use crate::segment::ReadPages;
use crate::storage::{self, Cell, Life, Manifest, Parts, Snapshot, StoredSegment};
use crate::{Counts, Stream, cpu};

/// The pages that one read asks for, unless a single segment needs more.
const READ_BYTES: usize = 4 << 20;
/// The pages that a query holds at once, likewise.
const QUERY_BYTES: usize = 128 << 20;
/// Small hours are read together, up to this much.
const GROUP_BYTES: usize = 1 << 20;
/// Counting this many bits takes well under a millisecond, and is not worth handing to another thread.
const BRIEF_BITS: usize = 32 << 20;
const MAX_GROUPS_AT_ONCE: usize = 8;

/// One experiment and hour, with one count per program.
pub(super) struct Counted {
    pub experiment: String,
    pub hour: i64,
    pub total: Counts,
    pub covered: Vec<Option<Counts>>,
}

/// Counts, and those of them that the cache should learn.
type Tally = (Vec<Counted>, Vec<Fresh>);

pub(super) struct Scan<'a> {
    stream: &'a Stream,
    life: Life,
    programs: Arc<[Program]>,
    /// Empty for all.
    experiments: &'a [String],
    cache: Cache,
    cache_from_records: u64,
}

impl<'a> Scan<'a> {
    /// Counts `programs` in the hours of `snapshot`, and returns them by experiment, then by hour.
    pub(super) async fn run(
        stream: &'a Stream,
        snapshot: Snapshot,
        programs: Vec<Program>,
        experiments: &'a [String],
        cache_from_records: Option<u64>,
    ) -> Result<Vec<Counted>> {
        let (store, life) = (&*stream.store, snapshot.root.life);
        let cache_from_records = cache_from_records.unwrap_or(u64::MAX);
        let mut scan =
            Self { stream, life, programs: programs.into(), experiments, cache: Cache::default(), cache_from_records };

        let features = combined_features(scan.programs.iter()).len();
        let (mut cacheable, mut largest_read, mut hours) = (Vec::new(), READ_BYTES, Vec::new());
        for (hour, manifest) in snapshot.hours {
            let mut bytes = 0;
            for (_, cell) in scan.cells(&manifest) {
                cacheable.extend((features > 0 && scan.is_cacheable(cell)).then_some(hour));
                let reads = || cell.segments.iter().map(|segment| read_size(segment, features));
                largest_read = reads().fold(largest_read, usize::max);
                bytes += reads().sum::<usize>() + cell.counters.len() * 16 * snapshot.names.len().max(64);
            }
            hours.push(((hour, manifest), bytes));
        }
        if let (Some(first), Some(last)) = (cacheable.first(), cacheable.last()) {
            scan.cache = Cache::read(store, life, &scan.programs, *first, *last).await;
        }

        let hours: Vec<_> = stream::iter(cpu::batches(hours, GROUP_BYTES, |(_, bytes)| *bytes))
            .map(|group| scan.group(group.into_iter().map(|(hour, _)| hour).collect()))
            .buffered((QUERY_BYTES / largest_read).clamp(1, MAX_GROUPS_AT_ONCE))
            .try_collect()
            .await?;
        let (counted, fresh): (Vec<_>, Vec<_>) = hours.into_iter().unzip();
        scan.cache.write(store, life, fresh.into_iter().flatten().collect()).await;
        let mut counted: Vec<Counted> = counted.into_iter().flatten().collect();
        counted.sort_by(|a, b| a.experiment.cmp(&b.experiment));
        Ok(counted)
    }

    fn cells<'m>(&self, manifest: &'m Manifest) -> Vec<(&'m String, &'m Cell)> {
        manifest.iter().filter(|(name, _)| self.experiments.is_empty() || self.experiments.contains(name)).collect()
    }

    fn is_cacheable(&self, cell: &Cell) -> bool {
        cell.records.all() >= self.cache_from_records
    }

    /// Counts each hour under one manifest, moving on to the newest whenever a commit has retired part of it.
    async fn group(&self, hours: Vec<(i64, Manifest)>) -> Result<Tally> {
        if hours.len() > 1
            && let Some(tally) = self.try_hours(&hours).await?
        {
            return Ok(tally);
        }
        let mut tally = Tally::default();
        for (hour, manifest) in hours {
            let (counted, fresh) = self.hour(hour, manifest).await?;
            tally.0.extend(counted);
            tally.1.extend(fresh);
        }
        Ok(tally)
    }

    async fn hour(&self, hour: i64, mut manifest: Manifest) -> Result<Tally> {
        loop {
            if let Some(tally) = self.try_hours(&[(hour, manifest.clone())]).await? {
                return Ok(tally);
            }
            let mut newest = self.stream.snapshot(Parts { hours: &|other, _| other == hour, ..Parts::NONE }).await?;
            if newest.root.life != self.life {
                return Err(Error::conflict("the stream was deleted during the query"));
            }
            match newest.hours.remove(&hour) {
                Some(newer) if newer != manifest => manifest = newer,
                Some(_) if !newest.root.hours[&hour].may_have_expired(newest.now) => {
                    return Err(storage::lost(Some(hour)));
                }
                _ => return Ok(Default::default()),
            }
        }
    }

    /// `None` if something that a manifest names is gone.
    async fn try_hours(&self, hours: &[(i64, Manifest)]) -> Result<Option<Tally>> {
        let mut cells = Vec::new();
        for (hour, manifest) in hours {
            cells.extend(self.cells(manifest).into_iter().map(|(experiment, cell)| (experiment, cell, *hour)));
        }
        let mut counters = Vec::new();
        if !self.programs.iter().all(Program::is_combination) {
            let groups: Vec<&[_]> = cells.iter().map(|(_, cell, _)| &cell.counters[..]).collect();
            let Some(read) = storage::read_counters(&*self.stream.store, self.life, &groups).await? else {
                return Ok(None);
            };
            let fits = |(read, (_, cell, _)): (&Counters, &(_, &Cell, _))| {
                read.0.iter().all(|(_, present)| present.is_within(&cell.records))
            };
            if !read.iter().zip(&cells).all(fits) {
                return Err(crate::format::damaged("a feature is counted in more records than there are"));
            }
            counters = read;
        }

        let (mut counted, mut uncounted) = (Vec::new(), Vec::new());
        for (index, (experiment, cell, hour)) in cells.iter().copied().enumerate() {
            let known = |program: &Program| match program.is_combination() {
                false => Some(program.count_from_counters(&counters[index], cell.records)),
                true if cell.is_complete() && self.is_cacheable(cell) => self.cache.get(program, hour, cell),
                true => None,
            };
            let covered: Vec<_> = self.programs.iter().map(known).collect();
            let missing: Arc<[usize]> = (0..covered.len()).filter(|program| covered[*program].is_none()).collect();
            if cell.is_complete() && !missing.is_empty() {
                uncounted.push((index, missing));
            }
            counted.push(Counted { experiment: experiment.clone(), hour, total: cell.records, covered });
        }

        let mut jobs = Vec::new();
        for (cell, programs) in &uncounted {
            jobs.extend(cells[*cell].1.segments.iter().map(|segment| (*cell, *segment, programs.clone())));
        }
        let Some(counts) = self.count_segments(jobs).await? else { return Ok(None) };
        for (cell, program, covered) in counts {
            *counted[cell].covered[program].get_or_insert_default() += covered;
        }

        let mut fresh = Vec::new();
        for (index, programs) in uncounted.iter().filter(|(index, _)| self.is_cacheable(cells[*index].1)) {
            for program in programs.iter().copied() {
                let entry = |covered| Fresh::new(&self.programs[program], cells[*index].2, cells[*index].1, covered);
                fresh.extend(counted[*index].covered[program].map(entry));
            }
        }
        Ok(Some((counted, fresh)))
    }

    /// Takes cells' segments with the programs to run on each, and returns a count per segment and program.
    async fn count_segments(
        &self,
        jobs: Vec<(usize, StoredSegment, Arc<[usize]>)>,
    ) -> Result<Option<Vec<(usize, usize, Counts)>>> {
        let features = combined_features(jobs.iter().flat_map(|job| job.2.iter()).map(|index| &self.programs[*index]));
        let mut counts = Vec::new();
        for jobs in cpu::batches(jobs, READ_BYTES, |job| read_size(&job.1, features.len())) {
            let segments: Vec<_> = jobs.iter().map(|job| job.1).collect();
            let work = segments.iter().map(StoredSegment::len).sum::<usize>() * features.len().max(self.programs.len());
            let (store, life, features) = (self.stream.store.clone(), self.life, features.clone());
            let programs = self.programs.clone();
            let count = move |pages: Vec<ReadPages>| {
                let (mut stack, mut counts) = (Vec::new(), Vec::new());
                for ((cell, segment, wanted), pages) in jobs.into_iter().zip(pages) {
                    let mut covered =
                        |index: usize| programs[index].count_in_segment(&pages, segment.records, &mut stack);
                    counts.extend(wanted.iter().map(|index| (cell, *index, covered(*index))));
                }
                counts
            };
            // As a task, so that several hours use several cores.
            let task = tokio::spawn(async move {
                let Some(pages) = storage::read_pages(&*store, life, &segments, Some(&features)).await? else {
                    return Ok::<_, Error>(None);
                };
                Ok(Some(if work < BRIEF_BITS { count(pages) } else { cpu::run(|| count(pages)).await }))
            });
            let Some(counted) = cpu::join(task).await? else { return Ok(None) };
            counts.extend(counted);
        }
        Ok(Some(counts))
    }
}

fn combined_features<'a>(programs: impl Iterator<Item = &'a Program>) -> Vec<FeatureId> {
    let combinations = programs.filter(|program| program.is_combination());
    let features: std::collections::BTreeSet<_> = combinations.flat_map(|program| &program.features).collect();
    features.into_iter().copied().collect()
}

/// About how many bytes the pages of so many features have.
fn read_size(segment: &StoredSegment, features: usize) -> usize {
    segment.bytes.min(segment.bytes / segment.pages.parts as usize * 2 * features)
}
