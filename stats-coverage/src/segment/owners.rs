//! Which file each record came from. With that, a file's records can be taken out of a merged segment again.

use foldhash::HashMap;
use kvstore_api::Bytes;
use stats_core::Result;

use super::bitmap::CodedBitmap;
use super::page::ReadPages;
use crate::storage::FileId;
use crate::{bits, formats};

/// By default nobody owns the records.
#[derive(Clone, Debug, Default)]
pub(crate) struct Owners {
    /// A file may stand here more than once.
    files: Vec<FileId>,
    /// For each record, its place in `files`. It is empty while all the records have one owner.
    places: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(crate) enum CodedOwners {
    One(FileId),
    /// The list of files, and then one bitmap for each binary digit of the records' places in that list.
    Several(Vec<Bytes>),
}

impl Owners {
    pub(crate) fn one(file: FileId) -> Self {
        Self { files: vec![file], places: Vec::new() }
    }

    pub(crate) fn of(&self, record: usize) -> FileId {
        let place = self.places.get(record).map_or(0, |place| *place as usize);
        self.files.get(place).copied().unwrap_or_default()
    }

    pub(crate) fn footprint(&self) -> usize {
        4 * self.places.len()
    }

    /// These are the owners of `len` records. Adds those of `more_len` more.
    pub(crate) fn append(&mut self, len: usize, mut more: Self, more_len: usize) {
        if len == 0 {
            *self = more;
        } else if !self.places.is_empty() || !more.places.is_empty() || self.of(0) != more.of(0) {
            self.spell_out(len);
            more.spell_out(more_len);
            let first = self.files.len() as u32;
            self.files.extend(more.files);
            self.places.extend(more.places.iter().map(|place| first + place));
        }
    }

    fn spell_out(&mut self, len: usize) {
        self.files.resize(self.files.len().max(1), FileId::NOBODY);
        self.places.resize(len, 0);
    }

    /// The owners of the records that `order` names, in that order, with each of their files listed once.
    pub(super) fn gather(&self, order: &[u32]) -> Self {
        if self.places.is_empty() {
            return self.clone();
        }
        let mut is_used = vec![false; self.files.len()];
        let mut places: Vec<u32> = order.iter().map(|record| self.places[*record as usize]).collect();
        places.iter().for_each(|place| is_used[*place as usize] = true);
        let mut files = Vec::new();
        let mut listed = HashMap::default();
        let mut list = |file: FileId| {
            *listed.entry(file).or_insert_with(|| {
                files.push(file);
                files.len() as u32 - 1
            })
        };
        let moved: Vec<u32> =
            self.files.iter().zip(is_used).map(|(file, is_used)| if is_used { list(*file) } else { 0 }).collect();
        places.iter_mut().for_each(|place| *place = moved[*place as usize]);
        Self { places: if files.len() > 1 { places } else { Vec::new() }, files }
    }

    pub(super) fn encode(&self) -> CodedOwners {
        if self.places.is_empty() {
            return CodedOwners::One(self.of(0));
        }
        let mut scratch = Vec::new();
        let page = |digit: u32| {
            let word = |places: &[u32]| {
                (0..).zip(places).fold(0, |word, (bit, place)| word | u64::from(place >> digit & 1) << bit)
            };
            let bitmap: Vec<u64> = self.places.chunks(64).map(word).collect();
            formats::page::encode(&[&(digit, CodedBitmap::encode(&bitmap, self.places.len(), None, &mut scratch))])
        };
        let digits = self.files.len().next_power_of_two().ilog2();
        CodedOwners::Several([formats::owners::encode(&self.files)].into_iter().chain((0..digits).map(page)).collect())
    }

    /// Reads the parts of [`CodedOwners::Several`].
    pub(crate) fn decode(parts: &[Bytes], records: usize) -> Result<Self> {
        let files = formats::owners::decode(&parts[0])?;
        let mut places = vec![0; records];
        let mut bitmap = vec![0; bits::words_for(records)];
        for (digit, part) in (0..u32::BITS).zip(&parts[1..]) {
            let mut page = ReadPages::default();
            page.add(part)?;
            page.decode(digit, records, &mut bitmap);
            bits::clear_tail(&mut bitmap, records);
            bits::ones(&bitmap).for_each(|record| places[record] |= 1 << digit);
        }
        if places.iter().any(|place| *place as usize >= files.len()) {
            return Err(formats::owners::ENVELOPE.damaged("a record's owner is not in it"));
        }
        Ok(Self { files, places })
    }
}
