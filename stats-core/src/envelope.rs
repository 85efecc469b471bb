//! The one envelope of featwatch's stored records: a version, then the body.
//!
//! A stored record is a type of its own, apart from the public type that it is converted to. To give a record another
//! field, raise its envelope's version and keep the old type for reading:
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use stats_core::{Envelope, ErrorKind, Result};
//!
//! #[derive(Serialize, Deserialize)]
//! struct CountV1 { rows: u64 }
//! #[derive(Serialize, Deserialize)]
//! struct CountV2 { rows: u64, files: Option<u64> }
//!
//! const OLD_RELEASE: Envelope = Envelope::binary("count", 1);
//! const COUNT: Envelope = Envelope::binary("count", 2);
//!
//! fn read(bytes: &[u8]) -> Result<CountV2> {
//!     let body = COUNT.open(bytes)?;
//!     match body.version {
//!         1 => Ok(CountV2 { rows: body.decode::<CountV1>()?.rows, files: None }),
//!         _ => body.decode(),
//!     }
//! }
//!
//! assert_eq!(read(&OLD_RELEASE.seal(&CountV1 { rows: 7 }))?.rows, 7);
//! let newer = COUNT.seal(&CountV2 { rows: 7, files: Some(1) });
//! assert_eq!(OLD_RELEASE.open(&newer).unwrap_err().kind(), ErrorKind::NewerFormat);
//! # Ok::<(), stats_core::Error>(())
//! ```
//!
//! Code that rebuilds a damaged record must first pass on [`ErrorKind::NewerFormat`]. [`unless_damaged`] does that.

use std::collections::BTreeMap;
use std::fmt::Display;

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, ErrorKind, Result};

/// How one kind of record is stored, and the newest version of it that this release knows.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    name: &'static str,
    version: u8,
    layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Binary,
    Checksummed,
    Json,
}

/// The contents of an opened [`Envelope`].
#[derive(Clone, Copy, Debug)]
pub struct Body<'a> {
    /// From 1 to the envelope's own.
    pub version: u8,
    /// Not yet decoded.
    pub bytes: &'a [u8],
    envelope: Envelope,
}

impl Envelope {
    /// A version byte, then the body in the `postcard` encoding. Messages call the record `name`.
    pub const fn binary(name: &'static str, version: u8) -> Self {
        Self { name, version, layout: Layout::Binary }
    }

    /// As [`Self::binary`], followed by eight bytes of checksum.
    pub const fn checksummed(name: &'static str, version: u8) -> Self {
        Self { name, version, layout: Layout::Checksummed }
    }

    /// `{"format": VERSION, "NAME": BODY}`, for small records that people may want to read.
    pub const fn json(name: &'static str, version: u8) -> Self {
        Self { name, version, layout: Layout::Json }
    }

    /// The bytes to store for a record of the newest version.
    pub fn seal(&self, record: &impl Serialize) -> Bytes {
        const PLAIN_DATA: &str = "a stored record is plain data, which can always be encoded";
        let bytes = match self.layout {
            Layout::Json => {
                let body = serde_json::to_string(record).expect(PLAIN_DATA);
                format!(r#"{{"format":{},"{}":{body}}}"#, self.version, self.name).into_bytes()
            }
            Layout::Binary | Layout::Checksummed => postcard::to_extend(record, vec![self.version]).expect(PLAIN_DATA),
        };
        self.finish(bytes)
    }

    /// As [`Self::seal`], for a binary body that is already encoded, in these parts.
    pub fn seal_bytes(&self, parts: &[&[u8]]) -> Bytes {
        let mut bytes = Vec::with_capacity(1 + parts.iter().map(|part| part.len()).sum::<usize>());
        bytes.push(self.version);
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        self.finish(bytes)
    }

    fn finish(&self, mut bytes: Vec<u8>) -> Bytes {
        if self.layout == Layout::Checksummed {
            bytes.extend(xxh3_64(&bytes).to_le_bytes());
        }
        bytes.shrink_to_fit();
        bytes.into()
    }

    /// Finds the version and the body. A version above the envelope's is an [`ErrorKind::NewerFormat`] error.
    pub fn open<'a>(&self, stored: &'a [u8]) -> Result<Body<'a>> {
        let (version, bytes) = match self.layout {
            Layout::Binary => self.split_binary(stored)?,
            Layout::Checksummed => self.split_binary(self.verified(stored)?)?,
            Layout::Json => self.split_json(stored)?,
        };
        match u8::try_from(version) {
            Ok(0) => Err(self.damaged("it has no version")),
            Ok(version) if version <= self.version => Ok(Body { version, bytes, envelope: *self }),
            _ => Err(self.newer(version)),
        }
    }

    /// Opens and decodes a record whose type is the same in all its versions.
    pub fn read<'a, T: Deserialize<'a>>(&self, stored: &'a [u8]) -> Result<T> {
        self.open(stored)?.decode()
    }

    /// The error for a record of this kind that makes no sense.
    pub fn damaged(&self, cause: impl Display) -> Error {
        Error::corrupt(format_args!("the stored {} record is damaged: {cause}", self.name))
    }

    fn newer(&self, version: u64) -> Error {
        let Self { name, version: known, .. } = self;
        let message = format!(
            "a newer release wrote the stored {name} record (version {version}; this one reads up to {known}): \
             upgrade featwatch"
        );
        Error::new(ErrorKind::NewerFormat, message)
    }

    fn verified<'a>(&self, stored: &'a [u8]) -> Result<&'a [u8]> {
        match stored.split_last_chunk() {
            Some((sealed, checksum)) if xxh3_64(sealed) == u64::from_le_bytes(*checksum) => Ok(sealed),
            _ => Err(self.damaged("its checksum does not match")),
        }
    }

    fn split_binary<'a>(&self, stored: &'a [u8]) -> Result<(u64, &'a [u8])> {
        let (version, body) = stored.split_first().ok_or_else(|| self.damaged("it is empty"))?;
        Ok(((*version).into(), body))
    }

    fn split_json<'a>(&self, stored: &'a [u8]) -> Result<(u64, &'a [u8])> {
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(stored).map_err(|error| self.damaged(error))?;
        let field = |name| fields.get(name).map_or("", |value| value.get());
        Ok((field("format").parse().unwrap_or(0), field(self.name).as_bytes()))
    }
}

impl<'a> Body<'a> {
    /// Decodes it as the type of its version.
    pub fn decode<T: Deserialize<'a>>(&self) -> Result<T> {
        match self.envelope.layout {
            Layout::Json => serde_json::from_slice(self.bytes).map_err(|error| self.envelope.damaged(error)),
            _ => postcard::from_bytes(self.bytes).map_err(|error| self.envelope.damaged(error)),
        }
    }
}

/// For a record that can be rebuilt: `None` if it is damaged, but still an error if a newer release wrote it.
pub fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::Corrupt => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAYOUTS: [fn(&'static str, u8) -> Envelope; 3] = [Envelope::binary, Envelope::checksummed, Envelope::json];

    #[test]
    fn every_layout_reads_older_versions_and_refuses_newer_ones() {
        for layout in LAYOUTS {
            let stored = layout("pair", 2).seal(&(7, "x"));
            assert_eq!(layout("pair", 3).read(&stored), Ok((7, "x")));
            assert_eq!(layout("pair", 3).open(&stored).unwrap().version, 2);
            let refusal = unless_damaged(layout("pair", 1).read::<(i32, &str)>(&stored)).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::NewerFormat);
        }
    }

    #[test]
    fn a_record_that_was_cut_short_is_damaged() {
        for layout in LAYOUTS {
            let stored = layout("pair", 1).seal(&(7, "text"));
            for length in 0..stored.len() {
                assert_eq!(unless_damaged(layout("pair", 1).read::<(i32, &str)>(&stored[..length])), Ok(None));
            }
        }
    }
}
