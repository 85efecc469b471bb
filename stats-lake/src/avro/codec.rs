//! Decompresses the blocks of an Avro file.

use std::io::{self, Read, Write};

use libdeflater::{DecompressionError, Decompressor};
use stats_core::{Error, Result};

/// The limit is high because some writers put a whole manifest in one block. Most aim at 64 kB.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Codec {
    #[default]
    Null,
    Deflate,
    Snappy,
    Zstandard,
    Bzip2,
    Xz,
}

impl Codec {
    pub(super) fn named(name: &[u8]) -> Result<Self> {
        Ok(match name {
            b"null" | b"uncompressed" => Self::Null,
            b"deflate" => Self::Deflate,
            b"snappy" => Self::Snappy,
            b"zstandard" | b"zstd" => Self::Zstandard,
            b"bzip2" => Self::Bzip2,
            b"xz" => Self::Xz,
            _ => return Err(Error::invalid(format!("its Avro codec {} is unknown", name.escape_ascii()))),
        })
    }
}

/// Decompresses blocks into one buffer that it keeps.
#[derive(Default)]
pub(super) struct Inflater {
    deflate: Decompressor,
    output: Vec<u8>,
}

impl Inflater {
    pub(super) fn inflate<'a>(&'a mut self, codec: Codec, block: &'a [u8]) -> Result<&'a [u8]> {
        let length = match codec {
            Codec::Null => return Ok(block),
            Codec::Deflate => self.deflate(block),
            Codec::Snappy => self.snappy(block),
            Codec::Zstandard => zstd::Decoder::with_buffer(block).ok().and_then(|stream| self.drain(stream)),
            Codec::Bzip2 => self.drain(bzip2::bufread::BzDecoder::new(block)),
            Codec::Xz => self.fill(|output| lzma_rs::xz_decompress(&mut &*block, output).is_ok()),
        };
        Ok(&self.output[..length.ok_or_else(|| Error::invalid("a block is damaged, or inflates to over 1 GiB"))?])
    }

    /// Ignores bytes after the stream's end, which PyIceberg leaves there.
    fn deflate(&mut self, block: &[u8]) -> Option<usize> {
        loop {
            match self.deflate.deflate_decompress(block, &mut self.output) {
                Err(DecompressionError::InsufficientSpace) if self.output.len() < MAX_BLOCK_BYTES => {
                    self.output = vec![0; (self.output.len() * 2).max(block.len() * 4).clamp(1 << 17, MAX_BLOCK_BYTES)];
                }
                result => return result.ok(),
            }
        }
    }

    fn snappy(&mut self, block: &[u8]) -> Option<usize> {
        let (compressed, checksum) = block.split_last_chunk()?;
        let length = snap::raw::decompress_len(compressed).ok()?;
        // Snappy cannot expand more than this, so a larger length is damage.
        self.output.resize((length <= MAX_BLOCK_BYTES.min(block.len() * 32)).then_some(length)?, 0);
        snap::raw::Decoder::new().decompress(compressed, &mut self.output).ok()?;
        (libdeflater::crc32(&self.output) == u32::from_be_bytes(*checksum)).then_some(length)
    }

    fn drain(&mut self, mut stream: impl Read) -> Option<usize> {
        self.fill(|output| io::copy(&mut stream, output).is_ok())
    }

    fn fill(&mut self, write: impl FnOnce(&mut Limited) -> bool) -> Option<usize> {
        self.output.clear();
        write(&mut Limited(&mut self.output)).then_some(self.output.len())
    }
}

/// A buffer that takes no more than [`MAX_BLOCK_BYTES`].
struct Limited<'a>(&'a mut Vec<u8>);

impl Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(MAX_BLOCK_BYTES - self.0.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
