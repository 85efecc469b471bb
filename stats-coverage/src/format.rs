//! The envelope of every stored value of a stream.

use std::fmt::Display;

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Error, Result};

const ENVELOPE: Envelope = Envelope::checksummed("coverage", 1);

pub(crate) fn seal(value: &impl Serialize) -> Bytes {
    ENVELOPE.seal(value)
}

pub(crate) fn open<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    ENVELOPE.read(bytes)
}

pub(crate) fn damaged(cause: impl Display) -> Error {
    ENVELOPE.damaged(cause)
}
