//! The values of one page. The common cases are counted or read where they lie, without being decoded.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;
use stats_core::Result;

use super::bits::count_ones;
use super::error::{damaged, truncated_page};
use super::runs::Runs;

/// The values of a page as the file holds them. None of them is null.
#[derive(Debug)]
pub struct EncodedValues {
    pub(super) bytes: Bytes,
    /// How they are encoded.
    pub encoding: Encoding,
    /// How many they are.
    pub count: usize,
}

impl EncodedValues {
    /// The entries of a dictionary page.
    pub fn of_dictionary(page: &Page) -> Self {
        Self { bytes: page.buffer().clone(), encoding: Encoding::PLAIN, count: page.num_values() as usize }
    }

    /// The values as indexes into the chunk's dictionary. `None` if they are encoded in another way.
    pub fn indexes(&self) -> Option<Runs<'_>> {
        let (width, bytes) = self.bytes.split_first().unwrap_or((&0, &[]));
        let indexes = Runs { bytes, width: (*width).into(), count: self.count };
        matches!(self.encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY).then_some(indexes)
    }

    /// How many are true. They must be booleans, in the encoding `PLAIN` or `RLE`.
    pub fn count_trues(&self) -> Result<usize> {
        match self.encoding {
            Encoding::RLE if self.count > 0 => {
                let bytes = take_prefixed(&mut &self.bytes[..]).ok_or_else(truncated_page)?;
                Runs { bytes, width: 1, count: self.count }.count_of(1)
            }
            _ if self.count > self.bytes.len() * 8 => Err(truncated_page()),
            _ => Ok(count_ones(&self.bytes, self.count)),
        }
    }

    /// Borrows the values, which must be byte arrays in the encoding `PLAIN`. This is faster than [`Self::decode`],
    /// which keeps a reference count for each.
    pub fn plain_strings(&self) -> Result<Vec<&[u8]>> {
        let mut strings = Vec::with_capacity(self.count);
        let mut rest = &self.bytes[..];
        for _ in 0..self.count {
            strings.push(take_prefixed(&mut rest).ok_or_else(truncated_page)?);
        }
        Ok(strings)
    }

    /// Where each of [`Self::plain_strings`] lies in the page.
    pub(super) fn plain_string_places(&self) -> Result<Vec<Range<usize>>> {
        let mut places = Vec::with_capacity(self.count);
        let mut rest = &self.bytes[..];
        for _ in 0..self.count {
            let length = take_prefixed(&mut rest).ok_or_else(truncated_page)?.len();
            let end = self.bytes.len() - rest.len();
            places.push(end - length..end);
        }
        Ok(places)
    }

    /// Appends the values to `decoded`.
    pub fn decode<T: DataType>(&self, leaf: &ColumnDescriptor, decoded: &mut Vec<T::T>) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        // The `parquet` crate does not offer its decoders, so it is shown a column of one page that has no nulls.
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
        if values == self.count { Ok(()) } else { Err(truncated_page()) }
    }
}

/// Takes a length of four bytes from the front of `bytes`, and then that many bytes.
#[inline]
pub(super) fn take_prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    bytes.split_off(..u32::from_le_bytes(*length) as usize)
}

/// A chunk of a single page.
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
