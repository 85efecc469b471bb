//! Takes a data page apart into its definition levels and its values.

use std::hint::select_unpredictable;

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;
use stats_core::{Error, Result};

use super::error::truncated_page;
use super::runs::Runs;
use super::values::{EncodedValues, take_prefixed};

/// The levels of a page, still encoded.
#[derive(Clone, Copy, Debug)]
pub(super) enum Levels<'a> {
    Runs(Runs<'a>),
    /// The obsolete encoding `BIT_PACKED`, which has no runs and puts the highest bit first.
    Obsolete(&'a [u8]),
}

/// The sections of a data page of either version. Its repetition levels are skipped.
pub(super) struct PageParts<'a> {
    pub(super) definitions: Levels<'a>,
    pub(super) values: &'a [u8],
}

impl<'a> PageParts<'a> {
    /// `contents` are the page's decompressed bytes. They may end after the levels.
    pub(super) fn split(page: &Page, mut contents: &'a [u8], leaf: &ColumnDescriptor) -> Result<Self> {
        let count = page.num_values() as usize;
        let width = |max_level: i16| (i16::BITS - max_level.leading_zeros()) as usize;
        let runs = |bytes, max_level| Levels::Runs(Runs { bytes, width: width(max_level), count });
        let definitions = match page {
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
                let mut take = |encoding, max_level| match encoding {
                    _ if max_level == 0 => Some(runs(&[], 0)),
                    Encoding::RLE => Some(runs(take_prefixed(&mut contents)?, max_level)),
                    _ => contents.split_off(..(count * width(max_level)).div_ceil(8)).map(Levels::Obsolete),
                };
                take(*rep_level_encoding, leaf.max_rep_level()).and(take(*def_level_encoding, leaf.max_def_level()))
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                let repetitions = contents.split_off(..*rep_levels_byte_len as usize);
                let definitions = repetitions.and(contents.split_off(..*def_levels_byte_len as usize));
                definitions.map(|bytes| runs(bytes, leaf.max_def_level()))
            }
            Page::DictionaryPage { .. } => return Err(Error::invalid("a dictionary stands where data should")),
        };
        Ok(Self { definitions: definitions.ok_or_else(truncated_page)?, values: contents })
    }
}

/// A data page of a leaf that is in no list or map, so that it has one level for each row.
#[derive(Debug)]
pub struct DataPage<'a> {
    /// The number of its rows, null or not.
    pub rows: usize,
    /// The values of the rows that are not null.
    pub values: EncodedValues,
    /// `None` if no row is null.
    levels: Option<Levels<'a>>,
    /// The level of a row that is not null.
    max_level: u32,
}

impl<'a> DataPage<'a> {
    /// Splits `page` and counts its nulls. `rows_left` is how many rows of the row group the earlier pages have left.
    pub fn new(page: &'a Page, leaf: &ColumnDescriptor, rows_left: usize) -> Result<Self> {
        let rows = page.num_values() as usize;
        if rows > rows_left {
            return Err(Error::invalid("a column has more rows than its footer says"));
        }
        let parts = PageParts::split(page, page.buffer(), leaf)?;
        let levels = parts.definitions;
        let max_level = leaf.max_def_level() as u32;
        let count = match levels {
            _ if max_level == 0 => rows,
            Levels::Runs(runs) => runs.count_of(max_level)?,
            Levels::Obsolete(_) => levels.expand(rows, max_level)?.iter().filter(|level| **level == max_level).count(),
        };
        let values = EncodedValues { bytes: page.buffer().slice_ref(parts.values), encoding: page.encoding(), count };
        Ok(Self { rows, values, levels: (count < rows).then_some(levels), max_level })
    }

    /// Turns a code for each value into one for each row.
    pub(super) fn with_nulls(&self, mut codes: Vec<u32>, null_code: u32) -> Result<Vec<u32>> {
        let Some(levels) = self.levels else { return Ok(codes) };
        let mut rows = levels.expand(self.rows, self.max_level)?;
        codes.push(null_code);
        let mut next = 0;
        // This loop has no branch, because nulls come at random and a branch would be mispredicted.
        for row in &mut rows {
            let has_value = *row == self.max_level;
            *row = select_unpredictable(has_value, codes[next], null_code);
            next += usize::from(has_value);
        }
        Ok(rows)
    }
}

impl Levels<'_> {
    fn expand(self, count: usize, max_level: u32) -> Result<Vec<u32>> {
        let bytes = match self {
            Self::Runs(runs) => return runs.expand(usize::MAX),
            Self::Obsolete(bytes) => bytes,
        };
        let width = (u32::BITS - max_level.leading_zeros()) as usize;
        let bit = |at: usize| u32::from(bytes[at / 8] >> (7 - at % 8) & 1);
        Ok((0..count).map(|row| (row * width..(row + 1) * width).fold(0, |level, at| level << 1 | bit(at))).collect())
    }
}
