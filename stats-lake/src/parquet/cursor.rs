//! Decodes one column chunk, a batch of rows at a time.

use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use stats_core::{Error, Result, Scalar};

use super::file::rows;
use super::{Source, damaged};
use crate::field::Raw;

pub const BATCH_ROWS: usize = 4096;

pub struct Cursor<'a> {
    reader: Option<ColumnReader>,
    levels: Levels<'a>,
}

struct Levels<'a> {
    source: &'a Source,
    /// The definition level of a value that is not null.
    full: i16,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a Source, group: &RowGroupMetaData, chunk: Option<Chunk>) -> Result<Self> {
        let mut levels = Levels { source, full: 0, definitions: Vec::new(), repetitions: Vec::new() };
        let Some((leaf, chunk)) = source.leaf().zip(chunk) else { return Ok(Self { reader: None, levels }) };
        let column = group.column(leaf);
        levels.full = column.column_descr().max_def_level();
        Ok(Self { reader: Some(get_column_reader(column.column_descr_ptr(), chunk.pages(group, leaf)?)), levels })
    }

    /// Calls `visit` with the index and the value of each of the next `rows` rows.
    pub fn read(&mut self, rows: usize, mut visit: impl FnMut(usize, Option<&Scalar>)) -> Result<()> {
        let levels = &mut self.levels;
        let Some(reader) = &mut self.reader else {
            if let Source::Constant(value) = levels.source {
                (0..rows).for_each(|row| visit(row, value.as_ref()));
            }
            return Ok(());
        };
        let conversion = if let Source::Values { conversion, .. } = levels.source { Some(*conversion) } else { None };
        match reader {
            ColumnReader::BoolColumnReader(r) => levels.read(r, rows, |v| Raw::Integer((*v).into()), visit),
            ColumnReader::Int32ColumnReader(r) => levels.read(r, rows, |v| Raw::Integer((*v).into()), visit),
            ColumnReader::Int64ColumnReader(r) => levels.read(r, rows, |v| Raw::Integer(*v), visit),
            ColumnReader::Int96ColumnReader(r) => {
                levels.read(r, rows, |v| Raw::Integer(conversion.map_or(0, |conversion| conversion.int96(v))), visit)
            }
            ColumnReader::FloatColumnReader(r) => levels.read(r, rows, |v| Raw::Float((*v).into()), visit),
            ColumnReader::DoubleColumnReader(r) => levels.read(r, rows, |v| Raw::Float(*v), visit),
            ColumnReader::ByteArrayColumnReader(r) => levels.read(r, rows, |v| Raw::Bytes(v.data()), visit),
            ColumnReader::FixedLenByteArrayColumnReader(r) => levels.read(r, rows, |v| Raw::Bytes(v.data()), visit),
        }
    }
}

impl Levels<'_> {
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        raw: impl Fn(&T::T) -> Raw<'_>,
        mut visit: impl FnMut(usize, Option<&Scalar>),
    ) -> Result<()> {
        self.definitions.clear();
        self.repetitions.clear();
        let mut values = Vec::new();
        let read = reader.read_records(rows, Some(&mut self.definitions), Some(&mut self.repetitions), &mut values);
        if read.map_err(damaged)?.0 != rows {
            return Err(Error::invalid("a column has fewer rows than its footer says"));
        }
        if self.full == 0 {
            self.definitions.resize(rows, 0);
        }
        match self.source {
            Source::Values { conversion, .. } => {
                let mut values = values.iter();
                for (row, level) in self.definitions.iter().enumerate() {
                    if *level < self.full {
                        visit(row, None);
                    } else if let Some(value) = values.next().and_then(|value| conversion.scalar(raw(value))) {
                        visit(row, Some(&value));
                    } else {
                        return Err(Error::invalid("a column's values do not have the type that the table gives it"));
                    }
                }
            }
            Source::Presence { level, value, .. } => {
                let starts_row = |index: &usize| self.repetitions.get(*index).is_none_or(|level| *level == 0);
                for (row, index) in (0..rows).zip((0..self.definitions.len()).filter(starts_row)) {
                    visit(row, (self.definitions[index] >= *level).then_some(value));
                }
            }
            Source::Constant(_) => {}
        }
        Ok(())
    }
}

/// One column chunk, addressed by its offsets in the file.
pub struct Chunk {
    pub(super) start: u64,
    pub(super) bytes: Bytes,
}

impl Chunk {
    /// Its pages, decompressed. It must be the chunk of `leaf` in `group`.
    pub fn pages(self, group: &RowGroupMetaData, leaf: usize) -> Result<Box<dyn PageReader>> {
        let pages = SerializedPageReader::new(Arc::new(self), group.column(leaf), rows(group) as usize, None);
        Ok(Box::new(pages.map_err(damaged)?))
    }

    fn offset(&self, position: u64) -> Result<u64, ParquetError> {
        position.checked_sub(self.start).ok_or_else(|| ParquetError::EOF("a page lies outside its column".into()))
    }
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Chunk {
    type T = <Bytes as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.bytes.get_read(self.offset(start)?)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.bytes.get_bytes(self.offset(start)?, length)
    }
}
