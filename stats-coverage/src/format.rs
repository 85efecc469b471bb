//! The envelope of every stored value: a format version, a postcard body and a checksum.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

const VERSION: u8 = 1;

pub(crate) fn seal(value: &impl Serialize) -> Bytes {
    let mut bytes = postcard::to_extend(value, vec![VERSION]).expect("stored types have lengths known in advance");
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes.shrink_to_fit();
    bytes.into()
}

pub(crate) fn open<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    match bytes.split_last_chunk() {
        Some((sealed, checksum)) if xxh3_64(sealed) == u64::from_le_bytes(*checksum) => match sealed {
            [VERSION, body @ ..] => postcard::from_bytes(body).map_err(Error::corrupt),
            _ => Err(kvstore_api::Error::corrupt("the stream was written by a newer release of featwatch").into()),
        },
        _ => Err(Error::corrupt("a checksum does not match")),
    }
}
