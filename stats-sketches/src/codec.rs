//! A profile as bytes: a format version, then a checksummed Zstandard frame around the sketches' own encodings.

use std::cell::RefCell;
use std::fmt::Display;

use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, get_frame_content_size};

use crate::condense::Point;
use crate::distinct::Distinct;
use crate::frequent::FrequentValues;
use crate::ranks::Ranks;
use crate::{Kind, Number, Profile};

const FORMAT: u8 = 1;
/// Several times the largest profile, so that a damaged length cannot ask for much memory.
const MAX_BYTES: u64 = 1 << 20;

thread_local! {
    // Setting one up costs more than using it on a small profile.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(compressor().expect("the settings are valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// Bytes that are not a profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They start with another format version.
    #[error("the profile is damaged, or in the format of a later featwatch")]
    Format,
    /// They were cut short or changed.
    #[error("the profile is damaged: {0}")]
    Damaged(String),
}

/// It is followed by the KLL sketch unless the counts are exact, the HLL sketch, and any frequent values.
#[derive(Serialize, Deserialize)]
struct Header {
    kind: Kind,
    count: u64,
    nans: u64,
    ends: Option<[Number; 2]>,
    exact: Option<Vec<Point>>,
}

impl Profile {
    /// At most about 18 KB, and up to 100 KB more with frequent values.
    pub fn encode(&self) -> Vec<u8> {
        let (Self { kind, count, nans, ends, .. }, (exact, ranks)) = (self, self.ranks.encode());
        let header = Header { kind: *kind, count: *count, nans: *nans, ends: *ends, exact };
        let header = postcard::to_extend(&header, Vec::new()).expect("a vector takes any number of bytes");
        let frequent = self.frequent.as_ref().map(FrequentValues::encode).unwrap_or_default();
        let plain = [header, ranks, self.distinct.encode(), frequent].concat();
        let frame = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&plain));
        [&[FORMAT][..], &frame.expect("any bytes can be compressed")].concat()
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let Some((&FORMAT, frame)) = bytes.split_first() else { return Err(DecodeError::Format) };
        let size = get_frame_content_size(frame).ok().flatten().unwrap_or(0).min(MAX_BYTES) as usize;
        let plain =
            DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(frame, size)).map_err(damaged)?;
        let (Header { kind, count, nans, ends, exact }, rest) = postcard::take_from_bytes(&plain).map_err(damaged)?;
        let (ranks, rest) = Ranks::decode(exact, rest).map_err(damaged)?;
        let (distinct, rest) = Distinct::decode(rest).map_err(damaged)?;
        let frequent = (!rest.is_empty()).then(|| FrequentValues::decode(rest)).transpose().map_err(damaged)?;
        Ok(Self { kind, count, nans, ends, distinct, ranks, frequent })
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
