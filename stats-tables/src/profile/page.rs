//! Takes a Parquet page apart into its definition levels and its values.

use std::sync::Arc;

use kvstore_api::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;
use stats_core::{Error, Result};
use stats_lake::parquet::damaged;

use super::runs::{Runs, ones};

/// A data page of a leaf that is in no list or map.
pub(super) struct DataPage<'a> {
    pub(super) rows: usize,
    /// `None` if no row is null.
    levels: Option<Runs<'a>>,
    /// The level of a row that is not null.
    full: u32,
    pub(super) values: Values,
}

/// Encoded values, none of them null.
pub(super) struct Values {
    pub(super) bytes: Bytes,
    pub(super) encoding: Encoding,
    pub(super) count: usize,
}

impl<'a> DataPage<'a> {
    /// `None` for a dictionary.
    pub(super) fn of(page: &'a Page, leaf: &ColumnDescriptor, rows_left: usize) -> Result<Option<Self>> {
        let (full, rows, mut rest) = (leaf.max_def_level() as u32, page.num_values() as usize, &page.buffer()[..]);
        let levels = match page {
            Page::DictionaryPage { .. } => return Ok(None),
            _ if rows > rows_left => return Err(Error::invalid("a column has more rows than its footer says")),
            Page::DataPage { .. } if full == 0 => Some(&[][..]),
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => take_prefixed(&mut rest),
            Page::DataPage { def_level_encoding: other, .. } => {
                return Err(Error::invalid(format!("its nulls are in the obsolete encoding {other}: rewrite it")));
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                let repetitions = rest.split_off(..*rep_levels_byte_len as usize);
                repetitions.and(rest.split_off(..*def_levels_byte_len as usize))
            }
        };
        let width = (u32::BITS - full.leading_zeros()) as usize;
        let levels = Runs { bytes: levels.ok_or_else(truncated)?, width, count: rows };
        let count = if full == 0 { rows } else { levels.count_of(full)? };
        let values = Values { bytes: page.buffer().slice_ref(rest), encoding: page.encoding(), count };
        Ok(Some(Self { rows, levels: (count < rows).then_some(levels), full, values }))
    }

    /// Of items for each row, from this page's first on, those of its rows that are not null.
    pub(super) fn of_values<T: Copy>(&self, items: &[T]) -> Result<Vec<T>> {
        let mut items = items[..self.rows].to_vec();
        if let Some(levels) = self.levels {
            // Without a branch, as nulls come at random.
            let mut kept = 0;
            for (row, level) in levels.expand(usize::MAX)?.into_iter().enumerate() {
                items[kept] = items[row];
                kept += usize::from(level == self.full);
            }
            items.truncate(kept);
        }
        Ok(items)
    }
}

impl Values {
    pub(super) fn of_dictionary(page: &Page) -> Result<Self> {
        let (bytes, count) = (page.buffer().clone(), page.num_values() as usize);
        if count > bytes.len() * 8 { Err(truncated()) } else { Ok(Self { bytes, encoding: Encoding::PLAIN, count }) }
    }

    /// `None` unless they are indexes into the dictionary.
    pub(super) fn indexes(&self) -> Option<Runs<'_>> {
        let (width, bytes) = self.bytes.split_first().unwrap_or((&0, &[]));
        let indexes = Runs { bytes, width: (*width).into(), count: self.count };
        matches!(self.encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY).then_some(indexes)
    }

    /// Of booleans that are plain bits or runs.
    pub(super) fn trues(&self) -> Result<usize> {
        match self.encoding {
            Encoding::RLE if self.count > 0 => {
                let bytes = take_prefixed(&mut &self.bytes[..]).ok_or_else(truncated)?;
                Runs { bytes, width: 1, count: self.count }.count_of(1)
            }
            _ if self.count > self.bytes.len() * 8 => Err(truncated()),
            _ => Ok(ones(&self.bytes, self.count)),
        }
    }

    /// Plain byte arrays, without the reference count that [`Self::decode`] keeps for each.
    pub(super) fn plain_strings(&self) -> Result<Vec<&[u8]>> {
        let (mut strings, mut rest) = (Vec::with_capacity(self.count), &self.bytes[..]);
        for _ in 0..self.count {
            strings.push(take_prefixed(&mut rest).ok_or_else(truncated)?);
        }
        Ok(strings)
    }

    /// Appends them to `decoded`, by showing the `parquet` crate a column of one page that has no nulls.
    pub(super) fn decode<T: DataType>(&self, leaf: &ColumnDescriptor, decoded: &mut Vec<T::T>) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let page = Page::DataPage {
            buf: self.bytes.clone(),
            num_values: self.count as u32,
            encoding: self.encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let required = Arc::new(ColumnDescriptor::new(leaf.self_type_ptr(), 0, 0, leaf.path().clone()));
        let mut reader = ColumnReaderImpl::<T>::new(required, Box::new(OnePage(Some(page))));
        let (_, values, _) = reader.read_records(self.count, None, None, decoded).map_err(damaged)?;
        if values == self.count { Ok(()) } else { Err(truncated()) }
    }
}

/// Takes bytes that follow their length.
#[inline]
fn take_prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    bytes.split_off(..u32::from_le_bytes(*length) as usize)
}

fn truncated() -> Error {
    Error::invalid("a page is truncated")
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Ok(self.0.as_ref().map(|_| PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.0 = None;
        Ok(())
    }
}
