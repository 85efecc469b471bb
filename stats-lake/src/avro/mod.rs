//! A streaming Avro reader that borrows from its buffer and skips what is not wanted.

mod codec;
mod container;
mod decoder;
mod shape;

pub(crate) use container::{AvroReader, Share};
pub(crate) use decoder::{Damaged, Decoder};
pub(crate) use shape::Shape;
