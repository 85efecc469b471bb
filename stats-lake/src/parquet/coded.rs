//! Reads a column page by page, as one small code for each row.
//!
//! Most pages have few different values. So whoever groups, counts or hashes rows does the costly part once for each
//! entry, and only looks the result up for each row.

use std::ops::Range;
use std::rc::Rc;

use parquet::column::page::Page;
use stats_core::{Error, Result};

use super::chunk::Chunk;
use super::conversion::Conversion;
use super::cursor::{BATCH_ROWS, Cursor};
use super::entries::Entries;
use super::error::{damaged, too_few_rows};
use super::layout::Source;
use super::page::DataPage;
use super::values::EncodedValues;

/// Some rows of one column in a row group.
#[derive(Debug)]
pub struct Coded<'a> {
    /// Their positions in the group.
    pub rows: Range<usize>,
    /// For each of them, the code of its value.
    pub codes: &'a [u32],
    /// The values.
    pub entries: &'a Rc<Entries>,
    /// Whether the entries are a dictionary, which many rows and pages share.
    pub is_shared: bool,
    /// If not, no row is null.
    pub may_have_nulls: bool,
}

/// Something for each entry, which is kept for as long as the pages share their entries.
#[derive(Debug)]
pub struct PerEntry<T>(Option<(Rc<Entries>, T)>);

impl<T> Default for PerEntry<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> PerEntry<T> {
    /// What `make` gives for the entries of `page`.
    #[inline(always)]
    pub fn of(&mut self, page: &Coded, make: impl FnOnce(&Entries) -> T) -> &mut T {
        self.0.take_if(|(entries, _)| !Rc::ptr_eq(entries, page.entries));
        &mut self.0.get_or_insert_with(|| (page.entries.clone(), make(page.entries))).1
    }
}

/// `chunk` is that of the source's leaf, if it has one.
pub(super) fn read(source: &Source, chunk: Option<Chunk>, rows: usize, visit: &mut dyn FnMut(&Coded)) -> Result<()> {
    let value = match (source, &chunk) {
        (Source::Values { conversion, .. }, Some(chunk)) => return read_pages(chunk, *conversion, rows, visit),
        (Source::Values { .. }, None) => return Err(too_few_rows()),
        (Source::Constant(value), _) => value.as_ref(),
        (Source::Presence { value, .. }, _) => Some(value),
    };
    let entries = &Rc::new(Entries::of(value));
    let mut cursor = Cursor::new(source, chunk)?;
    for first in (0..rows).step_by(BATCH_ROWS) {
        let codes = &mut vec![0; BATCH_ROWS.min(rows - first)];
        cursor.read(codes.len(), |row, value| codes[row] = if value.is_some() { 0 } else { entries.null_code() })?;
        visit(&Coded { rows: first..first + codes.len(), codes, entries, is_shared: true, may_have_nulls: true });
    }
    Ok(())
}

fn read_pages(chunk: &Chunk, conversion: Conversion, rows: usize, visit: &mut dyn FnMut(&Coded)) -> Result<()> {
    let decode = |values: &EncodedValues| Entries::decode(values, chunk.leaf(), conversion).map(Rc::new);
    let mut dictionary = None;
    let mut first = 0;
    for page in chunk.pages()? {
        let page = page.map_err(damaged)?;
        if let Page::DictionaryPage { .. } = page {
            if dictionary.replace(decode(&EncodedValues::of_dictionary(&page))?).is_some() {
                return Err(Error::invalid("a column has two dictionaries"));
            }
            continue;
        }
        let page = DataPage::new(&page, chunk.leaf(), rows - first)?;
        let (entries, codes) = match page.values.indexes() {
            Some(indexes) => {
                let entries = dictionary.clone().unwrap_or_else(|| Rc::new(Entries::of(None)));
                let codes = indexes.expand(entries.null_code() as usize)?;
                (entries, codes)
            }
            None => (decode(&page.values)?, (0..page.values.count as u32).collect()),
        };
        visit(&Coded {
            rows: first..first + page.rows,
            codes: &page.with_nulls(codes, entries.null_code())?,
            entries: &entries,
            is_shared: page.values.indexes().is_some(),
            may_have_nulls: page.values.count < page.rows,
        });
        first += page.rows;
        // Some writers overstate a chunk's size, so what follows its last row need not be a page.
        if first == rows {
            return Ok(());
        }
    }
    Err(too_few_rows())
}
