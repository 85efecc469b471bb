//! What a stream remembers of files, at the moment when a batch of them begins to be read.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use stats_core::{Error, Result};
use stats_lake::storage::path;

use super::inventory::{Inventory, within};
use super::recipe::ReadingOptions;
use super::source_file::SourceFile;
use crate::ingest::Ingest;
use crate::storage::{FileId, FileMark, Prefix, ReadSet, StreamSnapshot};
use crate::{Overlap, Stream};

pub(super) struct KnownFiles {
    stream: Stream,
    pub inventory: Arc<Inventory>,
    pub options: ReadingOptions,
    overlap: Option<Overlap>,
    /// With the stream's names. Its marks are in `by_head`.
    pub snapshot: StreamSnapshot,
    /// All marks, unless the ingest is of a single file.
    by_head: HashMap<u64, Arc<[FileMark]>>,
    /// The marks that a file of this batch has been found to continue. No second file can.
    claimed: Mutex<HashSet<(FileId, Prefix)>>,
}

impl KnownFiles {
    pub(super) async fn read(ingest: &Ingest, inventory: Arc<Inventory>) -> Result<Self> {
        let wants_all = !inventory.is_single_file();
        let mut snapshot =
            ingest.stream.snapshot_for_writing(ReadSet { files: &|_| wants_all, ..ReadSet::NAMES }).await?;
        let mut by_head = HashMap::<u64, Vec<FileMark>>::default();
        for mark in std::mem::take(&mut snapshot.files).into_values().flatten() {
            by_head.entry(mark.head).or_default().push(mark);
        }
        Ok(Self {
            stream: ingest.stream.clone(),
            inventory,
            options: ReadingOptions::of(&ingest.options),
            overlap: ingest.options.overlap,
            snapshot,
            by_head: by_head.into_iter().map(|(head, marks)| (head, marks.into())).collect(),
            claimed: Mutex::default(),
        })
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = &FileMark> {
        self.by_head.values().flat_map(|marks| marks.iter())
    }

    pub(super) async fn with_head(&self, head: u64) -> Result<Arc<[FileMark]>> {
        if !self.inventory.is_single_file() {
            return Ok(self.by_head.get(&head).cloned().unwrap_or_default());
        }
        let stream = self.stream.snapshot(ReadSet { files: &|shard| shard == head as u8, ..ReadSet::NONE }).await?;
        Ok(stream.files.into_values().flatten().filter(|mark| mark.head == head).collect())
    }

    /// Says whether no other file has claimed `mark` before.
    pub(super) fn claim(&self, mark: &FileMark) -> bool {
        self.claimed.lock().insert((mark.id, mark.prefix))
    }

    pub(super) fn is_claimed(&self, mark: &FileMark) -> bool {
        self.claimed.lock().contains(&(mark.id, mark.prefix))
    }

    pub(super) fn held_hours(&self, mark: &FileMark) -> BTreeSet<i64> {
        mark.held_hours(&self.snapshot.root, &self.snapshot.window())
    }

    pub(super) fn lacks_hours_of(&self, mark: &FileMark) -> bool {
        mark.has_missing_hours(&self.snapshot.root, &self.snapshot.window())
    }

    /// The locations of the files that need not even be opened. It fails if any was ingested with options that are
    /// missing now, since new files would be misread as well.
    pub(super) fn unchanged(&self, as_new: bool) -> Result<HashSet<&str>> {
        let mut unchanged = HashSet::default();
        for (mark, place) in self.marks().filter_map(|mark| Some((mark, mark.place.as_ref()?))) {
            let Some(file) = self.inventory.at(place).filter(|file| file.is_as_at(place)) else { continue };
            self.options.require_choices(&mark.recipe, file)?;
            if self.options.agree_with(&mark.recipe, file) && !self.lacks_hours_of(mark) && !(as_new && mark.is_copy) {
                unchanged.insert(place.location.as_str());
            }
        }
        Ok(unchanged)
    }

    /// Whether new files may take the place of earlier ones. They must then all be published in one commit.
    pub(super) fn may_be_rewritten(&self) -> bool {
        let may_be_gone = |mark: &FileMark| match &mark.place {
            Some(place) => {
                let is_same =
                    |file: &Arc<SourceFile>| file.is_as_at(place) && self.options.agree_with(&mark.recipe, file);
                !place.is_gone && self.inventory.is_near(place) && !self.inventory.at(place).is_some_and(is_same)
            }
            None => mark.is_of_format_1(),
        };
        self.marks().any(|mark| may_be_gone(mark) && !self.held_hours(mark).is_empty())
    }

    /// A folder without samples is a mistake, unless it has had some.
    pub(super) fn refuse_empty_folders(&self) -> Result<()> {
        for (folder, name) in &self.inventory.empty_folders {
            if !self.marks().filter_map(FileMark::location).any(|location| within(folder, location).is_some()) {
                return Err(Error::invalid(format!("{name} has no .jsonl, .csv or .parquet files")));
            }
        }
        Ok(())
    }

    /// What the user has chosen now, or else before for the file or the nearest folder around it.
    pub(super) fn overlap_at(&self, location: Option<&str>) -> Option<Overlap> {
        let mut outward =
            std::iter::successors(location, |inner| Some(path::split(inner).0).filter(|it| !it.is_empty()));
        self.overlap.or_else(|| outward.find_map(|location| self.snapshot.root.overlaps.get(location).copied()))
    }
}
