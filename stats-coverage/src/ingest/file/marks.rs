//! Knowing a file by its contents: how much of it has been ingested, under any name.

use std::io::{self, Read};
use std::ops::RangeInclusive;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::storage::FileMark;

/// How many earlier lengths of a growing file are still recognized.
const MAX_GROWN_MARKS: usize = 32;
const OPENING_LENGTHS: [usize; 7] = [64, 128, 256, 512, 1024, 2048, 4096];

pub(super) enum Recognition {
    /// Nothing ingested starts with its first record.
    New,
    /// Something ingested has the same first record, but soon differs.
    Similar,
    /// It starts like something ingested for so long that it must be an edited or shortened copy.
    Copy,
    /// It starts with all the bytes of this mark.
    Known { mark: FileMark, has_more: bool },
}

pub(super) fn opening_hashes(opening: &[u8], len: u64) -> Vec<u32> {
    let reached = OPENING_LENGTHS.into_iter().filter(|length| *length as u64 <= len);
    reached.filter_map(|length| Some(xxh3_64(opening.get(..length)?) as u32)).collect()
}

/// Feeds up to `len` bytes of `contents` to `hasher`, and returns how many there were.
pub(super) fn hash_up_to(contents: &mut impl Read, len: u64, hasher: &mut Xxh3) -> io::Result<u64> {
    let mut contents = contents.take(len);
    let mut buffer = vec![0; 256 << 10];
    let mut hashed = 0;
    loop {
        match contents.read(&mut buffer)? {
            0 => return Ok(hashed),
            read => {
                hasher.update(&buffer[..read]);
                hashed += read as u64;
            }
        }
    }
}

/// Compares a file with the `marks` that have its head.
pub(super) fn recognize(mut contents: impl Read, opening: &[u8], marks: &[FileMark]) -> io::Result<Recognition> {
    let mut by_len: Vec<&FileMark> = marks.iter().collect();
    by_len.sort_by_key(|mark| mark.len);
    let mut hasher = Xxh3::new();
    let mut len = 0;
    let mut longest = None;
    for mark in by_len {
        len += hash_up_to(&mut contents, mark.len - len, &mut hasher)?;
        if len == mark.len && hasher.digest128() == mark.hash {
            longest = Some(mark);
        }
    }
    len += hash_up_to(&mut contents, 1, &mut hasher)?;
    let own = opening_hashes(opening, u64::MAX);
    let is_original = |mark: &FileMark| {
        let agrees = mark.opening.iter().zip(&own).all(|(a, b)| a == b);
        agrees && (len < mark.len || mark.opening.len().min(own.len()) == OPENING_LENGTHS.len())
    };
    Ok(match longest {
        // The file continues an earlier length, but not as the later ones did. Some of its records may have been
        // counted already.
        Some(mark) if mark.grown && len > mark.len => Recognition::Copy,
        Some(mark) => Recognition::Known { mark: mark.clone(), has_more: len > mark.len },
        None if marks.iter().any(is_original) => Recognition::Copy,
        None if marks.is_empty() => Recognition::New,
        None => Recognition::Similar,
    })
}

/// The parts of a mark's gaps that the store would keep now.
pub(super) fn fillable_gaps(mark: &FileMark, window: &RangeInclusive<i64>) -> Vec<RangeInclusive<i64>> {
    // Only the longest version of a file fills its gaps, since a shorter one would leave them half filled.
    let gaps = mark.gaps.iter().filter(|_| !mark.grown);
    gaps.map(|gap| *gap.start().max(window.start())..=*gap.end()).filter(|gap| !gap.is_empty()).collect()
}

/// The gaps after an ingest that filled those of `old` and skipped the hours `too_old`.
pub(super) fn gaps_left(
    old: Option<&FileMark>,
    too_old: Option<RangeInclusive<i64>>,
    window: &RangeInclusive<i64>,
) -> Vec<RangeInclusive<i64>> {
    let unfilled = |gap: &RangeInclusive<i64>| *gap.start()..=*gap.end().min(&(window.start() - 1));
    let mut gaps: Vec<_> =
        old.into_iter().flat_map(|old| &old.gaps).map(unfilled).filter(|gap| !gap.is_empty()).collect();
    // Skipped hours become a gap only for a new file. An earlier ingest of a known one may have stored records in them,
    // and filling the gap would count those twice.
    gaps.extend(too_old.filter(|_| old.is_none()));
    gaps
}

/// Adds `new`, which continues `old`, to a list of marks.
pub(super) fn record(marks: &mut Vec<FileMark>, old: Option<&FileMark>, new: FileMark) {
    marks.retain(|mark| (mark.len, mark.hash) != (new.len, new.hash));
    marks.iter_mut().filter(|mark| Some(&**mark) == old).for_each(|mark| mark.grown = true);
    let is_earlier_length = |mark: &FileMark| mark.grown && mark.head == new.head;
    if marks.iter().filter(|mark| is_earlier_length(mark)).count() > MAX_GROWN_MARKS
        && let Some(oldest) = marks.iter().position(is_earlier_length)
    {
        marks.remove(oldest);
    }
    marks.push(new);
}
