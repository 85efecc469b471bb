//! A stream's list of feature names, and its lists of ingested files.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use super::common::convert;
use crate::storage::{FileId, FileMark, Hours, Place, Prefix, Recipe};

pub(crate) const FEATURES: Envelope = Envelope::checksummed("feature list", 1);
pub(crate) const FILES: Envelope = Envelope::checksummed("file list", 2);

/// The names in the order of their ids.
pub(crate) fn encode_features(names: &[String]) -> Bytes {
    FEATURES.seal(&names)
}

pub(crate) fn decode_features(bytes: &[u8]) -> Result<Vec<String>> {
    FEATURES.read(bytes)
}

#[derive(Deserialize)]
struct FileMarkV1 {
    head: u64,
    len: u64,
    hash: u128,
    opening: Vec<u32>,
    /// The first and the last hour, as is each gap.
    hours: (i64, i64),
    gaps: Vec<(i64, i64)>,
    grown: bool,
}

#[derive(Serialize, Deserialize)]
struct FileMarkV2 {
    id: u64,
    head: u64,
    /// A length and a hash, as is each earlier one.
    prefix: (u64, u128),
    earlier: Vec<(u64, u128)>,
    opening: Vec<u32>,
    /// The first and the last hour of each run.
    hours: Vec<(i64, i64)>,
    revision: u64,
    place: Option<PlaceV2>,
    options: u64,
    chosen: u8,
    context: u64,
    columns: u32,
    is_copy: bool,
}

#[derive(Serialize, Deserialize)]
struct PlaceV2 {
    location: String,
    version: Option<u64>,
    table: Option<u64>,
    is_gone: bool,
}

pub(crate) fn encode_files(marks: &[FileMark]) -> Bytes {
    FILES.seal(&convert::<_, FileMarkV2>(marks.to_vec()))
}

pub(crate) fn decode_files(bytes: &[u8]) -> Result<Vec<FileMark>> {
    let body = FILES.open(bytes)?;
    match body.version {
        1 => Ok(from_version_1(body.decode()?)),
        _ => Ok(convert::<FileMarkV2, _>(body.decode()?)),
    }
}

/// Version 1 has a mark of its own for each earlier length of a file, before the mark of its newest length.
fn from_version_1(stored: Vec<FileMarkV1>) -> Vec<FileMark> {
    let mut marks = Vec::new();
    let mut grown_out_of = Vec::<(u64, Prefix)>::new();
    for FileMarkV1 { head, len, hash, opening, hours: (first, last), gaps, grown } in stored {
        let prefix = Prefix { len, hash };
        if grown {
            grown_out_of.push((head, prefix));
            continue;
        }
        let earlier = grown_out_of.extract_if(.., |(other, _)| *other == head).map(|(_, prefix)| prefix).collect();
        let hours = gaps.into_iter().fold(Hours(vec![first..=last]), |hours, (from, to)| hours.without(&(from..=to)));
        marks.push(FileMark { head, prefix, earlier, opening, hours, ..FileMark::default() });
    }
    marks
}

impl From<FileMark> for FileMarkV2 {
    fn from(mark: FileMark) -> Self {
        let pair = |Prefix { len, hash }| (len, hash);
        let place = |Place { location, version, table, is_gone }| PlaceV2 { location, version, table, is_gone };
        let Recipe { options, chosen, context, columns } = mark.recipe;
        Self {
            id: mark.id.0,
            head: mark.head,
            prefix: pair(mark.prefix),
            earlier: mark.earlier.into_iter().map(pair).collect(),
            opening: mark.opening,
            hours: mark.hours.0.into_iter().map(|run| run.into_inner()).collect(),
            revision: mark.revision,
            place: mark.place.map(place),
            options,
            chosen,
            context,
            columns,
            is_copy: mark.is_copy,
        }
    }
}

impl From<FileMarkV2> for FileMark {
    fn from(stored: FileMarkV2) -> Self {
        let prefix = |(len, hash)| Prefix { len, hash };
        let place = |PlaceV2 { location, version, table, is_gone }| Place { location, version, table, is_gone };
        let FileMarkV2 { options, chosen, context, columns, .. } = stored;
        Self {
            id: FileId(stored.id),
            head: stored.head,
            prefix: prefix(stored.prefix),
            earlier: stored.earlier.into_iter().map(prefix).collect(),
            opening: stored.opening,
            hours: Hours(stored.hours.into_iter().map(|(first, last)| first..=last).collect()),
            revision: stored.revision,
            place: stored.place.map(place),
            recipe: Recipe { options, chosen, context, columns },
            is_copy: stored.is_copy,
        }
    }
}
