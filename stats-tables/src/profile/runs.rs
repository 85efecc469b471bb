//! Parquet's mix of repeated and bit-packed runs, in which it keeps definition levels and dictionary indexes. The
//! `parquet` crate does not offer its decoder, nor a way to count a run without expanding it.

use stats_core::{Error, Result};

/// `count` numbers of `width` bits each.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) width: usize,
    pub(super) count: usize,
}

enum Run<'a> {
    Repeated(u32),
    /// From the first number to the end of all runs.
    Packed(&'a [u8]),
}

impl Runs<'_> {
    /// The numbers, each of which must be less than `limit`.
    pub(super) fn expand(self, limit: usize) -> Result<Vec<u32>> {
        let mut numbers = Vec::with_capacity(self.count);
        self.for_each_run(|run, count| match run {
            Run::Repeated(number) => numbers.resize(numbers.len() + count, number),
            Run::Packed(bytes) => unpack(bytes, self.width, count, |number| numbers.push(number)),
        })?;
        if numbers.iter().max().is_some_and(|most| *most as usize >= limit) { Err(damaged()) } else { Ok(numbers) }
    }

    /// Adds 1 to `counts[number]` for each number.
    pub(super) fn count_into(self, counts: &mut [u64]) -> Result<()> {
        let mut in_range = true;
        let mut add = |number: u32, count| match counts.get_mut(number as usize) {
            Some(total) => *total += count,
            None => in_range = false,
        };
        self.for_each_run(|run, count| match run {
            Run::Repeated(number) => add(number, count as u64),
            Run::Packed(bytes) => unpack(bytes, self.width, count, |number| add(number, 1)),
        })?;
        if in_range { Ok(()) } else { Err(damaged()) }
    }

    /// How many of the numbers are `wanted`.
    pub(super) fn count_of(self, wanted: u32) -> Result<usize> {
        let mut total = 0;
        self.for_each_run(|run, count| match run {
            Run::Repeated(number) => total += if number == wanted { count } else { 0 },
            Run::Packed(bytes) if (self.width, wanted) == (1, 1) => total += ones(bytes, count),
            Run::Packed(bytes) => unpack(bytes, self.width, count, |number| total += usize::from(number == wanted)),
        })?;
        Ok(total)
    }

    #[inline(always)]
    fn for_each_run(self, mut visit: impl FnMut(Run, usize)) -> Result<()> {
        let Self { mut bytes, width, count: mut left } = self;
        while left > 0 {
            let header = varint(&mut bytes).filter(|_| width <= 32).ok_or_else(damaged)?;
            let packed = header & 1 == 1;
            let count = (if packed { (header >> 1) * 8 } else { header >> 1 }).min(left);
            let length = if packed { count * width } else { width }.div_ceil(8);
            let (run, rest) = bytes.split_at_checked(length).ok_or_else(damaged)?;
            visit(if packed { Run::Packed(bytes) } else { Run::Repeated(word(run) as u32) }, count);
            (bytes, left) = (rest, left - count);
        }
        Ok(())
    }
}

/// The ones among the first `count` bits, which `bytes` must have.
pub(super) fn ones(bytes: &[u8], count: usize) -> usize {
    let whole: usize = bytes[..count / 8].iter().map(|byte| byte.count_ones() as usize).sum();
    whole + bytes.get(count / 8).map_or(0, |last| (last & ((1 << (count % 8)) - 1)).count_ones() as usize)
}

#[inline(always)]
fn unpack(bytes: &[u8], width: usize, count: usize, mut visit: impl FnMut(u32)) {
    let (mask, from) = ((1u64 << width) - 1, |index: usize| word(&bytes[index * width / 8..]) >> (index * width % 8));
    // Four narrow numbers come from one load.
    let by_fours = if width <= 14 { count / 4 * 4 } else { 0 };
    for bits in (0..by_fours).step_by(4).map(from) {
        (0..4).for_each(|place| visit(((bits >> (place * width)) & mask) as u32));
    }
    (by_fours..count).for_each(|index| visit((from(index) & mask) as u32));
}

fn damaged() -> Error {
    Error::invalid("a page's levels or dictionary indexes are damaged")
}

/// The first eight bytes, or as many as there are, as a little-endian number.
#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(whole) => u64::from_le_bytes(*whole),
        None => bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(5).position(|byte| *byte < 0x80)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_run_are_read_up_to_the_count() {
        let runs = Runs { bytes: &[2 << 1, 5, 1 << 1 | 1, 0b1000_1000, 0b1100_0110, 0b1111_1010], width: 3, count: 9 };
        assert_eq!((runs.expand(7).unwrap(), runs.count_of(5).unwrap()), (vec![5, 5, 0, 1, 2, 3, 4, 5, 6], 3));
        let mut counts = [0; 7];
        assert_eq!((runs.count_into(&mut counts), counts), (Ok(()), [1, 1, 1, 1, 1, 3, 1]));
        assert!(runs.expand(6).is_err() && runs.count_into(&mut [0; 6]).is_err());
        assert_eq!(Runs { bytes: &[2 << 1 | 1, 0xf0, 0xff], width: 1, count: 11 }.count_of(1).unwrap(), 7);
        assert_eq!(Runs { bytes: &[0x80, 1], width: 0, count: 64 }.expand(1).unwrap(), [0; 64]);
    }

    #[test]
    fn any_bytes_give_the_count_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let bytes: Vec<_> = (0..rng.usize(..30)).map(|_| rng.u8(..) >> rng.u8(..6)).collect();
            let runs = Runs { bytes: &bytes, width: rng.usize(..40) >> rng.u8(..4), count: rng.usize(..100) };
            let found =
                runs.expand(usize::MAX).map(|all| (all.len(), all.iter().filter(|number| **number == 1).count()));
            assert_eq!(found, runs.count_of(1).map(|ones| (runs.count, ones)));
        }
    }
}
