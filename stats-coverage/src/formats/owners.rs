//! The files that the records of a segment came from.

use kvstore_api::Bytes;
use stats_core::{Envelope, Result};

use crate::storage::FileId;

pub(crate) const ENVELOPE: Envelope = Envelope::checksummed("list of owners", 1);

pub(crate) fn encode(files: &[FileId]) -> Bytes {
    ENVELOPE.seal(&files.iter().map(|file| file.0).collect::<Vec<_>>())
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Vec<FileId>> {
    Ok(ENVELOPE.read::<Vec<u64>>(bytes)?.into_iter().map(FileId).collect())
}
