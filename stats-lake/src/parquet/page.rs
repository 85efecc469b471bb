//! Takes a data page apart into its definition levels and its values.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;
use stats_core::{Error, Result};

use super::error::truncated_page;
use super::runs::Runs;
use super::values::{EncodedValues, take_prefixed};

/// The levels of a page, still encoded.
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
    levels: Option<Runs<'a>>,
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
        let Levels::Runs(levels) = parts.definitions else {
            return Err(Error::invalid("its nulls are in the obsolete encoding BIT_PACKED: rewrite it"));
        };
        let max_level = leaf.max_def_level() as u32;
        let count = if max_level == 0 { rows } else { levels.count_of(max_level)? };
        let values = EncodedValues { bytes: page.buffer().slice_ref(parts.values), encoding: page.encoding(), count };
        Ok(Self { rows, values, levels: (count < rows).then_some(levels), max_level })
    }

    /// Keeps the items of the rows that are not null. `items` has one for each row, starting at this page's first.
    pub fn without_nulls<T: Copy>(&self, items: &[T]) -> Result<Vec<T>> {
        let mut items = items[..self.rows].to_vec();
        if let Some(levels) = self.levels {
            // This loop has no branch, because nulls come at random and a branch would be mispredicted.
            let mut kept = 0;
            for (row, level) in levels.expand(usize::MAX)?.into_iter().enumerate() {
                items[kept] = items[row];
                kept += usize::from(level == self.max_level);
            }
            items.truncate(kept);
        }
        Ok(items)
    }
}
