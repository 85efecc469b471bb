//! A Parquet file of a table.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, RowGroupMetaData};
use parquet::schema::types::SchemaDescPtr;
use roaring::RoaringTreemap;
use stats_core::{Result, Scalar};

use super::budget::{Budget, Holder, Reservation};
use super::chunk::{Chunk, ChunkLocation};
use super::coded::{self, Coded};
use super::cursor::{BATCH_ROWS, Cursor};
use super::footer::{Tail, rows};
use super::layout::Source;
use super::lists::{self, List};
use super::naming::{KnownSchema, Naming};
use super::statistics;
use super::trust::Writer;
use crate::field::{Field, FieldKind};
use crate::figures::Figures;
use crate::storage::Object;

/// A guess at the footer's size, for each column.
const FOOTER_BYTES_PER_COLUMN: u64 = 256;
/// Limits the size of the chunks that all threads hold at one time.
static CHUNKS: Budget = Budget::new(512 << 20);

/// A table's Parquet file, whose footer has been read.
pub struct ParquetFile {
    object: Object,
    tail: Tail,
    metadata: ParquetMetaData,
    writer: Writer,
    known: Arc<KnownSchema>,
    holder: Holder,
}

impl ParquetFile {
    /// Reads the footer. `columns` is about how many the file has, so that one request is enough.
    pub fn open(object: Object, naming: &Naming, columns: usize) -> Result<Self> {
        let tail = Tail::fetch(&object, FOOTER_BYTES_PER_COLUMN * columns as u64)?;
        let mut options = ParquetMetaDataOptions::new();
        let known = naming.recognise(tail.footer()).inspect(|known| options.set_schema(known.schema.clone()));
        let metadata = tail.decode_footer(options)?;
        let known = known.unwrap_or_else(|| naming.learn(tail.footer(), metadata.file_metadata().schema_descr_ptr()));
        let writer = Writer::of(metadata.file_metadata().created_by());
        Ok(Self { object, tail, metadata, writer, known, holder: naming.holder.clone() })
    }

    /// Whether any of its columns has a field id, of its own or from the mapping.
    pub fn has_field_ids(&self) -> bool {
        !self.known.layout.is_empty()
    }

    /// Its schema. Files with equal schemas mostly share one pointer, which makes them cheap to compare.
    pub fn schema(&self) -> &SchemaDescPtr {
        &self.known.schema
    }

    /// The number of its rows, deleted or not.
    pub fn rows(&self) -> u64 {
        self.metadata.row_groups().iter().map(rows).sum()
    }

    /// Where the values of a table's column come from in this file.
    pub fn source(&self, field: &Field) -> Result<Source> {
        self.known.layout.source(field, &self.metadata)
    }

    /// What this file calls a table's column, after the names of the structs around it. `None` if it lacks the column.
    pub(crate) fn path_of(&self, field: &Field) -> Option<&[String]> {
        let leaf = self.known.schema.columns().get(self.known.layout.first_leaf(field)?)?;
        leaf.path().parts().get(..=field.parents.len())
    }

    /// What the footer says about a column, as far as it can be trusted.
    pub fn footer_figures(&self, source: &Source, kind: FieldKind) -> Figures {
        statistics::figures(&self.metadata, self.writer, source, kind)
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

    /// As [`Self::for_each_row`], for one of [`Self::row_groups`].
    pub fn visit_rows(
        &self,
        group: &RowGroupMetaData,
        positions: Range<u64>,
        sources: &[Source],
        mut visit: impl FnMut(u64, &[Option<Scalar>]) -> Result<()>,
    ) -> Result<()> {
        let (chunks, _reservation) = self.chunks_of(group, sources)?;
        let cursors = sources.iter().zip(chunks).map(|(source, chunk)| Cursor::new(source, chunk));
        let mut cursors = cursors.collect::<Result<Vec<_>>>()?;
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

    /// Calls `visit` with the index and the pages of one source after another, holding only a few columns in memory.
    pub fn visit_columns(
        &self,
        group: &RowGroupMetaData,
        sources: &[Source],
        mut visit: impl FnMut(usize, &Coded),
    ) -> Result<()> {
        let mut first = 0;
        let mut bytes = 0;
        for (last, source) in sources.iter().enumerate() {
            bytes += source.leaf().map_or(Ok(0), |leaf| self.chunk_bytes(group, leaf))?;
            if bytes >= self.fetch_bytes() || last + 1 == sources.len() {
                let (chunks, _reservation) = self.chunks_of(group, &sources[first..=last])?;
                for (index, chunk) in (first..).zip(chunks) {
                    coded::read(&sources[index], chunk, rows(group) as usize, &mut |page| visit(index, page))?;
                }
                first = last + 1;
                bytes = 0;
            }
        }
        Ok(())
    }

    /// The size of the chunks that are best fetched together.
    pub fn fetch_bytes(&self) -> u64 {
        self.object.batch_bytes()
    }

    /// Calls `visit` with the index and the value of each row of a group whose list or map is not null.
    pub fn visit_lists(&self, group: &RowGroupMetaData, field: &Field, visit: impl FnMut(usize, List)) -> Result<()> {
        let leaf = self.known.layout.last_leaf(field);
        let Some((leaf, level)) = leaf.filter(|(leaf, _)| group.column(*leaf).column_descr().max_rep_level() > 0)
        else {
            return Ok(());
        };
        let (chunks, _reservation) = self.chunks(group, &[leaf])?;
        lists::read(&chunks[0], level, rows(group) as usize, visit)
    }

    /// As [`Self::chunks`], with one for each source that has a leaf.
    fn chunks_of(
        &self,
        group: &RowGroupMetaData,
        sources: &[Source],
    ) -> Result<(Vec<Option<Chunk>>, Reservation<'static>)> {
        let leaves: Vec<_> = sources.iter().filter_map(Source::leaf).collect();
        let (chunks, reservation) = self.chunks(group, &leaves)?;
        let mut chunks = chunks.into_iter();
        Ok((sources.iter().map(|source| source.leaf().and_then(|_| chunks.next())).collect(), reservation))
    }

    /// The size of a leaf's chunk in the file.
    pub fn chunk_bytes(&self, group: &RowGroupMetaData, leaf: usize) -> Result<u64> {
        let range = self.locate(group, leaf)?.range();
        Ok(range.end - range.start)
    }

    fn locate(&self, group: &RowGroupMetaData, leaf: usize) -> Result<ChunkLocation> {
        ChunkLocation::new(group.column(leaf), self.tail.file_size())
    }

    /// Fetches the chunks of `leaves` together. They count against the memory of all threads until the reservation is
    /// dropped. A thread that asks for a second reservation while it holds one may wait for ever.
    pub fn chunks(&self, group: &RowGroupMetaData, leaves: &[usize]) -> Result<(Vec<Chunk>, Reservation<'static>)> {
        let locations = leaves.iter().map(|leaf| self.locate(group, *leaf)).collect::<Result<Vec<_>>>()?;
        let missing: Vec<_> =
            locations.iter().map(ChunkLocation::range).filter(|range| self.tail.get(range).is_none()).collect();
        let reservation = CHUNKS.reserve(missing.iter().map(|range| range.end - range.start).sum(), &self.holder);
        let mut fetched = if missing.is_empty() { Vec::new() } else { self.object.ranges(&missing)? }.into_iter();
        let chunks = leaves.iter().zip(locations).map(|(leaf, location)| {
            let bytes = self.tail.get(&location.range()).or_else(|| fetched.next()).unwrap_or_default();
            Chunk::fetched(group.column(*leaf).column_descr_ptr(), location, bytes)
        });
        Ok((chunks.collect(), reservation))
    }
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetFile").field("rows", &self.rows()).finish_non_exhaustive()
    }
}

/// The deleted rows of the row group that has the rows at `positions`, counted from the start of that group.
pub fn deleted_in(deleted: &RoaringTreemap, positions: Range<u64>) -> impl Iterator<Item = usize> {
    let mut deleted = deleted.iter();
    deleted.advance_to(positions.start);
    deleted
        .take_while(move |position| *position < positions.end)
        .map(move |position| (position - positions.start) as usize)
}
