//! Knowing a file by its bytes: whether it is one that was ingested before, and has only grown or moved. It blocks.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use foldhash::HashSet;
use stats_core::{Error, Hint, Result};
use stats_lake::storage::path;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::folder::before_rotation;
use super::input::{FileFormat, InputFile, Opening};
use super::inventory::Inventory;
use super::known::KnownFiles;
use super::position::PrefixHasher;
use super::recipe::FOLDERS_BIT;
use super::source::unreadable;
use super::source_file::{SourceFile, local_version};
use crate::Overlap;
use crate::storage::{FileMark, Place, Prefix};

const OPENING_LENGTHS: [usize; 7] = [64, 128, 256, 512, 1024, 2048, 4096];
/// Files that agree in so many of those, which is 512 bytes, hardly start alike by chance.
const TELLING_LENGTHS: usize = 4;

pub(super) enum Recognition {
    New,
    /// It starts like another file. Unless its records turn out to be known, it is refused with this error.
    Resembles(Error),
    /// It is the file of this mark, and `has_more` if it has grown.
    Continues {
        mark: FileMark,
        has_more: bool,
    },
    /// It is read again in full, in place of the file of this mark.
    Replaces(FileMark),
    /// It has these bytes of the file of this mark, which is still there.
    Copies(FileMark, Prefix),
}

pub(super) fn opening_hashes(opening: &[u8], len: u64) -> Vec<u32> {
    let reached = OPENING_LENGTHS.into_iter().filter(|length| *length as u64 <= len);
    reached.filter_map(|length| Some(xxh3_64(opening.get(..length)?) as u32)).collect()
}

pub(super) fn start_alike(a: &[u32], b: &[u32]) -> bool {
    a.len().min(b.len()) >= TELLING_LENGTHS && a.iter().zip(b).all(|(a, b)| a == b)
}

/// A file that has been opened, with the marks that have its head.
pub(super) struct Candidate<'a> {
    pub known: &'a KnownFiles,
    pub file: &'a SourceFile,
    pub marks: &'a [FileMark],
    pub as_new: bool,
}

impl Candidate<'_> {
    pub(super) fn recognize(&self, input: &InputFile, opening: &Opening) -> Result<Recognition> {
        let (starts, len) = self.starts(input).map_err(|error| unreadable(&self.file.name, error))?;
        let mut continued: Vec<_> = self.marks.iter().filter(|mark| starts.contains(&mark.prefix)).collect();
        continued.sort_by_key(|mark| std::cmp::Reverse(mark.prefix.len));
        let is_own = |mark: &FileMark| mark.place.is_some() && mark.location() == self.file.location();
        if let Some(own) = continued.iter().find(|mark| is_own(mark) && self.known.claim(mark)) {
            return self.same_file(own, len);
        }
        if self.as_new {
            return Ok(Recognition::New);
        }
        let (whole, grown): (Vec<_>, Vec<_>) = continued.into_iter().partition(|mark| mark.prefix.len == len);
        let moved = |marks: &[&FileMark], is_copy| {
            let mut marks = marks.iter().filter(|mark| mark.is_copy == is_copy && !self.known.is_claimed(mark));
            marks.find(|mark| !self.is_beside(mark) && self.known.claim(mark)).map(|mark| self.same_file(mark, len))
        };
        // A copy that has moved is tried last, so that the mark of its original goes on.
        if let Some(recognition) = moved(&whole, false).or_else(|| moved(&whole, true)) {
            return recognition;
        }
        if let Some(original) = whole.iter().find(|mark| self.may_copy(mark)) {
            return Ok(Recognition::Copies((*original).clone(), original.prefix));
        }
        if let Some(recognition) = moved(&grown, false) {
            return recognition;
        }
        // Different Parquet files may well start alike. A file's own place is judged by its records.
        if matches!(opening.format, FileFormat::Parquet) || self.marks.iter().any(is_own) {
            return Ok(Recognition::New);
        }
        self.lookalike(&starts, len, &opening_hashes(&opening.bytes, u64::MAX))
    }

    /// The file's starts at the lengths that the marks have had, and its own length up to one byte beyond those.
    fn starts(&self, input: &InputFile) -> io::Result<(HashSet<Prefix>, u64)> {
        let prefixes = self.marks.iter().flat_map(|mark| mark.earlier.iter().chain([&mark.prefix]));
        let mut lengths: Vec<_> = prefixes.map(|prefix| prefix.len).collect();
        lengths.sort_unstable();
        lengths.dedup();
        let mut hasher = PrefixHasher::new(input.contents()?);
        let starts = lengths.iter().map(|len| hasher.up_to(*len)).collect::<io::Result<_>>()?;
        Ok((starts, hasher.up_to(lengths.last().map_or(0, |longest| longest.saturating_add(1)))?.len))
    }

    /// The file is that of `mark`, and has `len` bytes.
    pub(super) fn same_file(&self, mark: &FileMark, len: u64) -> Result<Recognition> {
        let has_more = len > mark.prefix.len;
        if mark.is_of_format_1() {
            return Ok(Recognition::Continues { mark: mark.clone(), has_more });
        }
        let mut recipe = mark.recipe;
        if mark.location() != self.file.location() {
            // Its folders are no choice of the user's any more.
            recipe.chosen &= !FOLDERS_BIT;
        }
        self.known.options.require_choices(&recipe, self.file)?;
        let is_copy_no_more = mark.is_copy && (has_more || self.as_new || self.known.lacks_hours_of(mark));
        // A header alone may have been cut anywhere.
        let was_unfinished = has_more && mark.hours.last().is_none();
        // A pipe has no folders, so it cannot say otherwise than those of the file that it is.
        let is_read_alike = match self.file.place {
            Some(_) => self.known.options.agree_with(&recipe, self.file),
            None => self.known.options.recipe_for(self.file).options == recipe.options,
        };
        Ok(match is_read_alike && !is_copy_no_more && !was_unfinished {
            true => Recognition::Continues { mark: mark.clone(), has_more },
            false => Recognition::Replaces(mark.clone()),
        })
    }

    /// Whether the file of `mark` exists side by side with this one.
    fn is_beside(&self, mark: &FileMark) -> bool {
        self.file.place.is_some() && is_still_there(mark, &self.known.inventory)
    }

    /// A table's files all count, and the same bytes in other `key=value` folders are other records.
    fn may_copy(&self, mark: &FileMark) -> bool {
        let is_read_alike = mark.is_of_format_1() || self.known.options.agree_with(&mark.recipe, self.file);
        let is_complete = !self.known.lacks_hours_of(mark);
        self.file.table().is_none() && is_read_alike && is_complete && !self.counts_beside(mark)
    }

    fn counts_beside(&self, mark: &FileMark) -> bool {
        let overlap = self.known.overlap_at(self.file.location());
        overlap == Some(Overlap::Add) && !are_rotations(mark.location(), self.file.location())
    }

    /// For a file that continues no mark. Is it still an earlier state, or an edited copy, of a file elsewhere?
    fn lookalike(&self, starts: &HashSet<Prefix>, len: u64, opening: &[u32]) -> Result<Recognition> {
        let inventory = &self.known.inventory;
        // Files that are given together stand for themselves, and the records of a near one that is gone will tell.
        let is_apart = |mark: &&FileMark| match &mark.place {
            Some(place) if are_rotations(Some(&place.location), self.file.location()) => self.is_beside(mark),
            Some(place) => inventory.at(place).is_none() && (!inventory.is_near(place) || self.is_beside(mark)),
            None => !self.known.is_claimed(mark),
        };
        let has_records = |mark: &&FileMark| !self.known.held_hours(mark).is_empty();
        for mark in self.marks.iter().filter(is_apart).filter(has_records).filter(|mark| !self.counts_beside(mark)) {
            let earlier = mark.earlier.iter().find(|prefix| prefix.len == len && starts.contains(prefix));
            if let Some(prefix) = earlier {
                return Ok(Recognition::Copies(mark.clone(), *prefix));
            }
            let is_shorter_pipe =
                self.file.place.is_none() && len < mark.prefix.len && mark.opening.starts_with(opening);
            if is_shorter_pipe || start_alike(opening, &mark.opening) {
                let replaces = self.known.overlap_at(self.file.location()) == Some(Overlap::Replace);
                return match replaces && !mark.is_of_format_1() && self.known.claim(mark) {
                    true => Ok(Recognition::Replaces(mark.clone())),
                    false => Ok(Recognition::Resembles(self.would_count_twice(mark))),
                };
            }
        }
        Ok(Recognition::New)
    }

    fn would_count_twice(&self, mark: &FileMark) -> Error {
        let other = mark.location().unwrap_or("a file ingested before");
        let problem =
            format!("{} starts like {other}, but is not the same, so some records would count twice", self.file.name);
        match mark.is_of_format_1() {
            true => Error::invalid(problem + "; if it is that file, delete its hours first"),
            false => Error::invalid(problem).with_hint(Hint::ChooseOverlap),
        }
        .with_hint(Hint::IngestAsNew)
    }
}

/// Whether both are one log at some stage of its rotation, such as `a.log` and `a.log.1.gz`.
pub(super) fn are_rotations(a: Option<&str>, b: Option<&str>) -> bool {
    let stem = |location| Some(before_rotation(location)).filter(|stem| path::split(stem).1.contains('.'));
    a.and_then(stem).is_some_and(|a| Some(a) == b.and_then(stem))
}

/// Whether the file of `mark` is still where it was, grown or not. If that cannot be found out, it is taken to be.
pub(super) fn is_still_there(mark: &FileMark, inventory: &Inventory) -> bool {
    let Some(place) = mark.place.as_ref().filter(|place| !place.is_gone) else { return false };
    match (inventory.at(place), path::local(&place.location)) {
        (Some(file), _) if file.is_as_at(place) || place.table.is_some() => true,
        (None, _) if inventory.covers(place) && mark.revision <= inventory.listed_at => false,
        (_, Some(path)) => match path.metadata() {
            Ok(found) if place.version.is_some() && local_version(&found) == place.version => true,
            Ok(_) => starts_as(path, mark).unwrap_or(true),
            Err(error) => !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
        },
        (Some(file), None) => file.open().ok().and_then(|input| has_start_of(&input, mark).ok()).unwrap_or(true),
        // This ingest may have no credentials for a bucket elsewhere.
        (None, None) => !inventory.is_near(place) || !matches!(inventory.storage.file(&place.location), Ok(None)),
    }
}

/// Whether the file of `mark` has been rotated to another name in its local folder.
pub(super) fn has_been_rotated(mark: &FileMark, Place { location, .. }: &Place) -> bool {
    let siblings = path::local(location).and_then(Path::parent).and_then(|folder| folder.read_dir().ok());
    let mut siblings = siblings.into_iter().flatten().flatten().map(|entry| entry.path());
    siblings.any(|sibling| {
        let other = sibling.to_string_lossy();
        let is_rotation = other != **location && before_rotation(&other) == before_rotation(location);
        is_rotation && sibling.is_file() && starts_as(&sibling, mark).unwrap_or(false)
    })
}

fn starts_as(path: &Path, mark: &FileMark) -> io::Result<bool> {
    has_start_of(&InputFile::new(File::open(path)?, false)?, mark)
}

/// It looks at no more than the first 4 KiB.
fn has_start_of(input: &InputFile, mark: &FileMark) -> io::Result<bool> {
    let mut start = Vec::new();
    input.contents()?.take(mark.prefix.len.min(4096)).read_to_end(&mut start)?;
    Ok(match start.len() as u64 == mark.prefix.len {
        true => xxh3_128(&start) == mark.prefix.hash,
        false => start.len() == 4096 && opening_hashes(&start, u64::MAX) == mark.opening,
    })
}
