//! The manifests of a snapshot.

use stats_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::metadata::Snapshot;
use super::table::IcebergTable;
use crate::avro::{AvroReader, Damaged, Decoder, Shape, Share};
use crate::files::Part;

const PATH: i32 = 500;
const LENGTH: i32 = 501;
const SPEC_ID: i32 = 502;
const ADDED_SNAPSHOT_ID: i32 = 503;
const ADDED_FILES: i32 = 504;
const EXISTING_FILES: i32 = 505;
const PARTITIONS: i32 = 507;
const LOWER_BOUND: i32 = 510;
const UPPER_BOUND: i32 = 511;
const SEQUENCE_NUMBER: i32 = 515;
const MIN_SEQUENCE_NUMBER: i32 = 516;
const CONTENT: i32 = 517;

const NAMES: &[(&str, i32)] = &[
    ("manifest_path", PATH),
    ("manifest_length", LENGTH),
    ("partition_spec_id", SPEC_ID),
    ("added_snapshot_id", ADDED_SNAPSHOT_ID),
    ("added_files_count", ADDED_FILES),
    ("added_data_files_count", ADDED_FILES),
    ("existing_files_count", EXISTING_FILES),
    ("existing_data_files_count", EXISTING_FILES),
    ("partitions", PARTITIONS),
    ("lower_bound", LOWER_BOUND),
    ("upper_bound", UPPER_BOUND),
    ("sequence_number", SEQUENCE_NUMBER),
    ("min_sequence_number", MIN_SEQUENCE_NUMBER),
    ("content", CONTENT),
];

/// Partition values are kept from this many manifests of each spec, which is plenty to tell dates from other text.
const SAMPLED_MANIFESTS: usize = 200;

#[derive(Debug, Default)]
pub(super) struct ManifestFile {
    pub(super) path: String,
    pub(super) length: u64,
    pub(super) spec_id: i32,
    pub(super) has_deletes: bool,
    /// The snapshot that added it.
    pub(super) snapshot_id: Option<i64>,
    pub(super) sequence_number: i64,
    pub(super) min_sequence_number: i64,
    /// The number of entries that are not marked as deleted. Version 1 may not say.
    pub(super) live_files: Option<u64>,
    /// The lowest and highest value of each partition field, with the field's position. Only the first
    /// [`SAMPLED_MANIFESTS`] of each spec keep them.
    pub(super) partition_samples: Vec<(usize, Vec<u8>)>,
}

impl ManifestFile {
    pub(super) fn part(&self) -> Part {
        let seed = self.length ^ (self.sequence_number as u64).rotate_left(32);
        Part {
            identity: xxh3_64_with_seed(self.path.as_bytes(), seed),
            has_deletes: self.has_deletes,
            min_sequence_number: self.min_sequence_number,
            max_sequence_number: self.sequence_number,
        }
    }
}

impl IcebergTable {
    /// The manifests that may have live files. Something doubtful about them goes into `notes`.
    pub(super) fn manifests(&self, snapshot: &Snapshot, notes: &mut Vec<String>) -> Result<Vec<ManifestFile>> {
        let mut reader = AvroReader::new(|shape| shape.fill_in_ids(NAMES, None));
        let Some(list) = &snapshot.manifest_list else {
            let paths = snapshot.manifests.as_ref().ok_or_else(|| Error::invalid("the snapshot lists no manifests"))?;
            let manifest = |path: &String| {
                let header =
                    self.read("manifest", path, |file| reader.read(file.stream()?, Share::NONE, |_, _, _| Ok(())))?;
                Ok(ManifestFile {
                    path: path.clone(),
                    spec_id: header.partition_spec_id.unwrap_or(0),
                    ..Default::default()
                })
            };
            return paths.iter().map(manifest).collect();
        };
        self.read("manifest list", list, |file| {
            let mut manifests = Vec::<ManifestFile>::new();
            let mut sampled = (None, 0);
            reader.read(file.stream()?, Share::ALL, |shape, count, records| {
                for _ in 0..count {
                    let manifest = decode(records, shape, &mut sampled)?;
                    if manifest.live_files != Some(0) {
                        manifests.push(manifest);
                    }
                }
                Ok(())
            })?;
            self.check_complete(snapshot, &manifests, notes)?;
            Ok(manifests)
        })
    }

    /// Refuses a truncated manifest list. One that was cut off between two blocks is valid Avro, and only the total in
    /// the snapshot's summary shows it. Some writers get that total wrong after removing files. So if any file was ever
    /// removed, a difference only gives a note.
    fn check_complete(&self, snapshot: &Snapshot, manifests: &[ManifestFile], notes: &mut Vec<String>) -> Result<()> {
        let stated = snapshot.summary.as_ref().and_then(|s| s.total_data_files.as_ref()?.as_str()?.parse::<u64>().ok());
        let mut counts = manifests.iter().filter(|manifest| !manifest.has_deletes).map(|manifest| manifest.live_files);
        let listed = counts.try_fold(0, |sum: u64, count| sum.checked_add(count?));
        let Some((listed, stated)) = listed.zip(stated).filter(|(listed, stated)| listed < stated) else {
            return Ok(());
        };
        let history = self.metadata.snapshots();
        let appends = |s: &Snapshot| s.summary.as_ref().is_some_and(|s| s.operation.as_deref() == Some("append"));
        if listed == 0 || history.iter().all(appends) && history.iter().any(|s| s.parent_snapshot_id.is_none()) {
            return Err(Error::invalid(format!(
                "it is truncated: it has {listed} of the snapshot's {stated} data files"
            )));
        }
        notes.push(format!(
            "The snapshot's summary counts {stated} data files, but its manifest list has {listed}. The figures follow \
             the list, as a query would; check that it is not truncated."
        ));
        Ok(())
    }
}

/// `sampled` is the last spec id seen, and how many manifests in a row had it.
fn decode(input: &mut Decoder, shape: &Shape, sampled: &mut (Option<i32>, usize)) -> Result<ManifestFile, Damaged> {
    let mut manifest = ManifestFile::default();
    let mut added = None;
    let mut existing = None;
    for member in input.members(shape)? {
        let shape = &member.shape;
        match member.id.unwrap_or(-1) {
            PATH => manifest.path = str::from_utf8(input.binary(shape)?.ok_or(Damaged)?).or(Err(Damaged))?.to_owned(),
            LENGTH => manifest.length = input.integer(shape)?.unwrap_or(0).max(0) as u64,
            SPEC_ID => manifest.spec_id = input.integer(shape)?.unwrap_or(0) as i32,
            CONTENT => manifest.has_deletes = input.integer(shape)?.unwrap_or(0) != 0,
            SEQUENCE_NUMBER => manifest.sequence_number = input.integer(shape)?.unwrap_or(0),
            MIN_SEQUENCE_NUMBER => manifest.min_sequence_number = input.integer(shape)?.unwrap_or(0),
            ADDED_SNAPSHOT_ID => manifest.snapshot_id = input.integer(shape)?,
            ADDED_FILES => added = input.integer(shape)?,
            EXISTING_FILES => existing = input.integer(shape)?,
            PARTITIONS if sampled.0 != Some(manifest.spec_id) || sampled.1 < SAMPLED_MANIFESTS => {
                let mut position = 0;
                input.items(shape, |input, summary| {
                    for member in input.members(summary)? {
                        if matches!(member.id, Some(LOWER_BOUND | UPPER_BOUND)) {
                            let bound = input.binary(&member.shape)?;
                            manifest.partition_samples.extend(bound.map(|bound| (position, bound.to_vec())));
                        } else {
                            input.skip(&member.shape)?;
                        }
                    }
                    position += 1;
                    Ok(())
                })?;
            }
            _ => input.skip(shape)?,
        }
    }
    *sampled = (Some(manifest.spec_id), if sampled.0 == Some(manifest.spec_id) { sampled.1 + 1 } else { 1 });
    manifest.live_files =
        added.zip(existing).and_then(|(added, existing)| added.checked_add(existing)?.try_into().ok());
    if manifest.path.is_empty() { Err(Damaged) } else { Ok(manifest) }
}
