//! Puts the chunks of a `ReadRows` stream back together into rows.

use std::mem::take;

use kvstore_api::{Error, Result, TimedValue};

use crate::layout::VERSION;
use crate::layout::proto::read_rows_response::CellChunk;
use crate::layout::proto::read_rows_response::cell_chunk::RowStatus;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MergedRow {
    pub(crate) key: Vec<u8>,
    /// Every cell but the version, newest first within its column.
    pub(crate) cells: Vec<TimedValue>,
    pub(crate) version: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Merger {
    /// The rows that are whole, in order of key.
    pub(crate) rows: Vec<MergedRow>,
    row: MergedRow,
    in_version_family: bool,
    /// The timestamp and the value so far of a cell that continues in the next chunk.
    split_cell: Option<(i64, Vec<u8>)>,
}

impl Merger {
    pub(crate) fn push(&mut self, chunk: CellChunk) -> Result<()> {
        if chunk.row_status == Some(RowStatus::ResetRow(true)) {
            self.row = MergedRow::default();
            self.split_cell = None;
            return Ok(());
        }
        if self.row.key.is_empty() {
            if self.rows.last().map_or(&[][..], |last| &last.key) >= &chunk.row_key[..] {
                return Err(broken("a row has no key or is out of order"));
            }
            self.row.key = chunk.row_key;
        } else if !chunk.row_key.is_empty() && chunk.row_key != self.row.key {
            return Err(broken("a row began before the last was committed"));
        }
        if let Some(family) = chunk.family_name {
            self.in_version_family = family == VERSION;
        }
        let (micros, value) = match self.split_cell.take() {
            Some((micros, mut value)) => {
                value.extend(chunk.value);
                (micros, value)
            }
            None => (chunk.timestamp_micros, chunk.value),
        };
        if chunk.value_size > 0 {
            self.split_cell = Some((micros, value));
        } else if self.in_version_family {
            self.row.version = Some(value);
        } else {
            self.row.cells.push(TimedValue { millis: micros / 1000, bytes: value.into() });
        }
        if chunk.row_status == Some(RowStatus::CommitRow(true)) {
            if self.split_cell.is_some() {
                return Err(broken("a row was committed inside a cell"));
            }
            self.rows.push(take(&mut self.row));
        }
        Ok(())
    }

    /// Checks that the stream has ended between rows.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.row.key.is_empty() { Ok(()) } else { Err(broken("it ended inside a row")) }
    }
}

fn broken(how: &str) -> Error {
    Error::unavailable(format!("a stream of rows was broken: {how}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [&[u8]; 3] = [b"newest", b"", b"old"];

    /// One row's chunks, with each value cut into pieces of `size`.
    fn chunks(size: usize) -> Vec<CellChunk> {
        let mut chunks = Vec::new();
        for (value, millis) in VALUES.into_iter().zip([3, 2, 1]) {
            let pieces: Vec<_> = if value.is_empty() { vec![value] } else { value.chunks(size).collect() };
            chunks.extend(pieces.iter().enumerate().map(|(nth, piece)| CellChunk {
                timestamp_micros: if nth == 0 { millis * 1000 } else { 0 },
                value: piece.to_vec(),
                value_size: if nth + 1 < pieces.len() { value.len() as i32 } else { 0 },
                ..CellChunk::default()
            }));
        }
        chunks[0].row_key = b"row".to_vec();
        chunks[0].family_name = Some("cf".to_owned());
        chunks.last_mut().unwrap().row_status = Some(RowStatus::CommitRow(true));
        chunks
    }

    fn merge(chunks: impl IntoIterator<Item = CellChunk>) -> Result<Vec<MergedRow>> {
        let mut merger = Merger::default();
        chunks.into_iter().try_for_each(|chunk| merger.push(chunk))?;
        merger.finish().map(|()| merger.rows)
    }

    #[test]
    fn a_row_is_the_same_however_it_is_split_and_wherever_it_is_reset() {
        let cells = VALUES.into_iter().zip([3, 2, 1]).map(|(value, millis)| TimedValue { bytes: value.into(), millis });
        let expected = vec![MergedRow { key: b"row".to_vec(), cells: cells.collect(), version: None }];
        let reset = CellChunk { row_status: Some(RowStatus::ResetRow(true)), ..CellChunk::default() };
        for all in (1..=6).map(chunks) {
            assert_eq!(merge(all.clone()).unwrap(), expected);
            for cut in 1..all.len() {
                assert_eq!(merge([&all[..cut], std::slice::from_ref(&reset), &all].concat()).unwrap(), expected);
                assert!(merge(all[..cut].to_vec()).is_err());
            }
        }
    }

    #[test]
    fn a_repeated_row_is_an_error() {
        assert!(merge([chunks(9), chunks(9)].concat()).is_err());
    }
}
