//! Decodes a column of lists or maps, row by row.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescriptor;
use stats_core::Result;

use super::chunk::Chunk;
use super::error::{damaged, too_few_rows};

/// Few, since each may have thousands of elements.
const ROWS_AT_ONCE: usize = 256;

/// One row's list or map.
#[derive(Clone, Copy, Debug)]
pub struct List<'a> {
    /// How many elements or entries it has.
    pub length: usize,
    /// Whether any is null or, if it is nested, lacks its innermost value.
    pub has_null: bool,
    /// The elements that are not null, if they are floating-point numbers.
    pub numbers: &'a [f64],
}

/// `level` is the definition level at which the list is not null.
pub(super) fn read(chunk: &Chunk, level: i16, rows: usize, visit: impl FnMut(usize, List)) -> Result<()> {
    let lists = Lists { leaf: chunk.leaf(), level, rows };
    match get_column_reader(chunk.leaf().clone(), chunk.pages()?) {
        ColumnReader::FloatColumnReader(reader) => lists.read(reader, |number| Some(f64::from(*number)), visit),
        ColumnReader::DoubleColumnReader(reader) => lists.read(reader, |number| Some(*number), visit),
        ColumnReader::BoolColumnReader(reader) => lists.read(reader, |_| None, visit),
        ColumnReader::Int32ColumnReader(reader) => lists.read(reader, |_| None, visit),
        ColumnReader::Int64ColumnReader(reader) => lists.read(reader, |_| None, visit),
        ColumnReader::Int96ColumnReader(reader) => lists.read(reader, |_| None, visit),
        ColumnReader::ByteArrayColumnReader(reader) => lists.read(reader, |_| None, visit),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => lists.read(reader, |_| None, visit),
    }
}

struct Lists<'a> {
    leaf: &'a ColumnDescriptor,
    level: i16,
    rows: usize,
}

impl Lists<'_> {
    fn read<T: DataType>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        number: impl Fn(&T::T) -> Option<f64>,
        mut visit: impl FnMut(usize, List),
    ) -> Result<()> {
        let full_level = self.leaf.max_def_level();
        for first in (0..self.rows).step_by(ROWS_AT_ONCE) {
            let wanted = ROWS_AT_ONCE.min(self.rows - first);
            let [mut definitions, mut repetitions] = [Vec::new(), Vec::new()];
            let mut values = Vec::new();
            let read = reader.read_records(wanted, Some(&mut definitions), Some(&mut repetitions), &mut values);
            if read.map_err(damaged)?.0 != wanted {
                return Err(too_few_rows());
            }
            let numbers: Vec<_> = values.iter().map_while(&number).collect();
            let mut numbers = &numbers[..];
            let mut definitions = &definitions[..];
            // The repetition level 0 starts a row, and 1 a further element of its outermost list.
            for (row, repetitions) in (first..first + wanted).zip(repetitions.chunk_by(|_, next| *next > 0)) {
                let levels = definitions.split_off(..repetitions.len()).ok_or_else(too_few_rows)?;
                let present = levels.iter().filter(|level| **level == full_level).count();
                let numbers = numbers.split_off(..present).unwrap_or_default();
                if levels[0] == self.level {
                    visit(row, List { length: 0, has_null: false, numbers });
                } else if levels[0] > self.level {
                    let length = repetitions.iter().filter(|level| **level <= 1).count();
                    visit(row, List { length, has_null: present < levels.len(), numbers });
                }
            }
        }
        Ok(())
    }
}
