//! How far a file had been read before an ingest, and how far afterwards.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use crate::storage::Prefix;

/// The start of a file that an earlier ingest has read.
pub(super) struct Resume {
    pub prefix: Prefix,
    /// Set if that start is to be read again. The stream still has its records of these hours.
    pub held_hours: Option<Arc<BTreeSet<i64>>>,
}

/// How much of a file has been read.
pub(super) struct Consumed {
    pub prefix: Prefix,
    /// The number of an unfinished last line, which was left for the next ingest.
    pub waiting_line: Option<u64>,
}

/// Hashes ever longer starts of a file.
pub(super) struct PrefixHasher<R> {
    contents: R,
    hasher: Xxh3,
    len: u64,
    buffer: Vec<u8>,
}

impl<R: Read> PrefixHasher<R> {
    pub(super) fn new(contents: R) -> Self {
        Self { contents, hasher: Xxh3::new(), len: 0, buffer: vec![0; 64 << 10] }
    }

    /// The first `len` bytes, or all if there are fewer.
    pub(super) fn up_to(&mut self, len: u64) -> io::Result<Prefix> {
        loop {
            match (&mut self.contents).take(len.saturating_sub(self.len)).read(&mut self.buffer)? {
                0 => return Ok(Prefix { len: self.len, hash: self.hasher.digest128() }),
                read => {
                    self.hasher.update(&self.buffer[..read]);
                    self.len += read as u64;
                }
            }
        }
    }
}
