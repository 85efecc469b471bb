//! What a scan works out before it looks at any file.

use std::ops::RangeInclusive;
use std::sync::Arc;

use stats_core::{Grain, Result, SchemaVersion};
use stats_lake::field::{Field, Kind};
use stats_lake::parquet::{Naming, ParquetFile};
use stats_lake::storage::Storage;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Entry, LiveFile, Placement, ScanRequest};
use crate::Depth;
use crate::options::Meter;
use crate::timeline::{Moment, Timeline};

/// A table without a time partition is summed under this key, whatever the hour of its version.
const WHOLE_TABLE: Moment = Moment { millis: 0, grain: Grain::Snapshot };
#[expect(clippy::reversed_empty_ranges, reason = "it is meant to be empty")]
pub(super) const NO_PERIODS: RangeInclusive<i64> = 0..=-1;

/// What a format knows of a table without looking at its files.
pub(crate) struct Outline {
    /// The monitored columns.
    pub(crate) fields: Vec<Field>,
    /// The columns that the table is partitioned by as they are.
    pub(crate) partition_fields: Vec<Field>,
    pub(crate) timeline: Option<Timeline>,
    pub(crate) naming: Arc<Naming>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) is_remote: bool,
    /// Whether the table has figures outside its data files. If not, their footers count as its metadata.
    pub(crate) has_metadata: bool,
    /// `None` for a table that was never written.
    pub(crate) version: Option<Version>,
    /// Anything else that the figures depend on.
    pub(crate) settings: String,
    pub(crate) notes: Vec<String>,
}

/// The version of a table that is being read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Version {
    pub(crate) id: Option<i64>,
    pub(crate) millis: i64,
}

/// What every step of a scan needs to know: an [`Outline`], and what was asked.
pub(crate) struct Plan {
    pub(crate) depth: Depth,
    /// The monitored columns, and their kinds packed closely.
    pub(crate) fields: Vec<Field>,
    pub(crate) kinds: Vec<Kind>,
    pub(crate) partition_fields: Vec<Field>,
    pub(crate) timeline: Option<Timeline>,
    pub(crate) naming: Arc<Naming>,
    storage: Arc<Storage>,
    pub(crate) is_remote: bool,
    pub(super) has_metadata: bool,
    pub(super) version: Option<Version>,
    /// The hour of the version.
    pub(super) hour: i64,
    /// The periods whose figures are wanted, by the keys under which they are summed.
    pub(super) window: RangeInclusive<i64>,
    /// A hash of everything but the files that the figures depend on.
    pub(super) settings: u64,
    pub(crate) progress: Meter,
    pub(super) notes: Vec<String>,
}

impl Plan {
    pub(crate) fn new(outline: Outline, request: &ScanRequest) -> Self {
        let (depth, hour) = (request.options.depth, Grain::Hour.floor(outline.version.map_or(0, |v| v.millis)));
        let timeline = outline.timeline.as_ref().map(Timeline::fingerprint);
        let rest = format!("{:?}", (env!("CARGO_PKG_VERSION"), depth, timeline, &outline.settings));
        Self {
            depth,
            // Stored figures are found by id, so neither the names nor the order of the columns matter.
            settings: outline.fields.iter().map(Field::fingerprint).fold(xxh3_64(rest.as_bytes()), u64::wrapping_add),
            kinds: outline.fields.iter().map(|field| field.kind).collect(),
            fields: outline.fields,
            partition_fields: outline.partition_fields,
            window: match outline.timeline {
                Some(_) => request.window.clone(),
                None if request.window.contains(&hour) => 0..=0,
                None => NO_PERIODS,
            },
            timeline: outline.timeline,
            naming: outline.naming,
            storage: outline.storage,
            is_remote: outline.is_remote,
            has_metadata: outline.has_metadata,
            version: outline.version,
            hour,
            progress: Meter::new(request.options.progress.clone()),
            notes: outline.notes,
        }
    }

    /// Where `by_partition` puts a file, if the table has a timeline.
    pub(crate) fn placement(&self, by_partition: impl FnOnce(&Timeline) -> Placement) -> Placement {
        self.timeline.as_ref().map_or(Placement::At(WHOLE_TABLE), by_partition)
    }

    /// Where an entry's partition or else its bounds put it.
    pub(super) fn place(&self, entry: &impl Entry) -> Placement {
        match self.placement(|timeline| entry.placement(timeline)) {
            Placement::ByRows => match self.span(entry) {
                Some([first, last]) if first == last => Placement::At(first),
                _ => Placement::ByRows,
            },
            placement => placement,
        }
    }

    /// The times that an entry without a time partition may have rows in.
    pub(super) fn possible_times(&self, entry: &impl Entry) -> RangeInclusive<i64> {
        self.span(entry).map_or(i64::MIN..=i64::MAX, |[first, last]| first.millis..=last.grain.next(last.millis) - 1)
    }

    fn span(&self, entry: &impl Entry) -> Option<[Moment; 2]> {
        self.timeline.as_ref()?.span(|field| entry.bounds(field))
    }

    /// The timestamp of the period that is summed under `start`, in a version of `hour`.
    pub(super) fn date(&self, start: i64, hour: i64) -> i64 {
        if self.timeline.is_some() { start } else { hour }
    }

    /// Ties the fingerprint of a period's files to the way in which their rows were placed.
    pub(super) fn period_fingerprint(&self, files: u64, grain: Grain) -> u64 {
        let timeline = self.timeline.as_ref().map_or(0, Timeline::fingerprint);
        xxh3_64_with_seed(&files.to_le_bytes(), timeline ^ grain as u64)
    }

    pub(super) fn opens_files(&self) -> bool {
        self.depth != Depth::Metadata || !self.has_metadata
    }

    /// Reads a file's footer.
    pub(crate) fn open(&self, file: &LiveFile) -> Result<ParquetFile> {
        ParquetFile::open(self.storage.object(&file.stored.location)?, &self.naming, self.fields.len())
    }

    pub(super) fn schema_version(&self) -> SchemaVersion {
        let columns = self.fields.iter().chain(&self.partition_fields).map(Field::column).collect();
        SchemaVersion { id: 0, since: self.version.map_or(0, |version| version.millis), columns }
    }
}
