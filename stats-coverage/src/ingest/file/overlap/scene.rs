//! What a verdict rests on: the ledgers of the new files' hours, and what has become of the files in those.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use stats_core::{Error, Result};
use stats_lake::storage::path;
use stats_lake::work::detached;

use crate::Stream;
use crate::ingest::file::addition::Addition;
use crate::ingest::file::batch::Batch;
use crate::ingest::file::known::KnownFiles;
use crate::ingest::file::recognize::{Recognition, has_been_rotated, is_still_there, start_alike};
use crate::storage::{FileId, FileMark, Place, ReadSet, Share, StreamSnapshot};

/// What has become of a file that has records in the stream.
#[derive(Clone)]
pub(super) enum Fate {
    /// It is still there, or that is not known.
    Standing,
    /// Its table has dropped it, or it is being read again. Its records go in any case.
    Withdrawn,
    /// Its place now holds this other file.
    Overwritten(Arc<Addition>),
    /// It has left a folder of this ingest since the last one.
    Vanished,
    /// It had left such a folder before.
    Deleted,
    /// It has left the folder of a file that was named by itself.
    MissingNearby,
    /// It has left some other place, or never had one.
    MissingElsewhere,
}

pub(super) struct EarlierFile {
    /// `None` if some of its records have been replaced before.
    pub mark: Option<FileMark>,
    pub fate: Fate,
}

pub(in crate::ingest::file) struct Scene {
    pub known: Arc<KnownFiles>,
    pub additions: Vec<Arc<Addition>>,
    /// With the manifests and ledgers of all the hours that may change.
    pub stream: StreamSnapshot,
    pub hours: BTreeSet<i64>,
    pub(super) earlier: HashMap<FileId, EarlierFile>,
    /// The folders in which a file has been refused.
    pub troubled_folders: HashSet<String>,
}

/// The files that the ingest's tables no longer have.
pub(in crate::ingest::file) fn dropped_from_tables(batch: &Batch) -> Vec<FileMark> {
    let known = batch.known();
    let read_anew: HashSet<_> = batch.additions.iter().filter_map(|addition| addition.file.location()).collect();
    let is_dropped = |place: &Place| {
        let is_unlisted = known.inventory.at(place).is_none() || read_anew.contains(place.location.as_str());
        place.table.is_some() && known.inventory.covers(place) && is_unlisted
    };
    known
        .marks()
        .filter(|mark| mark.place.as_ref().is_some_and(is_dropped) && !known.is_claimed(mark))
        .filter(|mark| !mark.is_in_doubt(&known.snapshot))
        .cloned()
        .collect()
}

impl Scene {
    /// `dropped` are files whose records go in any case.
    pub(in crate::ingest::file) async fn read(stream: &Stream, batch: &Batch, dropped: &[FileMark]) -> Result<Self> {
        let known = batch.known();
        let read_again = batch.additions.iter().filter_map(|addition| match &addition.recognition {
            Recognition::Replaces(old) => Some(old),
            _ => None,
        });
        let withdrawn: Vec<_> = dropped.iter().chain(read_again).cloned().collect();
        if withdrawn.iter().any(|mark| mark.revision > known.inventory.listed_at) {
            return Err(overtaken());
        }
        let new_hours: BTreeSet<i64> = batch.additions.iter().flat_map(|it| it.shares.keys()).copied().collect();
        let mut hours = new_hours.clone();
        hours.extend(batch.additions.iter().flat_map(|addition| addition.adopted_shares.keys()));
        hours.extend(withdrawn.iter().flat_map(|mark| known.held_hours(mark)));
        let mut shards = BTreeSet::new();
        // Each reading may show that more is needed: the marks of the ledgers' files, then the other hours of those.
        loop {
            let read_set = ReadSet {
                hours: &|hour, _| hours.contains(&hour),
                ledgers: true,
                files: &|shard| shards.contains(&shard),
                ..ReadSet::NONE
            };
            let mut snapshot = stream.snapshot_for_writing(read_set).await?;
            let ledgers = new_hours.iter().filter_map(|hour| snapshot.ledgers.get(hour));
            let ids: BTreeSet<FileId> = ledgers.flat_map(|ledger| ledger.shares.keys()).copied().collect();
            if ids.iter().any(|id| !shards.contains(&id.shard())) {
                shards.extend(ids.iter().map(|id| id.shard()));
                continue;
            }
            let marks = std::mem::take(&mut snapshot.files).into_values().flatten();
            let mut earlier = fates(batch, ids, marks).await?;
            let as_withdrawn =
                |mark: &FileMark| (mark.id, EarlierFile { mark: Some(mark.clone()), fate: Fate::Withdrawn });
            earlier.extend(withdrawn.iter().map(as_withdrawn));
            let hours_before = hours.len();
            let gone = earlier.values().filter(|file| !matches!(file.fate, Fate::Standing | Fate::MissingElsewhere));
            hours.extend(
                gone.flat_map(|file| &file.mark).flat_map(|it| it.held_hours(&snapshot.root, &snapshot.window())),
            );
            if hours.len() == hours_before {
                let troubled_folders =
                    batch.refused_files().filter_map(|file| Some(file.folder()?.to_owned())).collect();
                let additions = batch.additions.clone();
                return Ok(Self {
                    known: known.clone(),
                    additions,
                    stream: snapshot,
                    hours,
                    earlier,
                    troubled_folders,
                });
            }
        }
    }

    pub(in crate::ingest::file) fn mark_of(&self, id: FileId) -> Option<&FileMark> {
        self.earlier.get(&id)?.mark.as_ref()
    }

    /// The mark of a file whose records go in any case.
    pub(in crate::ingest::file) fn withdrawn_mark(&self, id: FileId) -> Option<&FileMark> {
        self.mark_of(id).filter(|_| matches!(self.fate_of(id), Fate::Withdrawn))
    }

    pub(super) fn fate_of(&self, id: FileId) -> &Fate {
        self.earlier.get(&id).map_or(&Fate::Standing, |file| &file.fate)
    }

    pub(in crate::ingest::file) fn is_standing(&self, id: FileId) -> bool {
        matches!(self.fate_of(id), Fate::Standing)
    }

    pub(super) fn folder_of(&self, id: FileId) -> Option<&str> {
        Some(path::split(self.mark_of(id)?.location()?).0)
    }

    pub(in crate::ingest::file) fn stored_shares(&self, hour: i64) -> impl Iterator<Item = (FileId, &Share)> {
        self.stream.ledgers.get(&hour).into_iter().flat_map(|ledger| &ledger.shares).map(|(id, share)| (*id, share))
    }

    /// The additions that have records in each hour, in their order.
    pub(super) fn additions_by_hour(&self) -> BTreeMap<i64, Vec<(&Addition, &Share)>> {
        let mut by_hour = BTreeMap::<i64, Vec<_>>::new();
        for addition in &self.additions {
            addition
                .shares
                .iter()
                .for_each(|(hour, share)| by_hour.entry(*hour).or_default().push((&**addition, share)));
        }
        by_hour
    }

    /// The files that are no longer where their marks say, and that no ingest has missed before.
    pub(in crate::ingest::file) fn departed(&self, is_last_batch: bool) -> Vec<&FileMark> {
        let inventory = &self.known.inventory;
        let read_anew: HashSet<_> = self.additions.iter().filter_map(|addition| addition.file.location()).collect();
        let has_departed = |mark: &&FileMark| {
            let Some(place) = mark.place.as_ref().filter(|place| !place.is_gone && place.table.is_none()) else {
                return false;
            };
            let is_unlisted = is_last_batch && inventory.covers(place) && inventory.at(place).is_none();
            (is_unlisted || read_anew.contains(place.location.as_str()))
                && mark.revision <= inventory.listed_at
                && !self.known.is_claimed(mark)
                && !mark.is_in_doubt(&self.stream)
                && !self.troubled_folders.contains(path::split(&place.location).0)
        };
        self.known.marks().chain(self.earlier.values().flat_map(|file| &file.mark)).filter(has_departed).collect()
    }
}

fn overtaken() -> Error {
    Error::conflict("another process has ingested a later state of the source")
}

async fn fates(
    batch: &Batch,
    ids: BTreeSet<FileId>,
    marks: impl Iterator<Item = FileMark>,
) -> Result<HashMap<FileId, EarlierFile>> {
    if ids.is_empty() {
        return Ok(HashMap::default());
    }
    let mut marks: HashMap<_, _> = marks.filter(|mark| ids.contains(&mark.id)).map(|mark| (mark.id, mark)).collect();
    let known = batch.known().clone();
    let additions = batch.additions.clone();
    detached(move |_| {
        let at_location = additions.iter().filter_map(|it| Some((it.file.location()?, it))).collect();
        let with_fate = |id| {
            let mark = marks.remove(&id);
            let fate = mark.as_ref().map_or(Ok(Fate::MissingElsewhere), |mark| fate(mark, &known, &at_location))?;
            Ok((id, EarlierFile { mark, fate }))
        };
        ids.into_iter().map(with_fate).collect()
    })
    .await
}

/// It blocks. Whether a file is [`Fate::Withdrawn`] is known beforehand.
fn fate(mark: &FileMark, known: &KnownFiles, additions: &HashMap<&str, &Arc<Addition>>) -> Result<Fate> {
    let inventory = &known.inventory;
    // Arrow batches have no length. Their id says which rows they are, so nothing else replaces them.
    if known.is_claimed(mark) || mark.prefix.len == 0 {
        return Ok(Fate::Standing);
    }
    let Some(place) = &mark.place else { return Ok(Fate::MissingElsewhere) };
    let successor = additions.get(place.location.as_str()).filter(|_| !place.is_gone);
    let is_in_table = place.table.is_some() && inventory.covers(place);
    let is_unlisted = inventory.at(place).is_none();
    if mark.revision > inventory.listed_at && (successor.is_some() || is_in_table && is_unlisted) {
        return Err(overtaken());
    }
    if let Some(successor) = successor.filter(|_| !is_in_table) {
        let is_rotated = !start_alike(&mark.opening, &successor.mark.opening) && has_been_rotated(mark, place);
        return Ok(if is_rotated { Fate::Standing } else { Fate::Overwritten(Arc::clone(successor)) });
    }
    Ok(if is_in_table || !is_unlisted && !place.is_gone || is_still_there(mark, inventory) {
        Fate::Standing
    } else if inventory.covers(place) {
        if place.is_gone { Fate::Deleted } else { Fate::Vanished }
    } else if inventory.is_near(place) {
        Fate::MissingNearby
    } else {
        Fate::MissingElsewhere
    })
}
