//! The presence of a flat Parquet column, read from its definition levels without decoding any value.
//! Those levels are one bit each, in runs and packed groups, so they are almost the bitmap already.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use zstd::stream::read::Decoder;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::parquet_footer::Chunk;
use crate::bits;

fn damaged() -> ParquetError {
    ParquetError::General("a page's definition levels are cut short".into())
}

/// Reads one column after another. It undoes Zstandard itself, and only as far as the levels reach: the `parquet` crate
/// would make a context for each chunk, which takes longer than reading a small one.
#[derive(Default)]
pub(super) struct LevelReader {
    zstd: Option<DCtx<'static>>,
    levels: Vec<u8>,
}

impl LevelReader {
    /// Sets bit `i` of `out` where row `rows.start + i` of the column chunk is not null.
    pub(super) fn read(
        &mut self,
        file: &Arc<impl ChunkReader>,
        column: &ColumnDescPtr,
        chunk: Chunk,
        rows: Range<usize>,
        out: &mut [u64],
    ) -> Result<()> {
        let is_zstd = matches!(chunk.codec, Compression::ZSTD(_));
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_data_page_offset(chunk.start.cast_signed())
            .set_total_compressed_size(chunk.len.cast_signed())
            .set_compression(if is_zstd { Compression::UNCOMPRESSED } else { chunk.codec });
        let mut pages = SerializedPageReader::new(file.clone(), &metadata.build()?, rows.end, None)?;
        let mut sink = Sink { rows, out, at: 0 };
        while sink.at < sink.rows.end {
            let next = pages.peek_next_page()?.ok_or_else(damaged)?;
            let len = if next.is_dict { 0 } else { next.num_levels.or(next.num_rows).ok_or_else(damaged)? };
            let end = sink.at + len;
            if len == 0 || end <= sink.rows.start {
                pages.skip_next_page()?;
            } else {
                match pages.get_next_page()?.ok_or_else(damaged)? {
                    Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
                        sink.runs(self.levels_in(&buf, is_zstd, None)?, end)?;
                    }
                    // The deprecated coding: no runs, and the highest bit first.
                    Page::DataPage { buf, .. } => {
                        let packed = self.levels_in(&buf, is_zstd, Some(len.div_ceil(8)))?;
                        sink.packed(&packed.iter().map(|byte| byte.reverse_bits()).collect::<Vec<_>>(), len);
                    }
                    // Its levels are never compressed.
                    Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, .. } => {
                        let start = rep_levels_byte_len as usize;
                        sink.runs(buf.get(start..start + def_levels_byte_len as usize).ok_or_else(damaged)?, end)?;
                    }
                    Page::DictionaryPage { .. } => return Err(damaged()),
                }
            }
            sink.at = end;
        }
        bits::clear_tail(sink.out, sink.rows.len());
        Ok(())
    }

    /// The first `len` bytes of a page or, without a `len`, those that follow their length.
    fn levels_in(&mut self, mut page: &[u8], is_zstd: bool, len: Option<usize>) -> Result<&[u8]> {
        let contents: &mut dyn Read = if is_zstd {
            let context = self.zstd.get_or_insert_with(DCtx::create);
            context.reset(ResetDirective::SessionOnly).map_err(|_| damaged())?;
            &mut Decoder::with_context(page, context)
        } else {
            &mut page
        };
        let mut prefix = [0; 4];
        let len = match len {
            Some(len) => len,
            None => contents.read_exact(&mut prefix).map(|()| u32::from_le_bytes(prefix) as usize)?,
        };
        self.levels.clear();
        let read = contents.take(len as u64).read_to_end(&mut self.levels)?;
        if read == len { Ok(&self.levels) } else { Err(damaged()) }
    }
}

/// Takes a chunk's levels in order and keeps those of `rows`.
struct Sink<'a> {
    rows: Range<usize>,
    out: &'a mut [u64],
    /// The row of the next level.
    at: usize,
}

impl Sink<'_> {
    /// Reads Parquet's hybrid of runs and packed groups, up to the row `end`.
    fn runs(&mut self, mut bytes: &[u8], end: usize) -> Result<()> {
        while self.at < end.min(self.rows.end) {
            let (mut header, mut shift) = (0, 0);
            loop {
                let byte = bytes.split_off_first().filter(|_| shift < 35).ok_or_else(damaged)?;
                header |= usize::from(byte & 0x7f) << shift;
                shift += 7;
                if byte & 0x80 == 0 {
                    break;
                }
            }
            let left = end - self.at;
            if header & 1 == 1 {
                let len = (header / 2 * 8).min(left);
                if bytes.len() < len.div_ceil(8) {
                    return Err(damaged());
                }
                self.packed(bytes, len);
                bytes = &bytes[len.div_ceil(8)..];
            } else if *bytes.split_off_first().ok_or_else(damaged)? == 0 {
                self.at += (header / 2).min(left);
            } else {
                self.put((header / 2).min(left), |_| !0);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn packed(&mut self, bytes: &[u8], len: usize) {
        self.put(len, |level| bits::load(bytes, level / 8) >> (level % 8));
    }

    /// Takes `len` levels. `levels_from(i)` gives at least 56 of them, from the `i`th on.
    #[inline(always)]
    fn put(&mut self, len: usize, levels_from: impl Fn(usize) -> u64) {
        let (mut row, end) = (self.at.max(self.rows.start), (self.at + len).min(self.rows.end));
        while row < end {
            let levels = levels_from(row - self.at) & bits::low_mask((end - row).min(56));
            let bit = row - self.rows.start;
            self.out[bit / 64] |= levels << (bit % 64);
            if let Some(next) = self.out.get_mut(bit / 64 + 1) {
                *next |= levels >> 1 >> (63 - bit % 64);
            }
            row += 56;
        }
        self.at += len;
    }
}
