//! The object container file: a header, then compressed blocks of records.

use std::io::{ErrorKind, Read};

use stats_core::{Error, Result};

use super::codec::{Codec, Inflater, MAX_BLOCK_BYTES};
use super::decoder::{Damaged, Decoder, varint};
use super::shape::Shape;
use crate::storage::io_error;

const SYNC_BYTES: usize = 16;
const READ_BYTES: usize = 128 << 10;

/// Reads one file after another. It keeps its buffers, and also the last schema, because a table's manifests mostly
/// share one.
#[derive(Default)]
pub(crate) struct AvroReader {
    buffer: Vec<u8>,
    inflater: Inflater,
    schema: Option<(Vec<u8>, Shape)>,
    /// Completes a newly parsed schema.
    prepare: Option<fn(&mut Shape)>,
}

/// What a file says about itself.
#[derive(Debug, Default)]
pub(crate) struct Header {
    pub(crate) partition_spec_id: Option<i32>,
    codec: Codec,
    sync: [u8; SYNC_BYTES],
}

/// Every `of`-th block of a file, from block `first` on, so that several threads can share a large one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub(crate) first: usize,
    pub(crate) of: usize,
}

impl Share {
    pub(crate) const ALL: Self = Self { first: 0, of: 1 };
    /// No block at all, to read only the header.
    pub(crate) const NONE: Self = Self { first: 1, of: 1 };
}

impl AvroReader {
    pub(crate) fn new(prepare: fn(&mut Shape)) -> Self {
        Self { prepare: Some(prepare), ..Self::default() }
    }

    /// Calls `read` with the schema, the record count and the records of each block in `share`.
    pub(crate) fn read(
        &mut self,
        source: impl Read,
        share: Share,
        mut read: impl FnMut(&Shape, usize, &mut Decoder) -> Result<()>,
    ) -> Result<Header> {
        let mut input = BufferedSource { source, buffer: &mut self.buffer, start: 0, end: 0 };
        let header = input.header(|json| {
            if self.schema.as_ref().is_none_or(|(known, _)| known != json) {
                let mut shape = Shape::parse(json)?;
                self.prepare.inspect(|prepare| prepare(&mut shape));
                self.schema = Some((json.to_vec(), shape));
            }
            Ok(())
        })?;
        let (_, shape) = self.schema.as_ref().ok_or(Damaged)?;
        for number in 0usize.. {
            if input.peek(1)?.is_empty() {
                break;
            }
            let count = input.length()?;
            let size = input.length()?;
            let (block, sync) = input.take(size + SYNC_BYTES)?.split_at(size);
            if sync != header.sync {
                return Err(Damaged.into());
            }
            if number % share.of == share.first {
                let mut records = Decoder::new(self.inflater.inflate(header.codec, block)?);
                read(shape, count, &mut records)?;
                if !records.is_empty() {
                    return Err(Damaged.into());
                }
            }
        }
        Ok(header)
    }
}

/// A window on a stream, from which whole blocks are borrowed.
struct BufferedSource<'a, R> {
    source: R,
    buffer: &'a mut Vec<u8>,
    start: usize,
    end: usize,
}

impl<R: Read> BufferedSource<'_, R> {
    fn header(&mut self, mut on_schema: impl FnMut(&[u8]) -> Result<()>) -> Result<Header> {
        if self.take(4)? != b"Obj\x01" {
            return Err(Error::invalid("it is not an Avro file, or it is encrypted"));
        }
        let mut header = Header::default();
        let mut has_schema = false;
        loop {
            let count = self.long()?;
            match count {
                0 => break,
                ..0 => drop(self.long()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                let key = self.bytes()?.to_vec();
                let value = self.bytes()?;
                match &key[..] {
                    b"avro.schema" => has_schema = on_schema(value).map(|()| true)?,
                    b"avro.codec" => header.codec = Codec::named(value)?,
                    b"partition-spec-id" => header.partition_spec_id = String::from_utf8_lossy(value).parse().ok(),
                    _ => {}
                }
            }
        }
        header.sync.copy_from_slice(self.take(SYNC_BYTES)?);
        if has_schema { Ok(header) } else { Err(Error::invalid("it has no Avro schema")) }
    }

    /// At least `length` bytes, unless the stream ends first. The buffer grows only as bytes arrive.
    fn peek(&mut self, length: usize) -> Result<&[u8]> {
        while self.end - self.start < length {
            if self.end == self.buffer.len() {
                self.buffer.copy_within(self.start..self.end, 0);
                self.end -= self.start;
                self.start = 0;
                self.buffer.resize(self.buffer.len().max(self.end * 2).max(READ_BYTES), 0);
            }
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(read) => self.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(io_error(error)),
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    fn take(&mut self, length: usize) -> Result<&[u8]> {
        if self.peek(length)?.len() < length {
            return Err(truncated());
        }
        self.start += length;
        Ok(&self.buffer[self.start - length..self.start])
    }

    fn long(&mut self) -> Result<i64> {
        let (value, length) = varint(self.peek(10)?).ok_or_else(truncated)?;
        self.start += length;
        Ok(value)
    }

    fn length(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.long()?).ok().filter(|length| *length <= MAX_BLOCK_BYTES).ok_or(Damaged)?)
    }

    fn bytes(&mut self) -> Result<&[u8]> {
        let length = self.length()?;
        self.take(length)
    }
}

fn truncated() -> Error {
    Error::invalid("it is truncated")
}
