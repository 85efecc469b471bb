use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;
use roaring::RoaringTreemap;
use stats_core::{Error, Result, Scalar};

use super::naming::KnownSchema;
use super::{BATCH_ROWS, Chunk, Cursor, Naming, Source, damaged};
use crate::field::Field;
use crate::storage::Object;
use crate::work::{Budget, Reservation};

/// Why a file that was cut off, or is still being written, cannot be opened.
pub const NO_FOOTER: &str = "it is truncated, or not a Parquet file";
/// The column chunks fetched together: enough to hide a request's latency, few enough for many workers at once.
const FETCH_BYTES: u64 = 8 << 20;
/// The column chunks that all workers hold together.
static CHUNKS: Budget = Budget::new(512 << 20);

/// A Parquet file whose footer has been read.
pub struct ParquetFile {
    object: Object,
    /// The end of the file, which for a small one is all of it.
    tail: Bytes,
    tail_start: u64,
    pub(super) metadata: ParquetMetaData,
    known: Arc<KnownSchema>,
}

impl ParquetFile {
    /// `columns` is about how many the file has, to fetch its footer in one request.
    pub fn open(object: Object, naming: &Naming, columns: usize) -> Result<Self> {
        let (size, mut tail) = object.generous_tail(256 * columns as u64)?;
        let length = match tail.last_chunk::<8>() {
            Some([length @ .., b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes(*length)) + 8,
            Some([_, _, _, _, b'P', b'A', b'R', b'E']) => return Err(Error::invalid("it is encrypted")),
            _ => return Err(Error::invalid(NO_FOOTER)),
        };
        if length > tail.len() as u64 {
            tail = object.range(size.checked_sub(length).ok_or_else(|| Error::invalid("it is truncated"))?..size)?;
        }
        let footer = &tail[tail.len() - length as usize..tail.len() - 8];
        let mut options = ParquetMetaDataOptions::new().with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let known = naming.recognise(footer).inspect(|known| options.set_schema(known.schema.clone()));
        let decode = |options| ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options));
        // Some writers put -1 for a null count that they do not know, for which the decoder refuses the whole footer.
        let metadata = decode(options.clone())
            .or_else(|_| decode(options.with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)))
            .map_err(damaged)?;
        // Such a count would pass for 0, or ask for terabytes of memory.
        if metadata.row_groups().iter().any(|group| !(0..=i32::MAX.into()).contains(&group.num_rows())) {
            return Err(Error::invalid("its footer is damaged: a row group has an impossible number of rows"));
        }
        let known = known.unwrap_or_else(|| naming.learn(footer, metadata.file_metadata().schema_descr_ptr()));
        Ok(Self { object, tail_start: size - tail.len() as u64, tail, metadata, known })
    }

    /// Whether any of its columns has a field id, of its own or from the mapping.
    pub fn has_field_ids(&self) -> bool {
        !self.known.layout.is_empty()
    }

    /// Files with the same schema mostly share this very one.
    pub fn schema(&self) -> &SchemaDescPtr {
        &self.known.schema
    }

    pub fn rows(&self) -> u64 {
        self.metadata.row_groups().iter().map(rows).sum()
    }

    pub fn source(&self, field: &Field) -> Result<Source> {
        self.known.layout.source(field, &self.metadata)
    }

    /// Calls `visit` with the position and the values of each row.
    pub fn for_each_row(
        &self,
        sources: &[Source],
        mut visit: impl FnMut(u64, &[Option<Scalar>]) -> Result<()>,
    ) -> Result<()> {
        self.row_groups().try_for_each(|(positions, group)| self.visit_rows(group, positions, sources, &mut visit))
    }

    /// Each row group that has rows, with their positions in the file.
    pub fn row_groups(&self) -> impl Iterator<Item = (Range<u64>, &RowGroupMetaData)> {
        self.metadata.row_groups().iter().filter(|group| rows(group) > 0).scan(0, |next, group| {
            let first = std::mem::replace(next, *next + rows(group));
            Some((first..*next, group))
        })
    }

    pub fn visit_rows(
        &self,
        group: &RowGroupMetaData,
        positions: Range<u64>,
        sources: &[Source],
        mut visit: impl FnMut(u64, &[Option<Scalar>]) -> Result<()>,
    ) -> Result<()> {
        let (mut cursors, _held) = self.cursors(group, sources)?;
        let mut batch = vec![None; BATCH_ROWS.min(rows(group) as usize) * sources.len()];
        for first in positions.clone().step_by(BATCH_ROWS) {
            let count = BATCH_ROWS.min((positions.end - first) as usize);
            for (column, cursor) in cursors.iter_mut().enumerate() {
                cursor.read(count, |row, value| {
                    batch[row * sources.len() + column] = value.cloned().map(Scalar::into_owned);
                })?;
            }
            let mut rows = (first..).zip(batch.chunks(sources.len().max(1)).take(count));
            rows.try_for_each(|(position, values)| visit(position, values))?;
        }
        Ok(())
    }

    /// Calls `visit` with the index and a cursor of each source, holding only a few columns in memory.
    pub fn visit_columns(
        &self,
        group: &RowGroupMetaData,
        sources: &[Source],
        mut visit: impl FnMut(usize, Cursor) -> Result<()>,
    ) -> Result<()> {
        let (mut first, mut bytes) = (0, 0);
        for (last, source) in sources.iter().enumerate() {
            bytes += source.leaf().map_or(0, |leaf| group.column(leaf).byte_range().1);
            if bytes >= FETCH_BYTES || last + 1 == sources.len() {
                let (cursors, _held) = self.cursors(group, &sources[first..=last])?;
                (first..).zip(cursors).try_for_each(|(index, cursor)| visit(index, cursor))?;
                (first, bytes) = (last + 1, 0);
            }
        }
        Ok(())
    }

    fn cursors<'a>(
        &self,
        group: &RowGroupMetaData,
        sources: &'a [Source],
    ) -> Result<(Vec<Cursor<'a>>, Reservation<'static>)> {
        let (chunks, held) = self.chunks(group, &sources.iter().filter_map(Source::leaf).collect::<Vec<_>>())?;
        let mut chunks = chunks.into_iter();
        let cursor = |source: &'a Source| Cursor::new(source, group, source.leaf().and_then(|_| chunks.next()));
        Ok((sources.iter().map(cursor).collect::<Result<_>>()?, held))
    }

    /// Fetches the chunks of `leaves` together. They count against the memory of all workers while the reservation is
    /// held, and a thread must hold only one.
    pub fn chunks(&self, group: &RowGroupMetaData, leaves: &[usize]) -> Result<(Vec<Chunk>, Reservation<'static>)> {
        let ranges = leaves.iter().map(|leaf| group.column(*leaf).byte_range());
        let ranges = ranges.map(|(start, length)| start..start.saturating_add(length));
        let size = self.tail_start + self.tail.len() as u64;
        if ranges.clone().any(|range| range.end > size) {
            return Err(Error::invalid("its footer points past its end"));
        }
        let missing: Vec<_> = ranges.clone().filter(|range| range.start < self.tail_start).collect();
        let held = CHUNKS.reserve(missing.iter().map(|range| range.end - range.start).sum());
        let mut fetched = if missing.is_empty() { Vec::new() } else { self.object.ranges(&missing)? }.into_iter();
        let chunk = |Range { start, end }: Range<u64>| match start.checked_sub(self.tail_start) {
            Some(offset) => Chunk { start, bytes: self.tail.slice(offset as usize..(end - self.tail_start) as usize) },
            None => Chunk { start, bytes: fetched.next().unwrap_or_default() },
        };
        Ok((ranges.map(chunk).collect(), held))
    }
}

pub(super) fn rows(group: &RowGroupMetaData) -> u64 {
    group.num_rows().unsigned_abs()
}

/// The places within a row group, which has the rows at `positions`, of those that are deleted.
pub fn deleted_in(deleted: &RoaringTreemap, positions: Range<u64>) -> impl Iterator<Item = usize> {
    let mut deleted = deleted.iter();
    deleted.advance_to(positions.start);
    deleted
        .take_while(move |position| *position < positions.end)
        .map(move |position| (position - positions.start) as usize)
}
