//! The bytes of requests and replies. `Encoder.java` and `Decoder.java` are the other end.
//!
//! Numbers are big-endian, and bytes, text and lists follow their length. Both ends come in one jar, so a message
//! that does not parse is a bug, and panics.

use crate::hints;
use std::vec;

use bytes::{Buf, BufMut, Bytes};
use featwatch::{Error, ErrorKind, Result};

/// A value this long travels as a part of its own, since copying it twice more would cost more than a JNI call.
const OWN_PART_BYTES: usize = 2048;
/// Room for a hundred short values.
const USUAL_REPLY_BYTES: usize = 32 << 10;

/// The fields, and then each long value among them.
pub(crate) type Message = Vec<Bytes>;

pub(crate) struct Reader {
    fields: Bytes,
    parts: vec::IntoIter<Bytes>,
}

impl Reader {
    pub(crate) fn new(message: Message) -> Self {
        let mut parts = message.into_iter();
        Self { fields: parts.next().unwrap_or_default(), parts }
    }

    pub(crate) fn flag(&mut self) -> bool {
        self.fields.get_u8() != 0
    }

    pub(crate) fn number(&mut self) -> i64 {
        self.fields.get_i64()
    }

    pub(crate) fn size(&mut self) -> usize {
        self.fields.get_u32() as usize
    }

    pub(crate) fn bytes(&mut self) -> Bytes {
        match self.size() {
            OWN_PART_BYTES.. => self.parts.next().expect("a part for each long value"),
            length => self.fields.split_to(length),
        }
    }

    pub(crate) fn text(&mut self) -> String {
        String::from_utf8(self.bytes().to_vec()).expect("Java writes UTF-8")
    }

    pub(crate) fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.flag().then(|| read(self))
    }

    pub(crate) fn list<T>(&mut self, read: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.size()).map(|_| read(self)).collect()
    }
}

pub(crate) struct Writer {
    fields: Vec<u8>,
    parts: Vec<Bytes>,
}

impl Writer {
    /// The reply to a call that succeeded, whose result follows.
    pub(crate) fn success() -> Self {
        Self::reply(Ok(()))
    }

    pub(crate) fn failure(error: Error) -> Self {
        Self::reply(Err(error))
    }

    fn reply(outcome: Result<()>) -> Self {
        let mut reply = Self { fields: Vec::with_capacity(USUAL_REPLY_BYTES), parts: Vec::new() };
        reply.result(outcome, |_, ()| {});
        reply
    }

    pub(crate) fn flag(&mut self, flag: bool) {
        self.fields.put_u8(flag.into());
    }

    pub(crate) fn number(&mut self, number: i64) {
        self.fields.put_i64(number);
    }

    /// A size that does not fit makes the fields longer than a Java array, and `take` then refuses them.
    fn size(&mut self, size: usize) {
        self.fields.put_u32(size as u32);
    }

    pub(crate) fn bytes(&mut self, bytes: Bytes) {
        self.size(bytes.len());
        if bytes.len() >= OWN_PART_BYTES { self.parts.push(bytes) } else { self.fields.extend_from_slice(&bytes) }
    }

    pub(crate) fn text(&mut self, text: impl ToString) {
        self.bytes(text.to_string().into());
    }

    pub(crate) fn list<T>(&mut self, items: Vec<T>, write: impl Fn(&mut Self, T)) {
        self.size(items.len());
        items.into_iter().for_each(|item| write(self, item));
    }

    pub(crate) fn result<T>(&mut self, result: Result<T>, write: impl FnOnce(&mut Self, T)) {
        self.flag(result.is_ok());
        match result {
            Ok(value) => write(self, value),
            Err(error) => {
                self.text(match error.kind() {
                    ErrorKind::InvalidInput | ErrorKind::UnknownName => "INVALID_INPUT",
                    ErrorKind::Unavailable | ErrorKind::Conflict => "UNAVAILABLE",
                    ErrorKind::PermissionDenied => "PERMISSION_DENIED",
                    _ => "FAILED",
                });
                self.text(hints::describe(&error));
            }
        }
    }

    pub(crate) fn finish(self) -> Message {
        [self.fields.into()].into_iter().chain(self.parts).collect()
    }
}
