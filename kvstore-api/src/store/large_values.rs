//! Large values, which are cut into chunks that have rows of their own. A small pointer is stored in the value's place.
//!
//! Chunks are written under a fresh id before their pointer, and removed after it. So a reader either gets a whole
//! value, or misses a chunk and reads the pointer again.

use bytes::{Buf, BufMut, Bytes};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::layout::{Address, internal_row};
use super::operation::Operation;
use crate::backend::{Row, RowRead, Span, Write};
use crate::kv_store::only;
use crate::{DAY_MILLIS, Error, MAX_VALUE_BYTES, Result, TimedValue};

/// Larger values are cut into chunks. A full row of cells of this size fits every database.
const INLINE_BYTES: usize = 64 << 10;
/// The start of every pointer. A value that happens to start with it is stored in chunks too, so the two are never
/// confused.
const MAGIC: &[u8] = b"\xff\0fwspill\x01";
const POINTER_BYTES: usize = MAGIC.len() + 16 + 4 + 2 + 16;

pub(super) fn needs_chunks(value: &[u8]) -> bool {
    value.len() > INLINE_BYTES || is_pointer(value)
}

pub(super) fn is_pointer(stored: &[u8]) -> bool {
    stored.starts_with(MAGIC)
}

/// Whether `stored`, a value or a pointer, stands for `value`.
pub(super) fn stands_for(stored: &[u8], value: &[u8]) -> Result<bool> {
    Ok(Pointer::decode(stored)?.map_or(stored == value, |pointer| pointer.matches(value)))
}

/// The length of the value that `stored` stands for.
pub(super) fn length(stored: &[u8]) -> Result<usize> {
    Ok(Pointer::decode(stored)?.map_or(stored.len(), |pointer| pointer.length as usize))
}

/// The pieces of one large value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Chunks {
    pub(super) id: u128,
    pub(super) count: u16,
}

impl Chunks {
    /// The chunks that `stored` points to, if it is a pointer.
    pub(super) fn of(stored: &[u8]) -> Result<Option<Self>> {
        Ok(Pointer::decode(stored)?.map(|pointer| pointer.chunks))
    }

    pub(super) fn rows(self) -> impl Iterator<Item = Row> {
        (0..self.count).map(move |nth| internal_row(format!("\0chunk#{:032x}#{nth}", self.id)))
    }
}

struct Pointer {
    chunks: Chunks,
    length: u32,
    checksum: u128,
}

impl Pointer {
    fn encode(&self) -> Bytes {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u128(self.chunks.id);
        bytes.put_u32(self.length);
        bytes.put_u16(self.chunks.count);
        bytes.put_u128(self.checksum);
        bytes.into()
    }

    fn decode(stored: &[u8]) -> Result<Option<Self>> {
        let Some(mut rest) = stored.strip_prefix(MAGIC) else { return Ok(None) };
        let pointer = (stored.len() == POINTER_BYTES)
            .then(|| (rest.get_u128(), rest.get_u32(), rest.get_u16(), rest.get_u128()))
            .map(|(id, length, count, checksum)| Self { chunks: Chunks { id, count }, length, checksum })
            .filter(|pointer| pointer.length as usize <= MAX_VALUE_BYTES);
        pointer.map(Some).ok_or_else(|| Error::corrupt("the pointer to a large value is damaged"))
    }

    fn matches(&self, value: &[u8]) -> bool {
        value.len() == self.length as usize && xxh3_128(value) == self.checksum
    }
}

/// A cell's chunks are dated a day after it, so that they never expire first.
fn chunk_millis(cell_millis: i64) -> i64 {
    cell_millis + DAY_MILLIS
}

impl Operation<'_> {
    /// Cuts a value up. Returns its pointer, the chunks that this points to, and the contents of each chunk.
    pub(super) fn cut(&self, TimedValue { bytes, millis }: &TimedValue) -> (TimedValue, Chunks, Vec<TimedValue>) {
        let pieces = bytes.chunks(self.driver.limits.chunk_bytes);
        let chunks = Chunks { id: Uuid::new_v4().as_u128(), count: pieces.len() as u16 };
        let pointer = Pointer { chunks, length: bytes.len() as u32, checksum: xxh3_128(bytes) };
        let pieces = pieces.map(|piece| TimedValue { bytes: bytes.slice_ref(piece), millis: chunk_millis(*millis) });
        (TimedValue { bytes: pointer.encode(), millis: *millis }, chunks, pieces.collect())
    }

    /// Writes the chunks of large cells, and gives their pointers.
    pub(super) async fn write_cell_chunks(&self, cells: &[(&Address, TimedValue)]) -> Vec<Result<TimedValue>> {
        let mut pointers = Vec::new();
        let mut owners = Vec::new();
        let mut writes = Vec::new();
        for (pointer, chunks, pieces) in cells.iter().map(|(_, cell)| self.cut(cell)) {
            writes.extend(chunks.rows().zip(pieces).map(|(row, piece)| Write::Put(row, vec![piece])));
            owners.resize(writes.len(), pointers.len());
            pointers.push(Ok(pointer));
        }
        for (owner, result) in owners.into_iter().zip(self.driver.write(writes, &self.terms).await) {
            if let Err(error) = result {
                pointers[owner] = Err(error);
            }
        }
        pointers
    }

    /// The value that `stored` stands for. If it is replaced while its chunks are read, this returns the new value, or
    /// `None` after a delete.
    pub(super) async fn resolve(&self, address: &Address, mut stored: TimedValue) -> Result<Option<TimedValue>> {
        let budget = self.driver.retry_budget();
        while let Some(pointer) = Pointer::decode(&stored.bytes)? {
            if let Some(bytes) = self.assemble(address, pointer.chunks).await?.filter(|bytes| pointer.matches(bytes)) {
                return Ok(Some(TimedValue { bytes, millis: stored.millis }));
            }
            match self.stored_at(address, stored.millis).await? {
                None => return Ok(None),
                Some(again) if again == stored => {
                    return Err(Error::corrupt("part of a large value is lost or damaged"));
                }
                Some(again) => stored = again,
            }
            if !budget.wait().await {
                return Err(Error::unavailable("a large value is being replaced faster than it can be read"));
            }
        }
        Ok(Some(stored))
    }

    async fn assemble(&self, address: &Address, chunks: Chunks) -> Result<Option<Bytes>> {
        let pieces: Result<Option<Vec<_>>> = if address.month.is_some() {
            let reads: Vec<_> = chunks.rows().map(|row| RowRead::newest(row, 1).with_values()).collect();
            self.driver.read(&reads).await.into_iter().map(|cells| Ok(cells?.pop().map(|cell| cell.bytes))).collect()
        } else {
            let found = self.driver.read_plain(&chunks.rows().collect::<Vec<_>>()).await;
            found.into_iter().map(|plain| Ok(plain?.map(|plain| plain.value.bytes))).collect()
        };
        Ok(pieces?.map(|mut pieces| if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat().into() }))
    }

    /// What is stored at `place`: the plain value, or the cell at `millis`.
    async fn stored_at(&self, address: &Address, millis: i64) -> Result<Option<TimedValue>> {
        if address.month.is_none() {
            return Ok(self.driver.plain(&address.row()).await?.map(|plain| plain.value));
        }
        Ok(only(self.driver.read(&[RowRead::within(address.row(), Span::at(millis))]).await)?.pop())
    }

    /// Removes the chunks of `cells`, which have been replaced or deleted. Cells that are not pointers are skipped.
    ///
    /// A failure is ignored, because the caller's own write is done. The chunks then stay until they expire.
    pub(super) async fn remove_cell_chunks(&self, mut cells: Vec<(&Address, TimedValue)>) {
        cells.retain(|(_, cell)| is_pointer(&cell.bytes));
        if self.driver.backend.orders_writes_by_client_clock() {
            // The write may have lost to an earlier one from a client whose clock is ahead. Then the old cell still
            // needs its chunks.
            let reads: Vec<_> =
                cells.iter().map(|(address, cell)| RowRead::within(address.row(), Span::at(cell.millis))).collect();
            let mut found = self.driver.read(&reads).await.into_iter();
            cells.retain(|(_, cell)| found.next().is_some_and(|found| found.is_ok_and(|found| !found.contains(cell))));
        }
        let mut deletes = Vec::new();
        for (_, cell) in cells {
            let rows = Chunks::of(&cell.bytes).into_iter().flatten().flat_map(Chunks::rows);
            deletes.extend(rows.map(|row| Write::Delete(row, Span::at(chunk_millis(cell.millis)))));
        }
        self.driver.write(deletes, &self.terms).await;
    }
}
