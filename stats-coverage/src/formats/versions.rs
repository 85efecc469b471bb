//! Telling whether a newer release wrote an object, for code that deletes objects without decoding them.

use stats_core::envelope::unless_damaged;
use stats_core::{Envelope, Result};

/// Its version must be the highest that any kind of object has.
pub(crate) const ANY_OBJECT: Envelope = Envelope::checksummed("coverage", 2);

/// Fails if the version of `bytes` is above that of `envelope`. Damaged bytes pass, so that they can be deleted.
pub(crate) fn refuse_newer(envelope: Envelope, bytes: &[u8]) -> Result<()> {
    unless_damaged(envelope.open(bytes)).map(drop)
}
