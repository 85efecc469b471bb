//! One page of a segment: the coded bitmaps of some of its features.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize, Serializer};
use stats_core::{Envelope, Result};

use crate::counts::FeatureId;
use crate::segment::{CodedBitmap, Marking, Packing};

pub(crate) const ENVELOPE: Envelope = Envelope::checksummed("segment page", 1);

#[derive(Serialize, Deserialize)]
struct BitmapV1<'a> {
    feature: u32,
    marking: MarkingV1,
    packing: PackingV1,
    #[serde(serialize_with = "as_bytes")]
    bytes: &'a [u8],
}

#[derive(Serialize, Deserialize)]
enum MarkingV1 {
    Present,
    Absent,
    Runs,
    DiffersFrom(u32),
}

#[derive(Serialize, Deserialize)]
enum PackingV1 {
    Words,
    NonzeroBytes,
    Positions(u32),
}

/// Copies the bytes in one go. By default serde would visit them one by one.
fn as_bytes<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

pub(crate) fn encode(bitmaps: &[&(FeatureId, CodedBitmap)]) -> Bytes {
    let stored = bitmaps.iter().map(|(feature, bitmap)| BitmapV1 {
        feature: *feature,
        marking: match bitmap.marking {
            Marking::Present => MarkingV1::Present,
            Marking::Absent => MarkingV1::Absent,
            Marking::Runs => MarkingV1::Runs,
            Marking::DiffersFrom(leader) => MarkingV1::DiffersFrom(leader),
        },
        packing: match bitmap.packing {
            Packing::Words => PackingV1::Words,
            Packing::NonzeroBytes => PackingV1::NonzeroBytes,
            Packing::Positions(count) => PackingV1::Positions(count),
        },
        bytes: &bitmap.bytes,
    });
    ENVELOPE.seal(&stored.collect::<Vec<_>>())
}

/// The bitmaps share the page's memory.
pub(crate) fn decode(page: &Bytes) -> Result<impl Iterator<Item = (FeatureId, CodedBitmap)>> {
    let stored: Vec<BitmapV1> = ENVELOPE.read(page)?;
    Ok(stored.into_iter().map(|stored| {
        let marking = match stored.marking {
            MarkingV1::Present => Marking::Present,
            MarkingV1::Absent => Marking::Absent,
            MarkingV1::Runs => Marking::Runs,
            MarkingV1::DiffersFrom(leader) => Marking::DiffersFrom(leader),
        };
        let packing = match stored.packing {
            PackingV1::Words => Packing::Words,
            PackingV1::NonzeroBytes => Packing::NonzeroBytes,
            PackingV1::Positions(count) => Packing::Positions(count),
        };
        (stored.feature, CodedBitmap { marking, packing, bytes: page.slice_ref(stored.bytes) })
    }))
}
