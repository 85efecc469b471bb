//! The stored form of a checkpoint. None of the record types here may change; a new field needs a new version.
//!
//! | Version | Body |
//! |---|---|
//! | 1 | A folder's: what is remembered of the folder, around a sealed checkpoint of version 2 |
//! | 2 | An Iceberg or Delta table's, at one depth, which is part of its hash of the settings |
//! | 3 | Any table's, with a depth for each period |

use serde::{Deserialize, Serialize};
use stats_core::envelope::unless_damaged;
use stats_core::{Envelope, Grain, Result};

use super::checkpoint::{Checkpoint, KnownGroups, PeriodState, ScanSettings};
use super::footprint::{Footprint, Span, Undated};
use crate::fingerprint::grain_code;
use crate::options::Depth;

const ENVELOPE: Envelope = Envelope::binary("checkpoint", 3);
const DEPTHS: [Depth; 3] = [Depth::Metadata, Depth::Counts, Depth::ExactRanges];
const GRAINS: [Grain; 5] = [Grain::Snapshot, Grain::Hour, Grain::Day, Grain::Month, Grain::Year];

/// A checkpoint as it was read from the store.
pub(super) struct Saved {
    pub(super) folder: Option<FolderMemory>,
    scan: SavedScan,
}

/// What is remembered of a folder, which has no metadata of its own.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct FolderMemory {
    /// The paths of a few files that have all its columns between them.
    pub(super) witnesses: Vec<String>,
    /// The latest time at which a file is known to have been written.
    pub(super) written_millis: i64,
}

enum SavedScan {
    V2(CheckpointV2),
    V3(CheckpointV3),
}

#[derive(Deserialize)]
struct FolderCheckpointV1 {
    folder: FolderV1,
    scan: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct FolderV1 {
    witnesses: Vec<String>,
    written_millis: i64,
}

#[derive(Deserialize)]
struct CheckpointV2 {
    settings: u64,
    table: TableV2,
    groups: Vec<(FootprintV2, Vec<HashBytes>)>,
    periods: Vec<PeriodV2>,
}

#[derive(Serialize, Deserialize)]
struct CheckpointV3 {
    folder: Option<FolderV1>,
    reading: u64,
    row_grain: u8,
    columns: Vec<HashBytes>,
    last_depth: u8,
    deepest: u8,
    table: TableV2,
    /// The flag says whether the footprint is partial.
    groups: Vec<(FootprintV2, bool, Vec<HashBytes>)>,
    /// Each with its depth.
    periods: Vec<(PeriodV2, Option<u8>)>,
}

#[derive(Serialize, Deserialize)]
struct TableV2 {
    grain: u8,
    hour: i64,
    sequence_number: i64,
    was_costly: bool,
}

#[derive(Serialize, Deserialize)]
struct FootprintV2 {
    /// The first period, the last period and the grain.
    span: Option<(i64, i64, u8)>,
    has_unplaced_data: bool,
    deletes_anywhere: bool,
    undated: Option<(u64, String)>,
}

#[derive(Serialize, Deserialize)]
struct PeriodV2 {
    start: i64,
    files: u64,
    is_empty: bool,
}

/// Little-endian. As a number of variable length, a hash would take nine or ten bytes.
type HashBytes = [u8; 8];

impl Saved {
    /// `None` if the bytes are damaged, which only costs a full scan. A checkpoint of a newer release is an error.
    pub(super) fn decode(bytes: &[u8]) -> Result<Option<Self>> {
        unless_damaged(ENVELOPE.open(bytes).and_then(|body| {
            let (folder, scan) = match body.version {
                1 => {
                    let FolderCheckpointV1 { folder, scan } = body.decode()?;
                    (Some(folder), SavedScan::V2(ENVELOPE.read(&scan)?))
                }
                2 => (None, SavedScan::V2(body.decode()?)),
                _ => {
                    let mut scan: CheckpointV3 = body.decode()?;
                    (scan.folder.take(), SavedScan::V3(scan))
                }
            };
            let folder =
                folder.map(|FolderV1 { witnesses, written_millis }| FolderMemory { witnesses, written_millis });
            Ok(Self { folder, scan })
        }))
    }

    /// The checkpoint, unless it makes no sense.
    ///
    /// Version 2 has only one hash of its settings and its depth. `version_2_hash` gives that hash for the `current`
    /// settings at a depth. If it matches at no depth, the settings have changed, and the checkpoint is of no use.
    pub(super) fn checkpoint(
        &self,
        current: &ScanSettings,
        version_2_hash: impl Fn(Depth) -> u64,
    ) -> Option<Checkpoint> {
        match &self.scan {
            SavedScan::V2(stored) => {
                let depth = DEPTHS.into_iter().find(|depth| version_2_hash(*depth) == stored.settings)?;
                let groups = stored.groups.iter().map(|(footprint, identities)| footprint.read(false, identities));
                let periods = stored.periods.iter().map(|period| period.read(Some(depth)));
                stored.table.read(current.clone(), [depth, depth], groups, periods)
            }
            SavedScan::V3(stored) => {
                let settings = ScanSettings {
                    reading: stored.reading,
                    row_grain: grain_of(stored.row_grain)?,
                    columns: read_hashes(&stored.columns),
                };
                let depths = [depth_of(stored.last_depth)?, depth_of(stored.deepest)?];
                let groups = stored.groups.iter().map(|(footprint, partial, ids)| footprint.read(*partial, ids));
                let periods = stored.periods.iter().map(|(period, depth)| period.read(depth.and_then(depth_of)));
                stored.table.read(settings, depths, groups, periods)
            }
        }
    }
}

pub(super) fn encode(checkpoint: &Checkpoint, folder: Option<FolderMemory>) -> Vec<u8> {
    let group = |(footprint, identities): &(Footprint, Vec<u64>)| {
        (FootprintV2::of(footprint), footprint.is_partial, write_hashes(identities))
    };
    let period = |(start, state): (&i64, &PeriodState)| {
        (PeriodV2 { start: *start, files: state.files, is_empty: state.is_empty }, state.depth.map(depth_code))
    };
    let stored = CheckpointV3 {
        folder: folder.map(|FolderMemory { witnesses, written_millis }| FolderV1 { witnesses, written_millis }),
        reading: checkpoint.settings.reading,
        row_grain: grain_code(checkpoint.settings.row_grain).0,
        columns: write_hashes(&checkpoint.settings.columns),
        last_depth: depth_code(checkpoint.last_depth),
        deepest: depth_code(checkpoint.deepest),
        table: TableV2 {
            grain: grain_code(checkpoint.grain).0,
            hour: checkpoint.hour,
            sequence_number: checkpoint.sequence_number,
            was_costly: checkpoint.was_costly,
        },
        groups: checkpoint.groups.0.iter().map(group).collect(),
        periods: checkpoint.periods.iter().map(period).collect(),
    };
    ENVELOPE.seal(&stored).into()
}

impl TableV2 {
    fn read(
        &self,
        settings: ScanSettings,
        [last_depth, deepest]: [Depth; 2],
        groups: impl Iterator<Item = Option<(Footprint, Vec<u64>)>>,
        periods: impl Iterator<Item = (i64, PeriodState)>,
    ) -> Option<Checkpoint> {
        Some(Checkpoint {
            settings,
            last_depth,
            deepest,
            grain: grain_of(self.grain)?,
            hour: self.hour,
            sequence_number: self.sequence_number,
            was_costly: self.was_costly,
            groups: KnownGroups(groups.collect::<Option<_>>()?),
            periods: periods.collect(),
        })
    }
}

impl FootprintV2 {
    fn of(footprint: &Footprint) -> Self {
        Self {
            span: footprint.span.map(|span| (span.first, span.last, grain_code(span.grain).0)),
            has_unplaced_data: footprint.has_unplaced_data,
            deletes_anywhere: footprint.deletes_anywhere,
            undated: footprint.undated.as_ref().map(|undated| (undated.rows, undated.example.clone())),
        }
    }

    fn read(&self, is_partial: bool, identities: &[HashBytes]) -> Option<(Footprint, Vec<u64>)> {
        let span = match self.span {
            Some((first, last, _)) if first > last => return None,
            Some((first, last, grain)) => Some(Span { first, last, grain: grain_of(grain)? }),
            None => None,
        };
        let footprint = Footprint {
            span,
            has_unplaced_data: self.has_unplaced_data,
            deletes_anywhere: self.deletes_anywhere,
            is_partial,
            undated: self.undated.clone().map(|(rows, example)| Undated { rows, example }.into()),
        };
        Some((footprint, read_hashes(identities)))
    }
}

impl PeriodV2 {
    fn read(&self, depth: Option<Depth>) -> (i64, PeriodState) {
        (self.start, PeriodState { files: self.files, is_empty: self.is_empty, depth })
    }
}

fn write_hashes(hashes: &[u64]) -> Vec<HashBytes> {
    hashes.iter().copied().map(u64::to_le_bytes).collect()
}

fn read_hashes(hashes: &[HashBytes]) -> Vec<u64> {
    hashes.iter().copied().map(u64::from_le_bytes).collect()
}

fn depth_code(depth: Depth) -> u8 {
    match depth {
        Depth::Metadata => 0,
        Depth::Counts => 1,
        Depth::ExactRanges => 2,
    }
}

fn depth_of(code: u8) -> Option<Depth> {
    DEPTHS.into_iter().find(|depth| depth_code(*depth) == code)
}

fn grain_of(code: u8) -> Option<Grain> {
    GRAINS.into_iter().find(|grain| grain_code(*grain).0 == code)
}

#[cfg(test)]
mod tests {
    use stats_core::ErrorKind;

    use super::*;

    /// The settings hash 9; days; the hour 0, the sequence number 3, costly; one group; one period.
    const VERSION_2: &[u8] = b"\x02\x09\x02\x00\x06\x01\
        \x01\x01\x02\x04\x02\x01\x00\x01\x05\x01x\x01\x07\0\0\0\0\0\0\0\
        \x01\x02\x08\x00";
    /// The same from a folder with the witness `a`, written at 4, as this release stores it.
    const VERSION_3: &[u8] = b"\x03\x01\x01\x01a\x08\x0b\x01\x01\x0c\0\0\0\0\0\0\0\x01\x01\x02\x00\x06\x01\
        \x01\x01\x02\x04\x02\x01\x00\x01\x05\x01x\x00\x01\x07\0\0\0\0\0\0\0\
        \x01\x02\x08\x00\x01\x01";

    fn expected() -> Checkpoint {
        let footprint = Footprint {
            span: Some(Span { first: 1, last: 2, grain: Grain::Day }),
            has_unplaced_data: true,
            undated: Some(Undated { rows: 5, example: "x".into() }.into()),
            ..Footprint::default()
        };
        Checkpoint {
            settings: ScanSettings { reading: 11, row_grain: Grain::Hour, columns: vec![12] },
            last_depth: Depth::Counts,
            deepest: Depth::Counts,
            grain: Grain::Day,
            hour: 0,
            sequence_number: 3,
            was_costly: true,
            groups: [(7, footprint)].into_iter().collect(),
            periods: [(1, PeriodState { files: 8, is_empty: false, depth: Some(Depth::Counts) })].into(),
        }
    }

    fn folder() -> Option<FolderMemory> {
        Some(FolderMemory { witnesses: vec!["a".into()], written_millis: 4 })
    }

    #[test]
    fn every_version_is_read_and_the_newest_keeps_its_bytes() {
        let version_1 = [b"\x01\x01\x01a\x08", &[VERSION_2.len() as u8][..], VERSION_2].concat();
        for (bytes, memory) in [(&version_1[..], folder()), (VERSION_2, None), (VERSION_3, folder())] {
            let saved = Saved::decode(bytes).unwrap().unwrap();
            let hash = |depth| if depth == Depth::Counts { 9 } else { 0 };
            assert_eq!(saved.checkpoint(&expected().settings, hash), Some(expected()));
            assert_eq!(saved.folder, memory);
        }
        assert_eq!(encode(&expected(), folder()), VERSION_3);
        assert_eq!(Saved::decode(VERSION_2).unwrap().unwrap().checkpoint(&expected().settings, |_| 0), None);
    }

    #[test]
    fn a_damaged_checkpoint_is_none_and_a_newer_one_is_refused() {
        assert!((0..VERSION_3.len()).all(|length| Saved::decode(&VERSION_3[..length]).unwrap().is_none()));
        assert_eq!(Saved::decode(b"\x04").err().unwrap().kind(), ErrorKind::NewerFormat);
    }
}
