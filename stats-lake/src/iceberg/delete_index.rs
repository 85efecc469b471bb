//! Which delete files apply to which data file.
//!
//! Iceberg has three kinds. A *deletion vector* is a bitmap of positions in one data file. A *position delete file*
//! lists paths and positions in one partition. An *equality delete file* lists values, and deletes the older rows that
//! have them. Sequence numbers say which files are older.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use stats_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::manifest::{CONTENT_EQUALITY_DELETES, ManifestEntry};
use super::partition::Spec;

/// The field ids of a position delete file's columns.
pub(super) const FILE_PATH_ID: i32 = 2_147_483_546;
pub(super) const POSITION_ID: i32 = 2_147_483_545;

#[derive(Clone, Debug)]
pub(super) struct DeleteFile {
    pub(super) path: String,
    pub(super) sequence_number: i64,
    pub(super) rows: Option<u64>,
    /// For a deletion vector, its place in a Puffin file.
    pub(super) vector: Option<Range<u64>>,
    /// Whether it is a deletion vector or in Parquet.
    pub(super) is_readable: bool,
    /// The bounds of the data file paths in it, where known.
    paths: Option<(Vec<u8>, Vec<u8>)>,
    fingerprint: u64,
}

/// The delete files of one partition that identify rows in the same way. They are loaded together.
#[derive(Clone, Debug)]
pub(super) struct DeleteGroup {
    /// Tells it from the other groups of its index.
    pub(super) number: usize,
    /// The columns that equality deletes match on; empty for position deletes.
    pub(super) equality_ids: Vec<i32>,
    pub(super) files: Vec<DeleteFile>,
}

/// The delete files that have been read from a listing, arranged so that a data file can find those that apply to it.
#[derive(Debug, Default)]
pub struct DeleteIndex {
    /// Deletion vectors, and position delete files that name one data file, by that file's recorded path.
    by_path: HashMap<Vec<u8>, Vec<Arc<DeleteFile>>>,
    /// By partition key. The empty key has the equality deletes that apply to every partition.
    by_partition: HashMap<Vec<u8>, Vec<Arc<DeleteGroup>>>,
    groups: usize,
}

/// The deletes that apply to one data file.
#[derive(Debug, Default)]
pub(super) struct ApplicableDeletes {
    /// The delete files that name only this data file.
    pub(super) own: Vec<Arc<DeleteFile>>,
    /// The groups that it shares with other data files.
    pub(super) groups: Vec<Arc<DeleteGroup>>,
    /// Changes whenever the set of applicable delete files does.
    pub(super) fingerprint: u64,
    pub(super) has_unreadable: bool,
}

impl ApplicableDeletes {
    /// The number of deleted rows, which the manifests give only for a deletion vector. Other delete files may repeat
    /// each other, or name rows that do not exist.
    pub(super) fn stated_count(&self) -> Option<u64> {
        match (&self.own[..], &self.groups[..]) {
            ([only], []) if only.vector.is_some() => only.rows,
            _ => None,
        }
    }

    fn note(&mut self, file: &DeleteFile) {
        self.fingerprint = self.fingerprint.wrapping_add(file.fingerprint);
        self.has_unreadable |= !file.is_readable;
    }
}

impl DeleteIndex {
    /// Adds a delete file whose entry has the metrics of [`FILE_PATH_ID`] in its first slot.
    pub(super) fn add(&mut self, entry: &ManifestEntry, spec: &Spec) -> Result<()> {
        let path = entry.path();
        let is_equality = entry.content == CONTENT_EQUALITY_DELETES;
        let incomplete =
            |what| Error::invalid(format!("the manifest entry of the delete file {} has no {what}", entry.path()));
        let vector = entry.has_format("puffin").then(|| {
            let [offset, size] = [entry.content_offset, entry.content_size].map(|n| u64::try_from(n?).ok());
            let place = offset.zip(size).filter(|_| entry.referenced_data_file.is_some());
            place.map(|(offset, size)| offset..offset + size).ok_or_else(|| incomplete("offset, size or data file"))
        });
        let bounds = entry.metrics.columns[0].lower.zip(entry.metrics.columns[0].upper).filter(|_| !is_equality);
        let file = DeleteFile {
            fingerprint: xxh3_64_with_seed(
                entry.path,
                (entry.sequence_number ^ entry.content_offset.unwrap_or(0) << 32) as u64,
            ),
            path,
            sequence_number: entry.sequence_number,
            rows: entry.rows,
            is_readable: vector.is_some() || entry.has_format("parquet"),
            vector: vector.transpose()?,
            paths: bounds.map(|(lower, upper)| (lower.to_vec(), upper.to_vec())),
        };
        let only_path = bounds.filter(|(lower, upper)| lower == upper).map(|(lower, _)| lower);
        if let Some(target) = entry.referenced_data_file.or(only_path).filter(|_| !is_equality) {
            self.by_path.entry(target.to_vec()).or_default().push(Arc::new(DeleteFile { paths: None, ..file }));
            return Ok(());
        } else if is_equality && entry.equality_ids.is_empty() {
            return Err(incomplete("equality columns"));
        }
        let mut equality_ids = if is_equality { entry.equality_ids.clone() } else { Vec::new() };
        equality_ids.sort_unstable();
        let is_global = is_equality && spec.is_unpartitioned();
        let groups =
            self.by_partition.entry(if is_global { Vec::new() } else { spec.partition_key(entry) }).or_default();
        match groups.iter_mut().find(|group| group.equality_ids == equality_ids) {
            Some(group) => Arc::make_mut(group).files.push(file),
            None => {
                groups.push(Arc::new(DeleteGroup { number: self.groups, equality_ids, files: vec![file] }));
                self.groups += 1;
            }
        }
        Ok(())
    }

    pub(super) fn applicable(&self, entry: &ManifestEntry, spec: &Spec) -> Option<ApplicableDeletes> {
        if self.by_path.is_empty() && self.by_partition.is_empty() {
            return None;
        }
        let mut deletes = ApplicableDeletes::default();
        let own = self.by_path.get(entry.path).into_iter().flatten();
        let mut own: Vec<_> = own.filter(|file| file.sequence_number >= entry.sequence_number).cloned().collect();
        // A deletion vector holds all earlier position deletes of its file.
        let has_vector = own.iter().any(|file| file.vector.is_some());
        own.retain(|file| file.vector.is_some() == has_vector);
        own.iter().for_each(|file| deletes.note(file));
        deletes.own = own;

        let partitions = [spec.partition_key(entry), Vec::new()].map(|key| self.by_partition.get(&key));
        for group in partitions.into_iter().flatten().flatten() {
            let applies = |file: &&DeleteFile| match group.equality_ids[..] {
                [] => {
                    let in_bounds =
                        file.paths.as_ref().is_none_or(|(low, high)| (&low[..]..=&high[..]).contains(&entry.path));
                    !has_vector && file.sequence_number >= entry.sequence_number && in_bounds
                }
                _ => file.sequence_number > entry.sequence_number,
            };
            if group.files.iter().filter(applies).inspect(|file| deletes.note(file)).count() > 0 {
                deletes.groups.push(group.clone());
            }
        }
        (!deletes.own.is_empty() || !deletes.groups.is_empty()).then_some(deletes)
    }
}
