//! Streams the entries of a manifest, decoding only the fields that statistics need. Fields are found by id.

use stats_core::{Error, Result};

use super::manifest_list::ManifestFile;
use super::metrics::{Metrics, Slots};
use super::table::IcebergTable;
use crate::avro::{AvroReader, Damaged, Decoder, Shape, Share};
use crate::field::Raw;

const STATUS: i32 = 0;
const SNAPSHOT_ID: i32 = 1;
const DATA_FILE: i32 = 2;
const SEQUENCE_NUMBER: i32 = 3;
const FILE_PATH: i32 = 100;
const FILE_FORMAT: i32 = 101;
const PARTITION: i32 = 102;
const RECORD_COUNT: i32 = 103;
const VALUE_COUNTS: i32 = 109;
const NULL_COUNTS: i32 = 110;
const LOWER_BOUNDS: i32 = 125;
const UPPER_BOUNDS: i32 = 128;
const CONTENT: i32 = 134;
const EQUALITY_IDS: i32 = 135;
const NAN_COUNTS: i32 = 137;
const REFERENCED_DATA_FILE: i32 = 143;
const CONTENT_OFFSET: i32 = 144;
const CONTENT_SIZE: i32 = 145;

const NAMES: &[(&str, i32)] = &[
    ("status", STATUS),
    ("snapshot_id", SNAPSHOT_ID),
    ("data_file", DATA_FILE),
    ("sequence_number", SEQUENCE_NUMBER),
    ("file_path", FILE_PATH),
    ("file_format", FILE_FORMAT),
    ("partition", PARTITION),
    ("record_count", RECORD_COUNT),
    ("value_counts", VALUE_COUNTS),
    ("null_value_counts", NULL_COUNTS),
    ("lower_bounds", LOWER_BOUNDS),
    ("upper_bounds", UPPER_BOUNDS),
    ("content", CONTENT),
    ("equality_ids", EQUALITY_IDS),
    ("nan_value_counts", NAN_COUNTS),
    ("referenced_data_file", REFERENCED_DATA_FILE),
    ("content_offset", CONTENT_OFFSET),
    ("content_size_in_bytes", CONTENT_SIZE),
];

const STATUS_DELETED: i64 = 2;
pub(super) const CONTENT_DATA: i64 = 0;
pub(super) const CONTENT_EQUALITY_DELETES: i64 = 2;

/// One live data or delete file.
#[derive(Default)]
pub(super) struct ManifestEntry<'a> {
    pub(super) sequence_number: i64,
    pub(super) snapshot_id: Option<i64>,
    pub(super) content: i64,
    pub(super) path: &'a [u8],
    pub(super) format: &'a [u8],
    /// Each value with its partition field's id, if the manifest records it.
    pub(super) partition: Vec<(Option<i32>, Option<Raw<'a>>)>,
    /// `None` where a writer put -1 for a count that it did not know.
    pub(super) rows: Option<u64>,
    pub(super) metrics: Metrics<'a>,
    pub(super) equality_ids: Vec<i32>,
    pub(super) referenced_data_file: Option<&'a [u8]>,
    pub(super) content_offset: Option<i64>,
    pub(super) content_size: Option<i64>,
}

impl ManifestEntry<'_> {
    #[inline]
    pub(super) fn has_format(&self, name: &str) -> bool {
        self.format.eq_ignore_ascii_case(name.as_bytes())
    }

    pub(super) fn path(&self) -> String {
        String::from_utf8_lossy(self.path).into_owned()
    }
}

/// One thread's buffers for reading manifests.
pub(super) struct ManifestReader<'t> {
    table: &'t IcebergTable,
    slots: &'t Slots,
    avro: AvroReader,
    /// This is empty between blocks. It is kept only to reuse its allocation.
    metrics: Metrics<'static>,
}

impl<'t> ManifestReader<'t> {
    /// A reader that keeps the metrics of the columns in `slots`.
    pub(super) fn new(table: &'t IcebergTable, slots: &'t Slots) -> Self {
        Self {
            table,
            slots,
            avro: AvroReader::new(|shape| shape.fill_in_ids(NAMES, Some(PARTITION))),
            metrics: Metrics::default(),
        }
    }

    /// Calls `visit` for each live entry, and returns their number.
    pub(super) fn read(
        &mut self,
        manifest: &ManifestFile,
        share: Share,
        mut visit: impl FnMut(&ManifestEntry) -> Result<()>,
    ) -> Result<u64> {
        let mut live = 0;
        let mut refusal = None;
        let read = self.table.read("manifest", &manifest.path, |file| {
            self.avro.read(file.stream()?, share, |shape, count, records| {
                let mut entry =
                    ManifestEntry { metrics: std::mem::take(&mut self.metrics), ..ManifestEntry::default() };
                for _ in 0..count {
                    if decode(records, shape, manifest, self.slots, &mut entry)? {
                        live += 1;
                        visit(&entry).inspect_err(|error| refusal = Some(error.clone()))?;
                    }
                }
                self.metrics = entry.metrics.recycle();
                Ok(())
            })
        });
        // An error of `visit` is passed on as it is, without the name of the manifest.
        refusal.map_or(read.map(|_| live), Err)
    }
}

impl IcebergTable {
    /// Refuses a truncated manifest. One that was cut off between two blocks is valid Avro, but has fewer entries or
    /// bytes than the manifest list says.
    pub(super) fn check_entries(&self, manifest: &ManifestFile, found: u64) -> Result<()> {
        self.read("manifest", &manifest.path, |file| match manifest.live_files {
            Some(listed) if found < listed => {
                Err(Error::invalid(format!("it is truncated: it has {found} of {listed} files")))
            }
            None if file.tail(1)?.0 < manifest.length => Err(Error::invalid("it is truncated")),
            _ => Ok(()),
        })
    }
}

/// Decodes the next entry into `entry`, and says whether it is live.
fn decode<'a>(
    input: &mut Decoder<'a>,
    shape: &Shape,
    manifest: &ManifestFile,
    slots: &Slots,
    entry: &mut ManifestEntry<'a>,
) -> Result<bool, Damaged> {
    let mut status = None;
    entry.sequence_number = manifest.sequence_number;
    entry.snapshot_id = manifest.snapshot_id;
    for member in input.members(shape)? {
        match member.id.unwrap_or(-1) {
            STATUS => status = input.integer(&member.shape)?,
            SNAPSHOT_ID => entry.snapshot_id = input.integer(&member.shape)?.or(manifest.snapshot_id),
            SEQUENCE_NUMBER => {
                entry.sequence_number = input.integer(&member.shape)?.unwrap_or(manifest.sequence_number)
            }
            DATA_FILE => decode_file(input, &member.shape, slots, entry)?,
            _ => input.skip(&member.shape)?,
        }
    }
    let status = status.filter(|status| (0..=STATUS_DELETED).contains(status) && !entry.path.is_empty());
    Ok(status.ok_or(Damaged)? != STATUS_DELETED)
}

fn decode_file<'a>(
    input: &mut Decoder<'a>,
    shape: &Shape,
    slots: &Slots,
    entry: &mut ManifestEntry<'a>,
) -> Result<(), Damaged> {
    entry.partition.clear();
    entry.equality_ids.clear();
    entry.metrics.reset(slots);
    for member in input.members(shape)? {
        let shape = &member.shape;
        match member.id.unwrap_or(-1) {
            CONTENT => entry.content = input.integer(shape)?.unwrap_or(CONTENT_DATA),
            FILE_PATH => entry.path = input.binary(shape)?.ok_or(Damaged)?,
            FILE_FORMAT => entry.format = input.binary(shape)?.ok_or(Damaged)?,
            PARTITION => {
                for member in input.members(shape)? {
                    entry.partition.push((member.id, input.primitive(&member.shape)?));
                }
            }
            RECORD_COUNT => entry.rows = input.integer(shape)?.and_then(|rows| rows.try_into().ok()),
            VALUE_COUNTS => entry.metrics.decode_counts(input, shape, slots, |column| &mut column.values)?,
            NULL_COUNTS => entry.metrics.decode_counts(input, shape, slots, |column| &mut column.nulls)?,
            NAN_COUNTS => entry.metrics.decode_counts(input, shape, slots, |column| &mut column.nans)?,
            LOWER_BOUNDS => entry.metrics.decode_bounds(input, shape, slots, |column| &mut column.lower)?,
            UPPER_BOUNDS => entry.metrics.decode_bounds(input, shape, slots, |column| &mut column.upper)?,
            EQUALITY_IDS => input.items(shape, |input, item| {
                entry.equality_ids.push(input.integer(item)?.ok_or(Damaged)? as i32);
                Ok(())
            })?,
            REFERENCED_DATA_FILE => entry.referenced_data_file = input.binary(shape)?,
            CONTENT_OFFSET => entry.content_offset = input.integer(shape)?,
            CONTENT_SIZE => entry.content_size = input.integer(shape)?,
            _ => input.skip(shape)?,
        }
    }
    Ok(())
}
