//! Reads delete files, and finds the rows of a data file that they remove.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use roaring::RoaringTreemap;
use stats_core::{Error, Notation, Result, Scalar, Unit};

use super::delete_index::{ApplicableDeletes, DeleteFile, DeleteGroup, FILE_PATH_ID, POSITION_ID};
use super::table::IcebergTable;
use crate::field::{Field, FieldKind, push_key};
use crate::files::{Deletes, StoredFile};
use crate::parquet::{MappedField, Naming, ParquetFile, Source};
use crate::storage::Object;
use crate::threads::for_each_nested;
use crate::work::without_panic;

/// The cache drops groups once they hold this many deletes together.
const CACHED_DELETES: u64 = 4_000_000;
const LOAD_THREADS: usize = 8;
const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

/// What a group of delete files holds.
#[derive(Default)]
struct DeletedRows {
    /// By data file path: the deleted positions, with their sequence number.
    positions: HashMap<Vec<u8>, Vec<(i64, RoaringTreemap)>>,
    /// The highest sequence number at which each key was deleted.
    keys: HashMap<Box<[u8]>, i64>,
}

impl DeletedRows {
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

/// A group that one thread loads while any others that need it wait.
type Loading = Arc<OnceLock<Result<Arc<DeletedRows>>>>;

/// Loads delete files, and keeps those that several data files share.
pub(super) struct DeleteReader {
    table: Arc<IcebergTable>,
    /// Every field that the table has had: deletes may match on a column that was dropped since.
    fields: Arc<HashMap<i32, Field>>,
    naming: Arc<Naming>,
    position_naming: Naming,
    /// The groups by number, each with how many deletes it holds.
    cache: Mutex<HashMap<usize, (Loading, u64)>>,
}

/// The deletes of one data file.
pub(super) struct FileDeletes {
    pub(super) reader: Arc<DeleteReader>,
    pub(super) files: ApplicableDeletes,
    /// The data file's path as recorded, which is how delete files name it.
    pub(super) path: String,
    pub(super) sequence_number: i64,
}

impl Deletes for FileDeletes {
    fn fingerprint(&self) -> u64 {
        self.files.fingerprint
    }

    fn stated_count(&self) -> Option<u64> {
        self.files.stated_count()
    }

    fn positions(&self) -> Result<RoaringTreemap> {
        let own = Arc::new(self.reader.load(self.files.own.iter().map(Arc::as_ref), &[], &self.path)?);
        let groups = self.files.groups.iter().filter(|group| group.equality_ids.is_empty());
        let mut deleted = RoaringTreemap::new();
        for content in groups.map(|group| self.reader.cached(group, &self.files)).chain([Ok(own)]) {
            let content = content?;
            let all = content.positions.get(self.path.as_bytes()).into_iter().flatten();
            all.filter(|(deleted_at, _)| *deleted_at >= self.sequence_number)
                .for_each(|(_, positions)| deleted |= positions);
        }
        Ok(deleted)
    }

    fn are_readable(&self) -> bool {
        !self.files.has_unreadable
    }

    fn match_values(&self) -> bool {
        self.files.groups.iter().any(|group| !group.equality_ids.is_empty())
    }

    fn add_matches(&self, file: &StoredFile, parquet: &ParquetFile, deleted: &mut RoaringTreemap) -> Result<()> {
        for group in self.files.groups.iter().filter(|group| !group.equality_ids.is_empty()) {
            let sources = file.sources(parquet, self.reader.key_fields(&group.equality_ids)?)?;
            let content = self.reader.cached(group, &self.files)?;
            for_each_key(parquet, &sources, |position, key| {
                if content.keys.get(key).is_some_and(|deleted_at| *deleted_at > self.sequence_number) {
                    deleted.insert(position);
                }
            })?;
        }
        Ok(())
    }
}

impl DeleteReader {
    pub(super) fn new(table: Arc<IcebergTable>, fields: Arc<HashMap<i32, Field>>, naming: Arc<Naming>) -> Self {
        let mapped = |field: Field| MappedField { id: Some(field.id), names: vec![field.name], ..Default::default() };
        let position_naming = Naming::by_id(position_fields().map(mapped).into());
        Self { table, fields, naming, position_naming, cache: Mutex::default() }
    }

    fn key_fields(&self, ids: &[i32]) -> Result<Vec<&Field>> {
        let unknown = |id| Error::invalid(format!("an equality delete matches on field {id}, which no schema has"));
        ids.iter().map(|id| self.fields.get(id).ok_or_else(|| unknown(id))).collect()
    }

    /// The rows that a group deletes. When the cache is full it keeps only the groups that are `needed` for the present
    /// data file, because the next file is likely to need the same.
    fn cached(&self, group: &DeleteGroup, needed: &ApplicableDeletes) -> Result<Arc<DeletedRows>> {
        let loading = {
            let mut cache = self.cache.lock();
            let size = || cache.values().fold(0_u64, |sum, (_, size)| sum.saturating_add(*size));
            if !cache.contains_key(&group.number) && size() > CACHED_DELETES {
                cache.retain(|number, _| needed.groups.iter().any(|group| group.number == *number));
            }
            let size = || group.files.iter().fold(0_u64, |size, file| size.saturating_add(file.rows.unwrap_or(0)));
            cache.entry(group.number).or_insert_with(|| (Loading::default(), size())).0.clone()
        };
        // An unreadable file of the group cannot apply to this data file, or it would not have been opened.
        let files = group.files.iter().filter(|file| file.is_readable);
        loading.get_or_init(|| self.load(files, &group.equality_ids, "").map(Arc::new)).clone()
    }

    /// `target` is the data file that any deletion vectors among `files` belong to.
    fn load<'f>(
        &self,
        files: impl Iterator<Item = &'f DeleteFile> + Send,
        ids: &[i32],
        target: &str,
    ) -> Result<DeletedRows> {
        let content = Mutex::new(DeletedRows::default());
        let fields = self.key_fields(ids)?;
        let add = |file: &DeleteFile, object: Object| {
            match &file.vector {
                Some(range) => {
                    let deleted = deletion_vector(&object.range(range.clone())?)?;
                    content.lock().add_positions(vec![(target.into(), deleted)], file.sequence_number);
                }
                None if ids.is_empty() => {
                    let runs = read_positions(&ParquetFile::open(object, &self.position_naming, 2)?)?;
                    content.lock().add_positions(runs, file.sequence_number);
                }
                None => {
                    let keys = read_keys(&ParquetFile::open(object, &self.naming, ids.len())?, &fields)?;
                    content.lock().add_keys(keys, file.sequence_number);
                }
            }
            Ok(())
        };
        let read = |file: &DeleteFile| {
            self.table.read("delete file", &file.path, |object| without_panic(|| add(file, object)))
        };
        for_each_nested(files, LOAD_THREADS, read)?;
        Ok(std::mem::take(&mut content.lock()))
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
        Field::new(FILE_PATH_ID, "file_path", FieldKind::Bytes(Notation::Text)),
        Field::new(POSITION_ID, "pos", FieldKind::Integer(Unit::Plain)),
    ]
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
