//! From parsed records to published segments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use futures::{StreamExt, stream};
use stats_core::{Error, Result};

use super::dictionary::{Dictionary, too_many_features};
use super::piece::ParsedPiece;
use super::staged::{StagedRecords, is_refusal};
use crate::counts::FeatureId;
use crate::limits::MAX_FEATURES;
use crate::segment::{self, Owners, RecordRows, Segment};
use crate::storage::{FREE_NAME, FileId, ReadSet, Staging, StreamSnapshot};
use crate::{Stream, bits, cpu};

/// Small buckets are coded and written together, up to this much.
const JOB_BYTES: usize = 8 << 20;
/// What a bucket costs beside its rows.
const BUCKET_BYTES: usize = 256;

/// Collects records and publishes them all at once, or not at all.
#[derive(Clone)]
pub(super) struct SegmentWriter {
    stream: Stream,
    dictionary: Arc<Dictionary>,
    buffer_bytes: usize,
    /// The file that added records come from.
    pub owner: FileId,
    /// Each `RecordRows` becomes a segment.
    buffer: BTreeMap<(i64, String), Vec<RecordRows>>,
    buffered_bytes: usize,
    /// The bits of the dictionary that the buffered records have named.
    named: Vec<u64>,
    staged: StagedRecords,
}

impl SegmentWriter {
    pub(super) fn new(stream: &Stream, dictionary: Arc<Dictionary>, buffer_bytes: usize) -> Self {
        Self {
            stream: stream.clone(),
            dictionary,
            buffer_bytes,
            buffer: BTreeMap::new(),
            buffered_bytes: 0,
            named: Vec::new(),
            owner: FileId::NOBODY,
            staged: StagedRecords::default(),
        }
    }

    /// The hours that have unpublished records.
    pub(super) fn hours(&self) -> BTreeSet<i64> {
        self.buffer.keys().map(|(hour, _)| *hour).chain(self.staged.hours.keys().copied()).collect()
    }

    pub(super) async fn add(&mut self, parsed: ParsedPiece) -> Result<()> {
        bits::unite(&mut self.named, &parsed.named);
        for (hour, experiment, mut rows) in parsed.buckets {
            rows.owners = Owners::one(self.owner);
            self.buffer((hour, experiment), rows);
        }
        if self.buffered_bytes >= self.buffer_bytes { self.flush().await } else { Ok(()) }
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        self.buffered_bytes
    }

    /// Takes over the records of another writer, and its dictionary.
    pub(super) async fn absorb(&mut self, other: Self) -> Result<()> {
        self.staged.unite(other.staged);
        if !Arc::ptr_eq(&self.dictionary, &other.dictionary) {
            self.flush().await?;
            self.dictionary = other.dictionary;
        }
        bits::unite(&mut self.named, &other.named);
        for (bucket, segments) in other.buffer {
            segments.into_iter().for_each(|rows| self.buffer(bucket.clone(), rows));
        }
        if self.buffered_bytes >= self.buffer_bytes { self.flush().await } else { Ok(()) }
    }

    fn buffer(&mut self, bucket: (i64, String), rows: RecordRows) {
        let segments = self.buffer.entry(bucket).or_default();
        match segments.last_mut() {
            Some(last) if last.len() + rows.len() <= segment::capacity(last.width().max(rows.width())) => {
                self.buffered_bytes -= last.footprint();
                last.append(rows);
                self.buffered_bytes += last.footprint();
            }
            _ => {
                self.buffered_bytes += rows.footprint() + BUCKET_BYTES;
                segments.push(rows);
            }
        }
    }

    /// Gives every named feature an id in the stream, and returns the ids by bit.
    pub(super) async fn register(&mut self) -> Result<(Staging, Arc<[FeatureId]>)> {
        let features = self.dictionary.features();
        let mut ids = vec![FeatureId::MAX; features.len()];
        let assign = |stream: &mut StreamSnapshot| {
            let known: HashMap<&String, usize> = stream.names.iter().zip(0..).collect();
            let mut unused = (0..MAX_FEATURES).filter(|id| stream.names.get(*id).is_none_or(|name| name == FREE_NAME));
            for bit in bits::ones(&self.named) {
                let id = known.get(&features[bit]).copied().or_else(|| unused.next());
                ids[bit] = id.ok_or_else(|| Error::invalid(too_many_features()))? as FeatureId;
            }
            for bit in bits::ones(&self.named) {
                let id = ids[bit] as usize;
                stream.names.resize(stream.names.len().max(id + 1), String::new());
                stream.names[id].clone_from(&features[bit]);
            }
            Ok(())
        };
        let stream = self.stream.commit(ReadSet::NAMES, assign).await?;
        if self.staged.stagings.is_empty() {
            self.staged.stagings.push(Staging::new(&stream.root, stream.now));
        }
        let staging = self.staged.stagings[0];
        staging.check(&stream.root)?;
        bits::ones(&self.named).for_each(|bit| bits::insert(&mut self.staged.named, ids[bit] as usize));
        Ok((staging, ids.into()))
    }

    /// Writes the buffered records as segments, which stay invisible.
    pub(super) async fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() && self.named.is_empty() {
            return Ok(());
        }
        let (staging, ids) = self.register().await?;
        self.named.clear();
        tracing::debug!(
            stream = self.stream.name(),
            bytes = self.buffered_bytes,
            "writing buffered records as segments"
        );
        self.buffered_bytes = 0;
        let buckets = std::mem::take(&mut self.buffer).into_iter();
        let buckets =
            buckets.flat_map(|(bucket, segments)| segments.into_iter().map(move |rows| (bucket.clone(), rows)));
        let jobs = cpu::batches(buckets, JOB_BYTES, |(_, rows)| rows.footprint() + 16 * BUCKET_BYTES);
        let stream = &self.stream;
        let write = |job: Vec<((i64, String), RecordRows)>| {
            let ids = ids.clone();
            let encode = move |((hour, experiment), rows)| (hour, experiment, Segment::encode(rows, |bit| ids[bit]));
            async move {
                StagedRecords::write(stream, staging, cpu::run(|| job.into_iter().map(encode).collect()).await).await
            }
        };
        let mut written = stream::iter(jobs).map(write).buffer_unordered(cpu::workers() + 1);
        let mut outcome = Ok(());
        while let Some(staged) = written.next().await {
            match staged {
                Ok(staged) => self.staged.unite(staged),
                Err(error) if error.is_transient() => return Err(error),
                // The other jobs go on to their end, so that all that they have written can be discarded.
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Adds segments that were coded with the ids that [`register`](Self::register) gave.
    pub(super) async fn add_segments(&mut self, staging: Staging, segments: Vec<(i64, String, Segment)>) -> Result<()> {
        self.staged.unite(StagedRecords::write(&self.stream, staging, segments).await?);
        Ok(())
    }

    /// Hands over what has been flushed.
    pub(super) fn take_staged(&mut self) -> StagedRecords {
        std::mem::take(&mut self.staged)
    }

    /// Publishes everything that was added, in one commit.
    ///
    /// `advance` moves the source's position in that same commit. If it finds that another writer has moved the
    /// position, it returns a conflict, and the records are discarded.
    pub(super) async fn publish(
        &mut self,
        keep_millis: Option<i64>,
        mut advance: impl FnMut(&mut StreamSnapshot) -> Result<()> + Send,
    ) -> Result<()> {
        let published = async {
            self.flush().await?;
            let staged = &self.staged;
            tracing::debug!(stream = self.stream.name(), hours = staged.hours.len(), "publishing");
            let add_records = |stream: &mut StreamSnapshot| {
                staged.add_to(stream, keep_millis)?;
                advance(stream)
            };
            let hours = ReadSet { hours: &|hour, _| staged.hours.contains_key(&hour), ledgers: true, ..ReadSet::NONE };
            self.stream.commit(hours, add_records).await.map(drop)
        };
        let published = published.await;
        if !published.as_ref().is_err_and(is_refusal) {
            self.take_staged();
        }
        self.discard().await;
        published
    }

    /// Forgets everything that is unpublished.
    pub(super) async fn discard(&mut self) {
        let empty = Self::new(&self.stream, self.dictionary.clone(), self.buffer_bytes);
        std::mem::replace(self, empty).staged.discard(&self.stream).await;
    }
}
