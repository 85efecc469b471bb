//! Decodes Parquet's mix of repeated and bit-packed runs, in which it keeps levels and dictionary indexes.
//!
//! The `parquet` crate does not offer its own decoder, nor a way to count a run without expanding it.

use stats_core::{Error, Result};

use super::bits::{BitmapWriter, count_ones, load_word};

/// A series of small numbers, encoded as runs.
#[derive(Clone, Copy, Debug)]
pub struct Runs<'a> {
    pub(super) bytes: &'a [u8],
    /// The bits of each number.
    pub(super) width: usize,
    /// How many numbers to read. The last run may be padded with more.
    pub(super) count: usize,
}

enum Run<'a> {
    /// One number, many times.
    Repeated(u32),
    /// Numbers side by side, lowest bit first. The slice goes on past the run, so that whole words can be loaded.
    Packed(&'a [u8]),
}

impl Runs<'_> {
    /// All the numbers. It is an error if one is not less than `limit`.
    pub fn expand(self, limit: usize) -> Result<Vec<u32>> {
        // The spare room lets a run be written in whole eights, and the next run writes over what was too much.
        let mut numbers = vec![0; self.count + 8];
        let mut done = 0;
        self.for_each_run(
            #[inline(always)]
            |run, count| {
                let eights = numbers[done..done + count.next_multiple_of(8)].as_chunks_mut().0;
                match run {
                    Run::Repeated(number) => eights.fill([number; 8]),
                    Run::Packed(bytes) => unpack_eights(bytes, self.width, eights),
                }
                done += count;
            },
        )?;
        numbers.truncate(self.count);
        // Without an early exit, the compiler tests many at once.
        let is_out_of_range = |limit| numbers.iter().fold(false, |any, number| any | (*number >= limit));
        if u32::try_from(limit).is_ok_and(is_out_of_range) { Err(damaged_runs()) } else { Ok(numbers) }
    }

    /// Adds 1 to `counts[number]` for each number.
    pub fn count_into(self, counts: &mut [u64]) -> Result<()> {
        let mut in_range = true;
        let mut add = |number: u32, count| match counts.get_mut(number as usize) {
            Some(total) => *total += count,
            // An empty run has a number too, which stands for nothing.
            None => in_range &= count == 0,
        };
        self.for_each_run(|run, count| match run {
            Run::Repeated(number) => add(number, count as u64),
            Run::Packed(bytes) => unpack(bytes, self.width, count, |number| add(number, 1)),
        })?;
        if in_range { Ok(()) } else { Err(damaged_runs()) }
    }

    /// How many of the numbers are `wanted`.
    pub(super) fn count_of(self, wanted: u32) -> Result<usize> {
        let mut total = 0;
        self.for_each_run(|run, count| match run {
            Run::Repeated(number) => total += if number == wanted { count } else { 0 },
            Run::Packed(bytes) if self.width == 1 && wanted == 1 => total += count_ones(bytes, count),
            Run::Packed(bytes) => unpack(bytes, self.width, count, |number| total += usize::from(number == wanted)),
        })?;
        Ok(total)
    }

    /// Appends the numbers, which must be one bit wide, to `bitmap`.
    pub(super) fn append_to(self, bitmap: &mut BitmapWriter) -> Result<()> {
        debug_assert_eq!(self.width, 1);
        // With the width as a constant, the compiler simplifies the loop.
        Self { width: 1, ..self }.for_each_run(
            #[inline(always)]
            |run, count| match run {
                Run::Repeated(0) => bitmap.append_zeros(count),
                Run::Repeated(_) => bitmap.append_ones(count),
                Run::Packed(bytes) => bitmap.append_packed(bytes, count),
            },
        )
    }

    /// Calls `visit` with each run and how many numbers it has.
    #[inline(always)]
    fn for_each_run(self, mut visit: impl FnMut(Run, usize)) -> Result<()> {
        let Self { mut bytes, width, count: mut left } = self;
        while left > 0 {
            let header = varint(&mut bytes).filter(|_| width <= 32).ok_or_else(damaged_runs)?;
            let is_packed = header & 1 == 1;
            // A packed run states its length in groups of eight numbers.
            let stated = if is_packed { (header >> 1).saturating_mul(8) } else { header >> 1 };
            let count = stated.min(left as u64) as usize;
            if is_packed {
                let rest = bytes.get((count * width).div_ceil(8)..).ok_or_else(damaged_runs)?;
                visit(Run::Packed(bytes), count);
                bytes = rest;
            } else {
                let number = bytes.split_off(..width.div_ceil(8)).ok_or_else(damaged_runs)?;
                visit(Run::Repeated(load_word(number) as u32), count);
            }
            left -= count;
        }
        Ok(())
    }
}

#[inline(always)]
fn unpack(bytes: &[u8], width: usize, count: usize, mut visit: impl FnMut(u32)) {
    let mask = (1u64 << width) - 1;
    let bits_from = |index: usize| load_word(&bytes[index * width / 8..]) >> (index * width % 8);
    // One load gives at least 56 bits, which is enough for four narrow numbers.
    let by_fours = if width <= 14 { count / 4 * 4 } else { 0 };
    for bits in (0..by_fours).step_by(4).map(bits_from) {
        (0..4).for_each(|place| visit(((bits >> (place * width)) & mask) as u32));
    }
    (by_fours..count).for_each(|index| visit((bits_from(index) & mask) as u32));
}

/// As [`unpack`], but much faster for narrow numbers, eight of which take `width` whole bytes. Missing bytes are zeros.
#[inline(always)]
fn unpack_eights(bytes: &[u8], width: usize, eights: &mut [[u32; 8]]) {
    #[inline(always)]
    fn of_width(bytes: &[u8], width: usize, eights: &mut [[u32; 8]]) {
        for (index, eight) in eights.iter_mut().enumerate() {
            let rest = bytes.get(index * width..).unwrap_or_default();
            let mut padded = [0; 40];
            let bytes = rest.first_chunk().unwrap_or_else(|| {
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            });
            let bits = |place: usize| load_word(&bytes[place * width / 8..]) >> (place * width % 8);
            *eight = std::array::from_fn(|place| (bits(place) & ((1 << width) - 1)) as u32);
        }
    }
    // With the width as a constant, each number takes one load, one shift and one mask.
    macro_rules! by_width {
        ($($known:literal)*) => {
            match width {
                $($known => of_width(bytes, $known, eights),)*
                _ => of_width(bytes, width, eights),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
}

fn damaged_runs() -> Error {
    Error::invalid("a page's levels or dictionary indexes are damaged")
}

/// Takes a number of seven bits to a byte from the front of `bytes`. The highest bit of a byte says that more follow.
#[inline(always)]
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    if first < 0x80 {
        return Some(first.into());
    }
    let mut number = u64::from(first & 0x7f);
    for shift in (7..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use bytes::Bytes;
    use parquet::data_type::Int32Type;
    use parquet::file::properties::{WriterProperties, WriterVersion};
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;

    use super::*;

    /// Checks every way of reading `runs` against the numbers that they should give.
    fn assert_gives(runs: Runs, numbers: &[u32], rng: &mut fastrand::Rng) {
        assert_eq!(runs.expand(usize::MAX).unwrap(), numbers);
        let count_of = |wanted: u32| numbers.iter().filter(|number| **number == wanted).count();
        for wanted in [0, 1, numbers.last().copied().unwrap_or(2)] {
            assert_eq!(runs.count_of(wanted).unwrap(), count_of(wanted));
        }
        let limit = numbers.iter().max().map_or(0, |most| *most as usize + 1);
        if (1..=1 << 16).contains(&limit) {
            let mut expected = vec![0; limit];
            numbers.iter().for_each(|number| expected[*number as usize] += 1);
            let mut counts = vec![0; limit];
            runs.count_into(&mut counts).unwrap();
            assert_eq!(counts, expected);
            assert!(runs.expand(limit - 1).is_err() && runs.count_into(&mut counts[1..]).is_err());
        }
        if runs.width == 1 {
            let start = rng.usize(..=numbers.len());
            let rows = start..rng.usize(start..=numbers.len());
            let mut expected = vec![0; rows.len().div_ceil(64)];
            for (bit, number) in numbers[rows.clone()].iter().enumerate() {
                expected[bit / 64] |= u64::from(*number != 0) << (bit % 64);
            }
            let mut words = vec![0; expected.len()];
            runs.append_to(&mut BitmapWriter::new(rows, &mut words)).unwrap();
            assert_eq!(words, expected);
        }
    }

    /// Has the `parquet` crate encode `numbers` as dictionary indexes, and gives their width followed by their runs.
    /// Each number must be at most one more than all before it, because a dictionary is in the order of first use.
    fn encoded(numbers: &[u32]) -> Bytes {
        let schema = Arc::new(parse_message_type("message m { required int32 a; }").unwrap());
        let properties = WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_1_0).build();
        let mut file = SerializedFileWriter::new(Vec::new(), schema, properties.into()).unwrap();
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let values: Vec<_> = numbers.iter().map(|number| number.cast_signed()).collect();
        column.typed::<Int32Type>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        let file = SerializedFileReader::new(Bytes::from(file.into_inner().unwrap())).unwrap();
        let mut pages = file.get_row_group(0).unwrap().get_column_page_reader(0).unwrap();
        pages.nth(1).unwrap().unwrap().buffer().clone()
    }

    #[test]
    fn what_the_parquet_crate_encodes_is_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in [0, 1, 2, 3].repeat(40).into_iter().chain(4..=15) {
            // The fewest distinct numbers that need this width.
            let distinct = (1 << width) / 2 + 1;
            let mut numbers: Vec<u32> = (0..distinct).collect();
            for _ in 0..rng.usize(..60) {
                let repeats = if rng.u8(..5) == 0 { rng.usize(..150) } else { 1 };
                numbers.extend(std::iter::repeat_n(rng.u32(..distinct), repeats));
            }
            let page = encoded(&numbers);
            assert_eq!(page[0], width);
            assert_gives(Runs { bytes: &page[1..], width: width.into(), count: numbers.len() }, &numbers, &mut rng);
        }
    }

    #[test]
    fn both_kinds_of_run_are_read_up_to_the_count() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let bytes = &[2 << 1, 5, 1 << 1 | 1, 0b1000_1000, 0b1100_0110, 0b1111_1010];
        assert_gives(Runs { bytes, width: 3, count: 9 }, &[5, 5, 0, 1, 2, 3, 4, 5, 6], rng);
        let bytes = &[2 << 1 | 1, 0xf0, 0xff];
        assert_gives(Runs { bytes, width: 1, count: 11 }, &[0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1], rng);
        let bytes = &[1 << 1 | 1, 0xff, 0xff, 0xff, 0xff, 7, 0, 0, 0];
        assert_gives(Runs { bytes, width: 32, count: 2 }, &[u32::MAX, 7], rng);
        assert_gives(Runs { bytes: &[0x80, 1], width: 0, count: 64 }, &[0; 64], rng);
    }

    #[test]
    fn any_bytes_give_the_count_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let bytes: Vec<_> = (0..rng.usize(..30)).map(|_| rng.u8(..) >> rng.u8(..6)).collect();
            let runs = Runs { bytes: &bytes, width: rng.usize(..40) >> rng.u8(..4), count: rng.usize(..100) };
            match runs.expand(usize::MAX) {
                Ok(numbers) => {
                    assert_eq!(numbers.len(), runs.count);
                    assert_gives(runs, &numbers, &mut rng);
                }
                Err(error) => assert_eq!(runs.count_of(1), Err(error)),
            }
        }
    }
}
