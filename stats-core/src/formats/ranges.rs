//! `<table>#FW_RANGES`: each column's minimum, maximum and NaN count in one period.
//!
//! A wide table has millions of these, so they are not copied into stored types. Each `remote` definition below fixes
//! the encoding of the public type that it names.

use std::borrow::Cow;

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use crate::envelope::Envelope;
use crate::error::Result;
use crate::range::{Bound, Extent, ValueRange};
use crate::scalar::{Notation, Scalar, Unit};

pub(crate) const RANGES: Envelope = Envelope::binary("ranges", 1);

/// The cell of these field ids and their ranges.
pub(crate) fn encode<'a>(ranges: impl Iterator<Item = (i32, &'a ValueRange)>) -> Bytes {
    RANGES.seal(&ranges.map(|(id, range)| (id, Written(range))).collect::<Vec<_>>())
}

pub(crate) fn decode(cell: &[u8]) -> Result<impl Iterator<Item = (i32, ValueRange)> + use<>> {
    let ranges: Vec<(i32, Read)> = RANGES.read(cell)?;
    Ok(ranges.into_iter().map(|(id, Read(range))| (id, range)))
}

/// A hash of some ranges that is the same in every release.
pub fn ranges_digest(ranges: &[ValueRange]) -> u64 {
    const DIGEST: Envelope = Envelope::binary("ranges", 0);
    xxh3_64(&DIGEST.seal(&ranges.iter().map(Written).collect::<Vec<_>>()))
}

struct Written<'a>(&'a ValueRange);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RangeV1::serialize(self.0, serializer)
    }
}

#[derive(Deserialize)]
struct Read(#[serde(with = "RangeV1")] ValueRange);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ValueRange")]
struct RangeV1 {
    nans: Option<u64>,
    #[serde(with = "ExtentV1")]
    extent: Extent,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Extent")]
enum ExtentV1 {
    Empty,
    Unknown,
    Between(#[serde(with = "BoundV1")] Bound, #[serde(with = "BoundV1")] Bound),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Bound")]
struct BoundV1 {
    #[serde(with = "ScalarV1")]
    value: Scalar<'static>,
    exact: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Scalar")]
enum ScalarV1<'a> {
    Integer(i64, #[serde(with = "UnitV1")] Unit),
    Float(f64),
    Decimal(i128, u8),
    Bytes(Cow<'a, [u8]>, #[serde(with = "NotationV1")] Notation),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Unit")]
enum UnitV1 {
    Plain,
    Boolean,
    Date,
    Time,
    Micros,
    Nanos,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Notation")]
enum NotationV1 {
    Text,
    Hex,
    Uuid,
}
