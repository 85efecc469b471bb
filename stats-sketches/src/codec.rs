//! A profile as bytes: a format version, then a checksummed Zstandard frame around the sketches' own encodings.

use std::cell::RefCell;
use std::fmt::Display;

use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, get_frame_content_size};

use crate::distinct::Distinct;
use crate::frequent::FrequentValues;
use crate::ranks::Ranks;
use crate::{Profile, Value, ValueKind};

const FORMAT: u8 = 1;
/// Several times the largest profile, so that a damaged length cannot ask for much memory.
const MAX_BYTES: u64 = 1 << 20;

thread_local! {
    // Setting one up costs more than using it on a small profile.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(compressor().expect("the settings are valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// Why bytes could not be read as a profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// A later release wrote them. They are not damaged, and must be left as they are.
    #[error(
        "the profile is in format {version}, which a later release of featwatch wrote; this one reads format {FORMAT}"
    )]
    Newer {
        /// The version of their format.
        version: u8,
    },
    /// They were cut short or changed.
    #[error("the profile is damaged: {0}")]
    Damaged(String),
}

/// The start of a stored profile. It is followed by the KLL sketch unless the counts are exact, then the HLL sketch,
/// then any frequent values. Fields and variants are stored by position, so any change needs a new [`FORMAT`].
#[derive(Serialize, Deserialize)]
struct StoredHeader {
    kind: StoredKind,
    count: u64,
    nans: u64,
    ends: Option<[StoredNumber; 2]>,
    /// Each number with how often it occurs, if there are few.
    exact: Option<Vec<(f64, u64)>>,
}

#[derive(Serialize, Deserialize)]
enum StoredNumber {
    Float(f64),
    Decimal(i128, u8),
}

impl StoredNumber {
    fn new(number: Value<'_>) -> Self {
        match number {
            Value::Decimal(unscaled, scale) => Self::Decimal(unscaled, scale),
            Value::Float(number) => Self::Float(number),
            _ => unreachable!("a profile keeps its ends as floats or decimals"),
        }
    }

    fn value(self) -> Value<'static> {
        match self {
            Self::Float(number) => Value::Float(number),
            Self::Decimal(unscaled, scale) => Value::Decimal(unscaled, scale),
        }
    }
}

/// Declares `StoredKind` with its variants in the stored order, and the conversions in both directions.
macro_rules! stored_kinds {
    ($($kind:ident),*) => {
        #[derive(Serialize, Deserialize)]
        enum StoredKind { $($kind),* }

        impl StoredKind {
            fn new(kind: ValueKind) -> Self {
                match kind { $(ValueKind::$kind => Self::$kind),* }
            }

            fn kind(self) -> ValueKind {
                match self { $(Self::$kind => ValueKind::$kind),* }
            }
        }
    };
}
stored_kinds!(Number, Boolean, Date, Timestamp, Time, Text, Binary, Mixed);

impl Profile {
    /// At most about 18 KB, and up to 100 KB more with frequent values.
    pub fn encode(&self) -> Vec<u8> {
        let (exact, ranks) = self.ranks.encode();
        let ends = self.ends.map(|ends| ends.map(StoredNumber::new));
        let header = StoredHeader { kind: StoredKind::new(self.kind), count: self.count, nans: self.nans, ends, exact };
        let header = postcard::to_extend(&header, Vec::new()).expect("a vector takes any number of bytes");
        let frequent = self.frequent.as_ref().map(FrequentValues::encode).unwrap_or_default();
        let plain = [header, ranks, self.distinct.encode(), frequent].concat();
        let frame = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&plain));
        [&[FORMAT][..], &frame.expect("any bytes can be compressed")].concat()
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let frame = match bytes.split_first() {
            Some((&FORMAT, frame)) => frame,
            Some((&version, _)) if version > FORMAT => return Err(DecodeError::Newer { version }),
            _ => return Err(damaged("it does not start with a format version")),
        };
        let size = get_frame_content_size(frame).ok().flatten().unwrap_or(0).min(MAX_BYTES) as usize;
        let plain =
            DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(frame, size)).map_err(damaged)?;
        let (StoredHeader { kind, count, nans, ends, exact }, rest) =
            postcard::take_from_bytes(&plain).map_err(damaged)?;
        let (ranks, rest) = Ranks::decode(exact, rest).map_err(damaged)?;
        let (distinct, rest) = Distinct::decode(rest).map_err(damaged)?;
        let frequent = (!rest.is_empty()).then(|| FrequentValues::decode(rest)).transpose().map_err(damaged)?;
        let ends = ends.map(|ends| ends.map(StoredNumber::value));
        Ok(Self { kind: kind.kind(), count, nans, ends, distinct, ranks, frequent })
    }
}

fn compressor() -> std::io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(1)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    // Registers are noise in which a search for repeats finds only what is cheaper to code byte by byte.
    compressor.set_parameter(CParameter::MinMatch(7))?;
    compressor.set_parameter(CParameter::HashLog(6))?;
    Ok(compressor)
}

fn damaged(cause: impl Display) -> DecodeError {
    DecodeError::Damaged(cause.to_string())
}
