//! Counting expressions hour by hour.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use stats_core::{Error, Result};

use super::cache::{Cache, CacheMiss};
use super::program::Program;
use crate::counts::{Counters, FeatureId};
use crate::segment::ReadPages;
use crate::storage::{self, Generation, HourBucket, Manifest, ReadSet, SegmentRef, StreamSnapshot};
use crate::{Counts, Stream, cpu, formats};

/// How many bytes of pages one read asks for, unless a single segment needs more.
const READ_BYTES: usize = 4 << 20;
/// How many bytes of pages a query holds at once, unless a single segment needs more.
const QUERY_BYTES: usize = 128 << 20;
/// Small hours are read together, up to this much.
const GROUP_BYTES: usize = 1 << 20;
/// Counting this many bits takes well under a millisecond, and is not worth handing to another thread.
const BRIEF_BITS: usize = 32 << 20;
const MAX_GROUPS_AT_ONCE: usize = 8;

/// One experiment and hour, with one count per program.
pub(super) struct BucketCounts {
    pub experiment: String,
    pub hour: i64,
    pub total: Counts,
    pub covered: Vec<Option<Counts>>,
}

/// The counts of some hours.
#[derive(Default)]
struct ScanOutput {
    counted: Vec<BucketCounts>,
    /// Those counts that the cache should learn.
    misses: Vec<CacheMiss>,
}

impl ScanOutput {
    fn append(&mut self, other: Self) {
        self.counted.extend(other.counted);
        self.misses.extend(other.misses);
    }
}

/// A segment whose bitmaps have to be read.
struct SegmentTask {
    /// The position of its bucket among those being counted.
    bucket: usize,
    segment: SegmentRef,
    /// The positions of the programs to run over it.
    programs: Arc<[usize]>,
}

/// The result of one program over one segment, with their positions as in [`SegmentTask`].
struct SegmentCount {
    bucket: usize,
    program: usize,
    covered: Counts,
}

pub(super) struct QueryScan<'a> {
    stream: &'a Stream,
    generation: Generation,
    programs: Arc<[Program]>,
    /// Empty for all.
    experiments: &'a [String],
    cache: Cache,
    cache_from_records: u64,
}

impl<'a> QueryScan<'a> {
    /// Counts `programs` in the hours of `snapshot`, and returns them by experiment, then by hour.
    pub(super) async fn run(
        stream: &'a Stream,
        snapshot: StreamSnapshot,
        programs: Vec<Program>,
        experiments: &'a [String],
        cache_from_records: Option<u64>,
    ) -> Result<Vec<BucketCounts>> {
        let store = &*stream.store;
        let generation = snapshot.root.generation;
        let cache_from_records = cache_from_records.unwrap_or(u64::MAX);
        let mut scan = Self {
            stream,
            generation,
            programs: programs.into(),
            experiments,
            cache: Cache::default(),
            cache_from_records,
        };

        let features = combined_features(scan.programs.iter()).len();
        let mut cacheable = Vec::new();
        let mut largest_read = READ_BYTES;
        let mut hours = Vec::new();
        for (hour, manifest) in snapshot.hours {
            let mut bytes = 0;
            for (_, bucket) in scan.buckets(&manifest) {
                cacheable.extend((features > 0 && scan.is_cacheable(bucket)).then_some(hour));
                let reads = || bucket.segments.iter().map(|segment| read_size(segment, features));
                largest_read = reads().fold(largest_read, usize::max);
                bytes += reads().sum::<usize>() + bucket.counters.len() * 16 * snapshot.names.len().max(64);
            }
            hours.push(((hour, manifest), bytes));
        }
        if let (Some(first), Some(last)) = (cacheable.first(), cacheable.last()) {
            scan.cache = Cache::read(store, generation, &scan.programs, *first..=*last).await;
        }

        let hours: Vec<_> = stream::iter(cpu::batches(hours, GROUP_BYTES, |(_, bytes)| *bytes))
            .map(|group| scan.count_group(group.into_iter().map(|(hour, _)| hour).collect()))
            .buffered((QUERY_BYTES / largest_read).clamp(1, MAX_GROUPS_AT_ONCE))
            .try_collect()
            .await?;
        let mut output = ScanOutput::default();
        hours.into_iter().for_each(|group| output.append(group));
        let ScanOutput { mut counted, misses } = output;
        scan.cache.write(store, generation, misses).await;
        counted.sort_by(|a, b| a.experiment.cmp(&b.experiment));
        Ok(counted)
    }

    fn buckets<'m>(&self, manifest: &'m Manifest) -> Vec<(&'m String, &'m HourBucket)> {
        manifest.iter().filter(|(name, _)| self.experiments.is_empty() || self.experiments.contains(name)).collect()
    }

    fn is_cacheable(&self, bucket: &HourBucket) -> bool {
        bucket.records.all() >= self.cache_from_records
    }

    /// Counts a group of hours in one go. If a commit has retired something that they need, it counts them one by one.
    async fn count_group(&self, hours: Vec<(i64, Manifest)>) -> Result<ScanOutput> {
        if hours.len() > 1
            && let Some(output) = self.try_count_hours(&hours).await?
        {
            return Ok(output);
        }
        let mut output = ScanOutput::default();
        for (hour, manifest) in hours {
            output.append(self.count_hour(hour, manifest).await?);
        }
        Ok(output)
    }

    /// Counts one hour. Whenever part of it has been retired, it starts again from the newest manifest.
    async fn count_hour(&self, hour: i64, mut manifest: Manifest) -> Result<ScanOutput> {
        loop {
            if let Some(output) = self.try_count_hours(&[(hour, manifest.clone())]).await? {
                return Ok(output);
            }
            let mut newest =
                self.stream.snapshot(ReadSet { hours: &|other, _| other == hour, ..ReadSet::NONE }).await?;
            if newest.root.generation != self.generation {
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
    async fn try_count_hours(&self, hours: &[(i64, Manifest)]) -> Result<Option<ScanOutput>> {
        let mut buckets = Vec::new();
        for (hour, manifest) in hours {
            buckets.extend(self.buckets(manifest).into_iter().map(|(experiment, bucket)| (experiment, bucket, *hour)));
        }
        let mut counters = Vec::new();
        if !self.programs.iter().all(Program::is_combination) {
            let groups: Vec<&[_]> = buckets.iter().map(|(_, bucket, _)| &bucket.counters[..]).collect();
            let Some(read) = storage::read_counters(&*self.stream.store, self.generation, &groups).await? else {
                return Ok(None);
            };
            let fits = |(read, (_, bucket, _)): (&Counters, &(_, &HourBucket, _))| {
                read.0.iter().all(|(_, present)| present.is_within(&bucket.records))
            };
            if !read.iter().zip(&buckets).all(fits) {
                return Err(formats::counters::ENVELOPE.damaged("a feature is counted in more records than there are"));
            }
            counters = read;
        }

        let mut counted = Vec::new();
        let mut uncounted = Vec::new();
        for (index, (experiment, bucket, hour)) in buckets.iter().copied().enumerate() {
            let known = |program: &Program| match program.is_combination() {
                false => Some(program.count_from_counters(&counters[index], bucket.records)),
                true if bucket.is_complete() && self.is_cacheable(bucket) => self.cache.get(program, hour, bucket),
                true => None,
            };
            let covered: Vec<_> = self.programs.iter().map(known).collect();
            let missing: Arc<[usize]> = (0..covered.len()).filter(|program| covered[*program].is_none()).collect();
            if bucket.is_complete() && !missing.is_empty() {
                uncounted.push((index, missing));
            }
            counted.push(BucketCounts { experiment: experiment.clone(), hour, total: bucket.records, covered });
        }

        let mut tasks = Vec::new();
        for (bucket, programs) in &uncounted {
            tasks.extend(buckets[*bucket].1.segments.iter().map(|segment| SegmentTask {
                bucket: *bucket,
                segment: *segment,
                programs: programs.clone(),
            }));
        }
        let Some(counts) = self.count_segments(tasks).await? else { return Ok(None) };
        for SegmentCount { bucket, program, covered } in counts {
            *counted[bucket].covered[program].get_or_insert_default() += covered;
        }

        let mut misses = Vec::new();
        for (index, programs) in uncounted.iter().filter(|(index, _)| self.is_cacheable(buckets[*index].1)) {
            for program in programs.iter().copied() {
                let entry =
                    |covered| CacheMiss::new(&self.programs[program], buckets[*index].2, buckets[*index].1, covered);
                misses.extend(counted[*index].covered[program].map(entry));
            }
        }
        Ok(Some(ScanOutput { counted, misses }))
    }

    /// `None` if a segment is gone.
    async fn count_segments(&self, tasks: Vec<SegmentTask>) -> Result<Option<Vec<SegmentCount>>> {
        let features =
            combined_features(tasks.iter().flat_map(|task| task.programs.iter()).map(|index| &self.programs[*index]));
        let mut counts = Vec::new();
        for tasks in cpu::batches(tasks, READ_BYTES, |task| read_size(&task.segment, features.len())) {
            let segments: Vec<_> = tasks.iter().map(|task| task.segment).collect();
            let work = segments.iter().map(SegmentRef::len).sum::<usize>() * features.len().max(self.programs.len());
            let store = self.stream.store.clone();
            let generation = self.generation;
            let features = features.clone();
            let programs = self.programs.clone();
            let count = move |pages: Vec<ReadPages>| {
                let mut stack = Vec::new();
                let mut counts = Vec::new();
                for (task, pages) in tasks.into_iter().zip(pages) {
                    for &program in task.programs.iter() {
                        let covered = programs[program].count_in_segment(&pages, task.segment.records, &mut stack);
                        counts.push(SegmentCount { bucket: task.bucket, program, covered });
                    }
                }
                counts
            };
            // It is spawned, so that several hours can use several cores.
            let counting = tokio::spawn(async move {
                let Some(pages) = storage::read_pages(&*store, generation, &segments, Some(&features)).await? else {
                    return Ok::<_, Error>(None);
                };
                Ok(Some(if work < BRIEF_BITS { count(pages) } else { cpu::run(|| count(pages)).await }))
            });
            let Some(counted) = cpu::join(counting).await? else { return Ok(None) };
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
fn read_size(segment: &SegmentRef, features: usize) -> usize {
    segment.bytes.min(segment.bytes / segment.pages.parts as usize * 2 * features)
}
