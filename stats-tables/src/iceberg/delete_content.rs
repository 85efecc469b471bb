//! Reads delete files, and finds the rows of a data file that they remove.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use kvstore_api::{Error, Result};
use roaring::RoaringTreemap;
use stats_core::{Notation, Scalar, Unit};

use super::IcebergTable;
use super::delete_index::{DeleteFile, Deletes, FILE_PATH_ID, Group, POSITION_ID};
use crate::field::{Field, Kind, push_key};
use crate::parquet::{MappedField, ParquetFile, Source};
use crate::storage::Object;
use crate::work::{for_each, lock, without_panic};

/// Loaded groups are let go once they hold this many deletes together.
const CACHED_DELETES: u64 = 4_000_000;
const LOAD_THREADS: usize = 8;
const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

/// What a group of delete files holds.
#[derive(Default)]
struct Content {
    /// By data file path: the deleted positions, with their sequence number.
    positions: HashMap<Vec<u8>, Vec<(i64, RoaringTreemap)>>,
    /// The highest sequence number at which each key was deleted.
    keys: HashMap<Box<[u8]>, i64>,
}

impl Content {
    fn add_positions(&mut self, runs: Vec<(Vec<u8>, RoaringTreemap)>, sequence_number: i64) {
        for (path, positions) in runs {
            self.positions.entry(path).or_default().push((sequence_number, positions));
        }
    }

    fn add_keys(&mut self, keys: Vec<Box<[u8]>>, sequence_number: i64) {
        for key in keys {
            let newest = self.keys.entry(key).or_insert(sequence_number);
            *newest = sequence_number.max(*newest);
        }
    }
}

type Loading = Arc<OnceLock<Result<Arc<Content>>>>;

pub(super) struct DeleteReader<'t> {
    table: &'t IcebergTable,
    /// Every field that the table has had: deletes may match on a column that was dropped since.
    fields: &'t HashMap<i32, Field>,
    mapping: &'t [MappedField],
    /// The groups by number, and how many deletes they hold.
    cache: Mutex<(HashMap<usize, Loading>, u64)>,
}

impl<'t> DeleteReader<'t> {
    pub(super) fn new(table: &'t IcebergTable, fields: &'t HashMap<i32, Field>, mapping: &'t [MappedField]) -> Self {
        Self { table, fields, mapping, cache: Mutex::default() }
    }

    /// The positions that position deletes and deletion vectors remove from the data file recorded as `path`.
    pub(super) fn positions(&self, deletes: &Deletes, path: &str, sequence_number: i64) -> Result<RoaringTreemap> {
        let own = Arc::new(self.load(deletes.own.iter().copied(), &[], path)?);
        let groups =
            deletes.groups.iter().filter(|group| group.equality_ids.is_empty()).map(|group| self.cached(group));
        let mut deleted = RoaringTreemap::new();
        for content in groups.chain([Ok(own)]) {
            let content = content?;
            let all = content.positions.get(path.as_bytes()).into_iter().flatten();
            all.filter(|(deleted_at, _)| *deleted_at >= sequence_number)
                .for_each(|(_, positions)| deleted |= positions);
        }
        Ok(deleted)
    }

    /// The equality deletes among `deletes`, ready to match rows.
    pub(super) fn matchers(&self, deletes: &Deletes) -> Result<Vec<Matcher<'t>>> {
        let groups = deletes.groups.iter().filter(|group| !group.equality_ids.is_empty());
        groups
            .map(|group| Ok(Matcher { fields: self.key_fields(&group.equality_ids)?, content: self.cached(group)? }))
            .collect()
    }

    fn key_fields(&self, ids: &[i32]) -> Result<Vec<&'t Field>> {
        let unknown = |id| Error::invalid(format!("an equality delete matches on field {id}, which no schema has"));
        ids.iter().map(|id| self.fields.get(id).ok_or_else(|| unknown(id))).collect()
    }

    fn cached(&self, group: &Group) -> Result<Arc<Content>> {
        let loading = {
            let (groups, size) = &mut *lock(&self.cache);
            if !groups.contains_key(&group.number) {
                if *size > CACHED_DELETES {
                    (*groups, *size) = Default::default();
                }
                *size = group.files.iter().fold(*size, |size, file| size.saturating_add(file.rows.unwrap_or(0)));
            }
            groups.entry(group.number).or_default().clone()
        };
        // A file that cannot be read here applies to other data files, whose figures are then left unknown.
        let files = group.files.iter().filter(|file| file.is_readable);
        loading.get_or_init(|| self.load(files, &group.equality_ids, "").map(Arc::new)).clone()
    }

    /// `target` is the data file that any deletion vectors among `files` belong to.
    fn load<'f>(
        &self,
        files: impl Iterator<Item = &'f DeleteFile> + Send,
        ids: &[i32],
        target: &str,
    ) -> Result<Content> {
        let (content, fields) = (Mutex::new(Content::default()), self.key_fields(ids)?);
        let add = |file: &DeleteFile, object: Object| {
            match &file.vector {
                Some(range) => {
                    let deleted = deletion_vector(&object.range(range.clone())?)?;
                    lock(&content).add_positions(vec![(target.into(), deleted)], file.sequence_number);
                }
                None if ids.is_empty() => {
                    let runs = read_positions(&ParquetFile::open(object, &position_names(), 2)?)?;
                    lock(&content).add_positions(runs, file.sequence_number);
                }
                None => {
                    let keys = read_keys(&ParquetFile::open(object, self.mapping, ids.len())?, &fields)?;
                    lock(&content).add_keys(keys, file.sequence_number);
                }
            }
            Ok(())
        };
        let read = |(): &mut (), file: &DeleteFile| {
            self.table.read("delete file", &file.path, |object| without_panic(|| add(file, object)))
        };
        for_each(files, LOAD_THREADS, || (), read)?;
        Ok(std::mem::take(&mut lock(&content)))
    }
}

/// The equality deletes of one group.
pub(super) struct Matcher<'t> {
    pub(super) fields: Vec<&'t Field>,
    content: Arc<Content>,
}

impl Matcher<'_> {
    /// Adds the rows of `file` that were deleted after `sequence_number`. `sources` are those of [`Self::fields`].
    pub(super) fn apply(
        &self,
        file: &ParquetFile,
        sources: &[Source],
        sequence_number: i64,
        deleted: &mut RoaringTreemap,
    ) -> Result<()> {
        for_each_key(file, sources, |position, key| {
            if self.content.keys.get(key).is_some_and(|deleted_at| *deleted_at > sequence_number) {
                deleted.insert(position);
            }
        })
    }
}

fn for_each_key(file: &ParquetFile, sources: &[Source], mut visit: impl FnMut(u64, &[u8])) -> Result<()> {
    let mut key = Vec::new();
    file.for_each_row(sources, |position, values| {
        key.clear();
        values.iter().for_each(|value| push_key(&mut key, value.as_ref()));
        visit(position, &key);
        Ok(())
    })
}

fn read_keys(file: &ParquetFile, fields: &[&Field]) -> Result<Vec<Box<[u8]>>> {
    let sources = fields.iter().map(|field| match file.source(field)? {
        Source::Constant(_) => Err(Error::invalid(format!("it lacks the column {} that it deletes by", field.name))),
        source => Ok(source),
    });
    let mut keys = Vec::new();
    for_each_key(file, &sources.collect::<Result<Vec<_>>>()?, |_, key| keys.push(key.into()))?;
    Ok(keys)
}

fn position_fields() -> [Field; 2] {
    [
        Field::new(FILE_PATH_ID, "file_path", Kind::Bytes(Notation::Text)),
        Field::new(POSITION_ID, "pos", Kind::Integer(Unit::Plain)),
    ]
}

fn position_names() -> [MappedField; 2] {
    position_fields().map(|field| MappedField { id: Some(field.id), names: vec![field.name], fields: Vec::new() })
}

/// Runs of positions, each with the path of its data file.
fn read_positions(file: &ParquetFile) -> Result<Vec<(Vec<u8>, RoaringTreemap)>> {
    let sources: Vec<_> = position_fields().iter().map(|field| file.source(field)).collect::<Result<_>>()?;
    let mut runs = Vec::<(Vec<u8>, RoaringTreemap)>::new();
    file.for_each_row(&sources, |_, values| {
        let [Some(Scalar::Bytes(path, _)), Some(Scalar::Integer(position @ 0.., _))] = values else {
            return Err(Error::invalid("a row has no file path or position"));
        };
        match runs.last_mut() {
            Some((last, positions)) if **last == **path => _ = positions.insert(*position as u64),
            _ => runs.push((path.to_vec(), RoaringTreemap::from([*position as u64]))),
        }
        Ok(())
    })?;
    Ok(runs)
}

/// A `deletion-vector-v1` blob: a length, a magic number and a 64-bit Roaring bitmap, then a checksum of those two.
fn deletion_vector(blob: &[u8]) -> Result<RoaringTreemap> {
    let decode = || {
        let (body, checksum) = blob.get(4..)?.split_last_chunk()?;
        let bitmap =
            body.strip_prefix(&VECTOR_MAGIC).filter(|_| libdeflater::crc32(body) == u32::from_be_bytes(*checksum))?;
        RoaringTreemap::deserialize_from(bitmap).ok()
    };
    decode().ok_or_else(|| Error::invalid("a deletion vector in it is damaged"))
}
