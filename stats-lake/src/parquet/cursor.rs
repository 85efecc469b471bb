//! Decodes a table's column in one row group, a batch of rows at a time.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use stats_core::{Result, Scalar};

use super::chunk::Chunk;
use super::conversion::PhysicalValue;
use super::error::{damaged, too_few_rows, wrong_type};
use super::layout::Source;

/// How many rows to ask a [`Cursor`] for at a time.
pub(super) const BATCH_ROWS: usize = 4096;

/// Reads the values of a [`Source`] in one row group, from the first row to the last.
pub(super) struct Cursor<'a> {
    /// `None` for a constant.
    reader: Option<ColumnReader>,
    decoder: RowDecoder<'a>,
}

/// Makes one value for each row out of a leaf's levels and values.
struct RowDecoder<'a> {
    source: &'a Source,
    /// The definition level of a value that is not null.
    max_level: i16,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl<'a> Cursor<'a> {
    /// `chunk` is that of the source's leaf, if it has one.
    pub(super) fn new(source: &'a Source, chunk: Option<Chunk>) -> Result<Self> {
        let mut decoder = RowDecoder { source, max_level: 0, definitions: Vec::new(), repetitions: Vec::new() };
        let Some(chunk) = chunk else { return Ok(Self { reader: None, decoder }) };
        decoder.max_level = chunk.leaf().max_def_level();
        Ok(Self { reader: Some(get_column_reader(chunk.leaf().clone(), chunk.pages()?)), decoder })
    }

    /// Calls `visit` with the index and the value of each of the next `rows` rows.
    pub(super) fn read(&mut self, rows: usize, mut visit: impl FnMut(usize, Option<&Scalar>)) -> Result<()> {
        let decoder = &mut self.decoder;
        let Some(reader) = &mut self.reader else {
            if let Source::Constant(value) = decoder.source {
                (0..rows).for_each(|row| visit(row, value.as_ref()));
            }
            return Ok(());
        };
        match reader {
            ColumnReader::BoolColumnReader(reader) => decoder.read(reader, rows, visit),
            ColumnReader::Int32ColumnReader(reader) => decoder.read(reader, rows, visit),
            ColumnReader::Int64ColumnReader(reader) => decoder.read(reader, rows, visit),
            ColumnReader::Int96ColumnReader(reader) => decoder.read(reader, rows, visit),
            ColumnReader::FloatColumnReader(reader) => decoder.read(reader, rows, visit),
            ColumnReader::DoubleColumnReader(reader) => decoder.read(reader, rows, visit),
            ColumnReader::ByteArrayColumnReader(reader) => decoder.read(reader, rows, visit),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => decoder.read(reader, rows, visit),
        }
    }
}

impl RowDecoder<'_> {
    fn read<T: DataType<T: PhysicalValue>>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        mut visit: impl FnMut(usize, Option<&Scalar>),
    ) -> Result<()> {
        self.definitions.clear();
        self.repetitions.clear();
        let mut values = Vec::new();
        let read = reader.read_records(rows, Some(&mut self.definitions), Some(&mut self.repetitions), &mut values);
        let (rows_read, _, _) = read.map_err(damaged)?;
        if rows_read != rows {
            return Err(too_few_rows());
        }
        if self.max_level == 0 {
            self.definitions.resize(rows, 0);
        }
        match self.source {
            Source::Values { conversion, .. } => {
                let mut values = values.iter();
                for (row, level) in self.definitions.iter().enumerate() {
                    if *level < self.max_level {
                        visit(row, None);
                    } else if let Some(value) = values.next().and_then(|it| conversion.scalar(it.raw(*conversion))) {
                        visit(row, Some(&value));
                    } else {
                        return Err(wrong_type());
                    }
                }
            }
            Source::Presence { level, value, .. } => {
                // A leaf in a list has a level for each element. Those that start a row have the repetition level 0.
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
