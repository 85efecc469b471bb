//! Parquet records. Flat features are read from their definition levels alone; all else goes through Arrow.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use foldhash::HashMap;
use kvstore_api::Bytes;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;

use super::super::batch::{Batch, BatchBuilder, Head, Rules};
use super::super::options::Role;
use super::super::rejects::{Place, Reject};
use super::parquet_footer::{self, Chunk};
use super::parquet_levels::LevelReader;
use super::parquet_values::Scalars;
use super::values;
use crate::limits::MAX_NESTING;
use crate::segment::Columns;
use crate::{Label, bits};

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

/// The bitmaps of one piece, and the most rows in one.
const PIECE_BYTES: usize = 16 << 20;
const PIECE_ROWS: usize = 1 << 18;
/// Rows per Arrow batch: few, since their values may be long vectors.
const ARROW_ROWS: usize = 2048;

/// Some rows of one row group.
pub(in crate::ingest) struct Piece {
    group: usize,
    rows: Range<usize>,
    rows_before: u64,
}

/// A field that Arrow reads, or a member of one.
struct Nested {
    /// Indexes from the batch down through structs.
    path: Vec<usize>,
    name: String,
    role: Role,
    /// Unused unless `role` is `Feature`.
    bit: usize,
}

/// A feature that is a top-level column of single values.
struct Flat {
    column: ColumnDescPtr,
    bit: usize,
    /// By row group.
    chunks: Vec<Chunk>,
}

pub(in crate::ingest) struct ParquetFile {
    file: SharedFile,
    /// Of the fields that Arrow reads.
    metadata: ArrowReaderMetadata,
    flat: Vec<Flat>,
    nested: Vec<Nested>,
    named: Vec<u64>,
}

impl ParquetFile {
    pub(in crate::ingest) fn open(file: File, rules: &Rules) -> Result<Self> {
        let file = SharedFile { len: file.metadata()?.len(), file: Arc::new(Mutex::new(file)), at: 0 };
        let metadata = ArrowReaderMetadata::load(&file, parquet_footer::options())?;
        let schema = metadata.parquet_schema();
        let leaves: HashMap<_, _> =
            (0..schema.num_columns()).map(|leaf| (schema.get_column_root_idx(leaf), leaf)).collect();
        let (mut flat_leaves, mut flat_names, mut roots, mut nested) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (root, field) in metadata.schema().fields().iter().enumerate() {
            if !field.data_type().is_nested() && role_of(field.name(), field, rules) == Role::Feature {
                flat_leaves.push(*leaves.get(&root).ok_or("a column has no values")?);
                flat_names.push(field.name());
            } else {
                add_nested(&mut nested, vec![roots.len()], field.name().clone(), field, rules)?;
                roots.push(root);
            }
        }
        if !nested.iter().any(|field| field.role == Role::Time) {
            return Err(format!("it has no column {:?} for the time; name the time field", rules.fields.time).into());
        }
        let mut features: Vec<_> = nested.iter_mut().filter(|field| field.role == Role::Feature).collect();
        let names: Vec<_> = flat_names.into_iter().chain(features.iter().map(|field| &field.name)).collect();
        let bits = rules.dictionary.bits_of(&names)?;
        let mut named = Vec::new();
        bits.iter().for_each(|bit| bits::insert(&mut named, *bit));
        features.iter_mut().zip(&bits[flat_leaves.len()..]).for_each(|(field, bit)| field.bit = *bit);
        let flat = flat_leaves.into_iter().zip(bits).map(|(leaf, bit)| {
            let chunks = metadata.metadata().row_groups().iter().map(|group| Chunk::of(group.column(leaf))).collect();
            Flat { column: schema.column(leaf), bit, chunks }
        });
        let (flat, metadata) = (flat.collect(), parquet_footer::narrowed(metadata.metadata(), &roots)?);
        Ok(Self { file, metadata, flat, nested, named })
    }

    pub(in crate::ingest) fn has(&self, role: Role) -> bool {
        self.nested.iter().any(|field| field.role == role)
    }

    pub(in crate::ingest) fn names(&self) -> Batch {
        Batch { named: self.named.clone(), ..Batch::default() }
    }

    pub(in crate::ingest) fn pieces(&self) -> impl Iterator<Item = Piece> {
        // A list may name any number of features, which widens every row.
        let width = if self.has(Role::FeatureList) { bits::words_for(crate::limits::MAX_FEATURES) / 4 } else { 1 };
        let step = (PIECE_BYTES / (8 * self.named.len().max(width))).min(PIECE_ROWS);
        let mut before = 0;
        self.metadata.metadata().row_groups().iter().enumerate().flat_map(move |(group, metadata)| {
            let (rows, rows_before) = (metadata.num_rows().max(0) as usize, before);
            before += rows as u64;
            (0..rows).step_by(step).map(move |start| Piece { group, rows: start..rows.min(start + step), rows_before })
        })
    }

    pub(in crate::ingest) fn parse(&self, piece: &Piece, rules: &Rules) -> Result<Batch> {
        let columns = self.flat_presence(piece)?;
        let mut arrow = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
            .with_row_groups(vec![piece.group])
            .with_offset(piece.rows.start)
            .with_limit(piece.rows.len())
            .with_batch_size(ARROW_ROWS)
            .build()?;
        let mut batch = BatchBuilder::new(rules);
        let (mut values, mut listed, mut present) = (Values::default(), HashMap::default(), Vec::new());
        columns.try_for_each_row(|record, flat| {
            let row = record % ARROW_ROWS;
            if row == 0 {
                let next = arrow.next().transpose()?;
                let next = next.filter(|next| next.num_rows() == ARROW_ROWS.min(piece.rows.len() - record));
                values = Values::new(&next.ok_or("a row group has fewer rows than it says")?, &self.nested)?;
            }
            present.clear();
            present.extend_from_slice(flat);
            if let Err(reason) = values.record(row, &mut present, &mut listed, &mut batch) {
                let place = Place::Row { row: piece.rows_before + (piece.rows.start + record) as u64 + 1 };
                batch.reject(Reject::new(place, reason, values.describe(row).as_bytes()));
            }
            Result::<()>::Ok(())
        })?;
        Ok(batch.finish())
    }

    fn flat_presence(&self, piece: &Piece) -> Result<Columns> {
        let (file, mut columns) = (Arc::new(self.file.clone()), Columns::new(self.named.len(), piece.rows.len()));
        let mut levels = LevelReader::default();
        for Flat { column, bit, chunks } in &self.flat {
            match column.max_def_level() {
                0 => columns.column_mut(*bit).fill(!0),
                _ => levels.read(&file, column, chunks[piece.group], piece.rows.clone(), columns.column_mut(*bit))?,
            }
        }
        Ok(columns)
    }
}

fn role_of(name: &str, field: &Field, rules: &Rules) -> Role {
    match (rules.fields.role_of(name), field.data_type()) {
        (Role::FeatureList, DataType::List(item)) if *item.data_type() == DataType::Utf8 => Role::FeatureList,
        (Role::FeatureList, DataType::Map(entries, _)) if matches!(entries.data_type(), DataType::Struct(parts) if *parts[0].data_type() == DataType::Utf8) => {
            Role::FeatureList
        }
        (Role::FeatureList, _) => Role::Feature,
        (role, _) => role,
    }
}

fn add_nested(all: &mut Vec<Nested>, path: Vec<usize>, name: String, field: &Field, rules: &Rules) -> Result<()> {
    if path.len() > MAX_NESTING {
        return Err(format!("its schema is nested more than {MAX_NESTING} deep").into());
    }
    if let DataType::Struct(members) = field.data_type() {
        for (index, member) in members.iter().enumerate() {
            add_nested(all, [&path[..], &[index]].concat(), format!("{name}.{}", member.name()), member, rules)?;
        }
    }
    all.push(Nested { path, role: role_of(&name, field, rules), name, bit: 0 });
    Ok(())
}

/// What is known of a field in each row, unless it or a struct around it is null.
struct Nullable<T>(T, Option<NullBuffer>);

impl<T> Nullable<T> {
    #[inline]
    fn at(&self, row: usize) -> Option<&T> {
        self.1.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(&self.0)
    }
}

/// One Arrow batch, by what its fields mean.
#[derive(Default)]
struct Values {
    time: Option<Nullable<Scalars>>,
    experiment: Option<Nullable<Scalars>>,
    label: Option<Nullable<Scalars>>,
    /// A list of names or a map, with the name of its field.
    list: Option<Nullable<(ArrayRef, String)>>,
    features: Vec<Nullable<usize>>,
}

impl Values {
    fn new(batch: &RecordBatch, fields: &[Nested]) -> Result<Self> {
        let mut values = Self::default();
        for Nested { path, name, role, bit } in fields {
            let mut array = batch.column(path[0]);
            let mut nulls = array.logical_nulls();
            for member in &path[1..] {
                array = array.as_struct().column(*member);
                nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
            }
            let scalars = |nulls| match Scalars::new(array) {
                Some(scalars) => Ok(Some(Nullable(scalars, nulls))),
                None => Err(format!("the column {name:?} has the type {}, not a single value", array.data_type())),
            };
            match role {
                Role::Feature => values.features.push(Nullable(*bit, nulls)),
                Role::FeatureList => values.list = Some(Nullable((array.clone(), name.clone()), nulls)),
                Role::Time => values.time = scalars(nulls)?,
                Role::Experiment => values.experiment = scalars(nulls)?,
                Role::Label => values.label = scalars(nulls)?,
            }
        }
        Ok(values)
    }

    #[inline]
    fn record(
        &self,
        row: usize,
        present: &mut Vec<u64>,
        listed: &mut HashMap<String, usize>,
        batch: &mut BatchBuilder,
    ) -> Result<(), String> {
        let [time, experiment, label] =
            [&self.time, &self.experiment, &self.label].map(|field| field.as_ref()?.at(row));
        let time_field = &batch.rules.fields.time;
        let millis = time.ok_or_else(|| values::no_time(time_field))?.time(row, time_field)?;
        let label = label.map_or(Ok(Label::Unlabelled), |label| label.label(row))?;
        let experiment = experiment.map(|experiment| experiment.text(row)).unwrap_or_default();
        self.features.iter().filter_map(|feature| feature.at(row)).for_each(|bit| bits::insert(present, *bit));
        let mut named = Vec::new();
        if let Some((list, field)) = self.list.as_ref().and_then(|list| list.at(row)) {
            let entries = list_entries(list, row);
            let unknown: Vec<&str> =
                entries.iter().map(|(name, _)| *name).filter(|name| !listed.contains_key(*name)).collect();
            if !unknown.is_empty() {
                // A map is named as the same data in JSON would be.
                let prefix = if list.as_map_opt().is_some() { format!("{field}.") } else { String::new() };
                let names: Vec<_> = unknown.iter().map(|name| format!("{prefix}{name}")).collect();
                listed.extend(unknown.into_iter().map(str::to_owned).zip(batch.rules.dictionary.bits_of(&names)?));
            }
            for (name, is_present) in entries {
                bits::insert(if is_present { present } else { &mut named }, listed[name]);
            }
            bits::unite(&mut named, present);
        }
        if batch.push(Head { millis, experiment: &experiment, label }, present)? && !named.is_empty() {
            batch.name(&named);
        }
        Ok(())
    }

    /// The row's time, experiment and label. The rest of it stays in the file.
    fn describe(&self, row: usize) -> String {
        let text = |field: &Option<Nullable<Scalars>>| {
            Some(String::from_utf8_lossy(&field.as_ref()?.at(row)?.text(row)).into_owned())
        };
        serde_json::json!({"time": text(&self.time), "experiment": text(&self.experiment), "label": text(&self.label)})
            .to_string()
    }
}

/// The names in one row of a list or a map, each with whether that feature is present.
fn list_entries(list: &ArrayRef, row: usize) -> Vec<(&str, bool)> {
    let (offsets, names, values) = match list.as_map_opt() {
        Some(map) => (map.value_offsets(), map.keys(), map.values()),
        None => (list.as_list::<i32>().value_offsets(), list.as_list::<i32>().values(), list.as_list::<i32>().values()),
    };
    let (names, nulls) = (names.as_string::<i32>(), values.logical_nulls());
    let entries = (offsets[row] as usize..offsets[row + 1] as usize).filter(|entry| names.is_valid(*entry));
    entries.map(|entry| (names.value(entry), nulls.as_ref().is_none_or(|nulls| nulls.is_valid(entry)))).collect()
}

/// One open file that several threads read, each at its own position.
#[derive(Clone)]
struct SharedFile {
    file: Arc<Mutex<File>>,
    len: u64,
    at: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.at))?;
        let read = file.read(buffer)?;
        self.at += read as u64;
        Ok(read)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        // Only page headers are read this way.
        Ok(BufReader::with_capacity(512, Self { at: start, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(length as u64) > self.len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        Self { at: start, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
