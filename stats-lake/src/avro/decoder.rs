//! Decodes Avro's binary encoding. A large table has tens of millions of numbers in its manifests, so the ways of
//! reading and skipping those are tuned.

use stats_core::Error;

use super::shape::{Member, Shape};
use crate::field::Raw;

/// The error for bytes that do not follow their schema. It carries no details, so that results fit in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Damaged;

impl From<Damaged> for Error {
    fn from(_: Damaged) -> Self {
        Self::invalid("its records are damaged")
    }
}

type Result<T> = std::result::Result<T, Damaged>;

/// The top bit of each byte in a word. Within a number, it says that another byte follows.
const MORE: u64 = 0x8080_8080_8080_8080;

/// A position in Avro-encoded bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoder<'a> {
    rest: &'a [u8],
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or(Damaged)
    }

    /// Reads a number whose length cannot be predicted. It takes eight bytes at once, finds the first that ends a
    /// number, and packs the seven-bit groups before it together. That needs no branch on the length.
    #[inline(always)]
    pub(crate) fn long(&mut self) -> Result<i64> {
        if let Some(word) = self.rest.first_chunk() {
            let word = u64::from_le_bytes(*word);
            let ends = !word & MORE;
            if ends != 0 {
                self.take(ends.trailing_zeros() as usize / 8 + 1)?;
                let mut bits = word & (ends ^ (ends - 1));
                bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
                bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x3fff_0000_3fff_0000) >> 2;
                return Ok(unzigzag((bits & 0x0fff_ffff) | (bits >> 32) << 28));
            }
        }
        self.long_by_bytes()
    }

    /// A number that usually takes one or two bytes, such as a length or a field id.
    #[inline(always)]
    pub(crate) fn short(&mut self) -> Result<i64> {
        let (bits, rest) = match self.rest {
            [low @ ..0x80, rest @ ..] => (u64::from(*low), rest),
            [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
            _ => return self.long_by_bytes(),
        };
        self.rest = rest;
        Ok(unzigzag(bits))
    }

    #[inline(always)]
    fn long_by_bytes(&mut self) -> Result<i64> {
        let (value, length) = varint(self.rest).ok_or(Damaged)?;
        self.take(length)?;
        Ok(value)
    }

    #[inline(always)]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.short()?;
        self.take(length as usize)
    }

    /// Skips `count` numbers without decoding them, by counting the bytes that end a number.
    pub(crate) fn skip_longs(&mut self, mut count: usize) -> Result<()> {
        const STRIDE: usize = 32;
        while count >= STRIDE {
            let ends: u8 = self.take(STRIDE)?.iter().map(|byte| !byte >> 7).sum();
            count -= usize::from(ends);
        }
        while count >= 8 {
            let word = u64::from_le_bytes(*self.take(8)?.first_chunk().ok_or(Damaged)?);
            count -= (((!word & MORE) >> 7).wrapping_mul(MORE >> 7) >> 56) as usize;
        }
        (0..count).try_for_each(|_| self.long().map(drop))
    }

    /// The shape of the next value: for a union, the branch that was written.
    #[inline]
    pub(crate) fn branch<'s>(&mut self, shape: &'s Shape) -> Result<&'s Shape> {
        match shape {
            Shape::Union(branches) => branches.get(self.short()? as usize).ok_or(Damaged),
            other => Ok(other),
        }
    }

    /// A primitive value, or `None` for null.
    #[inline]
    pub(crate) fn primitive(&mut self, shape: &Shape) -> Result<Option<Raw<'a>>> {
        Ok(Some(match self.branch(shape)? {
            Shape::Null => return Ok(None),
            Shape::Boolean => Raw::Integer(self.take(1)?[0].into()),
            Shape::Long => Raw::Integer(self.long()?),
            Shape::Float => Raw::Float(f32::from_le_bytes(*self.take(4)?.first_chunk().ok_or(Damaged)?).into()),
            Shape::Double => Raw::Float(f64::from_le_bytes(*self.take(8)?.first_chunk().ok_or(Damaged)?)),
            Shape::Bytes => Raw::Bytes(self.bytes()?),
            Shape::Fixed(length) => Raw::Bytes(self.take(*length)?),
            _ => return Err(Damaged),
        }))
    }

    pub(crate) fn integer(&mut self, shape: &Shape) -> Result<Option<i64>> {
        self.primitive(shape)?
            .map(|raw| if let Raw::Integer(value) = raw { Ok(value) } else { Err(Damaged) })
            .transpose()
    }

    pub(crate) fn binary(&mut self, shape: &Shape) -> Result<Option<&'a [u8]>> {
        self.primitive(shape)?.map(|raw| if let Raw::Bytes(bytes) = raw { Ok(bytes) } else { Err(Damaged) }).transpose()
    }

    /// The members of the record that comes next; none if it is null.
    pub(crate) fn members<'s>(&mut self, shape: &'s Shape) -> Result<&'s [Member]> {
        match self.branch(shape)? {
            Shape::Record(members) => Ok(members),
            Shape::Null => Ok(&[]),
            _ => Err(Damaged),
        }
    }

    /// Calls `read` with the item shape and the item count of each block of an array, which may be null.
    #[inline]
    pub(crate) fn array(
        &mut self,
        shape: &Shape,
        mut read: impl FnMut(&mut Self, &Shape, usize) -> Result<()>,
    ) -> Result<()> {
        match self.branch(shape)? {
            Shape::Array(item) => self.blocks(|decoder, count| read(decoder, item, count)),
            Shape::Null => Ok(()),
            _ => Err(Damaged),
        }
    }

    /// Calls `read` for each item of an array, which may be null.
    pub(crate) fn items(&mut self, shape: &Shape, mut read: impl FnMut(&mut Self, &Shape) -> Result<()>) -> Result<()> {
        self.array(shape, |decoder, item, count| (0..count).try_for_each(|_| read(decoder, item)))
    }

    #[inline]
    fn blocks(&mut self, mut read: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        loop {
            let count = self.short()?;
            if count < 0 {
                let _size_in_bytes = self.long()?;
            }
            match count.unsigned_abs() as usize {
                0 => return Ok(()),
                count if count > self.rest.len() => return Err(Damaged),
                count => read(self, count)?,
            }
        }
    }

    pub(crate) fn skip(&mut self, shape: &Shape) -> Result<()> {
        match self.branch(shape)? {
            Shape::Record(members) => members.iter().try_for_each(|member| self.skip(&member.shape)),
            Shape::Array(item) => self.blocks(|decoder, count| match &**item {
                Shape::Record(members) if members.iter().all(|member| matches!(member.shape, Shape::Long)) => {
                    decoder.skip_longs(count * members.len())
                }
                item => (0..count).try_for_each(|_| decoder.skip(item)),
            }),
            Shape::Map(value) => self.blocks(|decoder, count| {
                (0..count).try_for_each(|_| decoder.bytes().and_then(|_| decoder.skip(value)))
            }),
            primitive => self.primitive(primitive).map(drop),
        }
    }
}

/// The number at the start of `bytes`, and its length.
#[inline(never)]
pub(super) fn varint(bytes: &[u8]) -> Option<(i64, usize)> {
    let length = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
    Some((unzigzag(bytes[..length].iter().rfold(0, |bits, byte| bits << 7 | u64::from(byte & 0x7f))), length))
}

#[inline(always)]
fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::avro::put_long;

    #[test]
    fn every_way_of_reading_numbers_agrees() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let values: Vec<_> = (0..rng.usize(1..200)).map(|_| rng.i64(..) >> rng.u32(..64)).collect();
            let mut bytes = Vec::new();
            values.iter().for_each(|value| put_long(&mut bytes, *value));
            let [mut long, mut short, mut skipping] = [Decoder::new(&bytes); 3];
            for value in &values {
                assert_eq!((long.long(), short.short()), (Ok(*value), Ok(*value)));
            }
            assert_eq!(long.long(), Err(Damaged));
            let skipped = rng.usize(..values.len());
            skipping.skip_longs(skipped).unwrap();
            assert_eq!(skipping.long(), Ok(values[skipped]));
        }
    }
}
