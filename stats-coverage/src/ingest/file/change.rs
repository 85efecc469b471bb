//! The one commit that publishes a batch of files, and what it tells the user.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use stats_core::{Error, Result};

use super::addition::Addition;
use super::batch::Batch;
use super::overlap::{Scene, Verdict};
use super::recognize::Recognition;
use crate::Stream;
use crate::ingest::staged::StagedRecords;
use crate::ingest::{IngestOptions, IngestReport};
use crate::storage::{FileId, FileMark, Ledger, ObjectRef, Prefix, ReadSet, Staging, StreamSnapshot};
use crate::upkeep::Removal;

/// The others are only counted.
const COPIES_TOLD: u64 = 5;

pub(super) struct Change<'a> {
    pub scene: &'a Scene,
    pub verdict: &'a Verdict,
    options: IngestOptions,
    /// The marks that are deleted, and those of files that are gone but keep their records.
    forgotten: Vec<&'a FileMark>,
    departed: Vec<&'a FileMark>,
    pub removals: BTreeMap<i64, Removal>,
    pub records: StagedRecords,
}

/// Tells marks apart, even those of format 1, which have no id.
fn key(mark: &FileMark) -> (FileId, Prefix) {
    (mark.id, mark.prefix)
}

impl<'a> Change<'a> {
    pub(super) fn new(
        scene: &'a Scene,
        verdict: &'a Verdict,
        options: &IngestOptions,
        dropped: &'a [FileMark],
        departed: Vec<&'a FileMark>,
    ) -> Self {
        let replaced = verdict.replaced.files().into_iter().filter_map(|id| scene.mark_of(id));
        // A file that is still there keeps its mark, or it would be new again.
        let gone = replaced.filter(|mark| !scene.is_standing(mark.id));
        let forgotten = gone.chain(dropped).chain(scene.additions.iter().filter_map(|it| it.old())).collect();
        let (removals, records) = Default::default();
        Self { scene, verdict, options: options.clone(), forgotten, departed, removals, records }
    }

    /// The objects that it publishes.
    pub(super) fn objects(&self) -> impl Iterator<Item = ObjectRef> {
        self.records.objects().chain(self.removals.values().flat_map(Removal::written))
    }

    /// Says no if another writer has changed what the verdict rested on.
    pub(super) async fn commit(&self, stream: &Stream, staging: Staging) -> Result<bool> {
        let new_marks = self.scene.additions.iter().map(|addition| &addition.mark);
        let marks = new_marks.chain(self.forgotten.iter().copied()).chain(self.departed.iter().copied());
        let shards: BTreeSet<u8> = marks.map(FileMark::shard).collect();
        if shards.is_empty() && (self.options.overlap.is_none() || !self.scene.stream.root.published) {
            return Ok(true);
        }
        let read_set = ReadSet {
            hours: &|hour, _| self.scene.hours.contains(&hour),
            ledgers: true,
            files: &|shard| shards.contains(&shard),
            ..ReadSet::NONE
        };
        let mut is_overtaken = false;
        let edit = |stream: &mut StreamSnapshot| {
            self.check_files(stream)?;
            if !self.removals.is_empty() {
                staging.check(&stream.root)?;
            }
            is_overtaken = !self.is_scene_intact(stream) || !self.take_out_records(stream);
            if is_overtaken {
                return Err(Error::conflict("the hours have changed"));
            }
            self.add_records(stream)?;
            self.write_marks(stream);
            self.drop_outdated_hours(stream);
            Ok(())
        };
        match stream.commit(read_set, edit).await {
            Err(_) if is_overtaken => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Fails if a file would now be read otherwise.
    fn check_files(&self, stream: &StreamSnapshot) -> Result<()> {
        let mut by_head = HashMap::<u64, Vec<&FileMark>>::default();
        stream.files.values().flatten().for_each(|mark| by_head.entry(mark.head).or_default().push(mark));
        let mut checked_heads = HashSet::default();
        for addition in &self.scene.additions {
            let now = by_head.get(&addition.mark.head).into_iter().flatten().copied();
            let has_other_marks = checked_heads.insert(addition.mark.head) && !now.eq(addition.seen.iter());
            let held_hours = addition.old().map(|old| old.held_hours(&stream.root, &stream.window()));
            if has_other_marks || held_hours.is_some_and(|held| held != addition.held_hours) {
                return Err(Error::conflict(format!("other processes keep ingesting {} first", addition.file.name)));
            }
        }
        let is_unchanged = |mark: &&FileMark| by_head.get(&mark.head).is_some_and(|marks| marks.contains(mark));
        match self.forgotten.iter().all(is_unchanged) {
            true => Ok(()),
            false => Err(Error::conflict("other processes keep replacing the same files first")),
        }
    }

    fn is_scene_intact(&self, stream: &StreamSnapshot) -> bool {
        let empty = Ledger::default();
        let is_intact = |hour| {
            let [then, now] = [&self.scene.stream, stream].map(|it| &it.ledgers.get(hour).unwrap_or(&empty).shares);
            then == now
        };
        self.scene.hours.iter().all(is_intact)
    }

    fn take_out_records(&self, stream: &mut StreamSnapshot) -> bool {
        for (hour, files) in &self.verdict.replaced.0 {
            let manifest = stream.hours.entry(*hour).or_default();
            if !self.removals.get(hour).is_none_or(|removal| removal.apply(manifest)) {
                return false;
            }
            let ledger = stream.ledgers.entry(*hour).or_default();
            ledger.shares.retain(|id, _| !files.contains(id));
            if manifest.is_empty() {
                ledger.named.clear();
            }
        }
        true
    }

    fn add_records(&self, stream: &mut StreamSnapshot) -> Result<()> {
        if !self.scene.additions.is_empty() {
            self.records.add_to(stream, self.options.keep_millis)?;
        }
        for addition in &self.scene.additions {
            let id = addition.mark.id;
            let counted = addition.shares.iter().filter(|(hour, _)| !self.verdict.copied.has(**hour, id));
            for (hour, share) in counted.chain(&addition.adopted_shares) {
                let stored = stream.ledgers.entry(*hour).or_default().shares.entry(id).or_default();
                stored.add(share);
                stored.times.shrink_for_storing();
            }
        }
        Ok(())
    }

    /// Hours that have expired by this clock cannot be changed. Where they should be, they go, so that no longer
    /// retention brings back counts that differ from the files. Those can then fill them again.
    fn drop_outdated_hours(&self, stream: &mut StreamSnapshot) {
        let continued: HashSet<_> =
            self.scene.additions.iter().filter(|it| !it.is_whole()).filter_map(|it| it.old()).map(key).collect();
        let replaced = self.forgotten.iter().filter(|mark| !continued.contains(&key(mark)));
        let mut outdated: BTreeSet<_> = replaced.flat_map(|mark| mark.doubtful_hours(stream)).collect();
        outdated.extend(self.scene.additions.iter().flat_map(|addition| &addition.outside));
        stream.doubtful_hours.retain(|hour, _| !outdated.contains(hour));
    }

    fn write_marks(&self, stream: &mut StreamSnapshot) {
        let forgotten: HashSet<_> = self.forgotten.iter().copied().map(key).collect();
        let departed: HashMap<_, _> = self.departed.iter().map(|mark| (key(mark), *mark)).collect();
        for marks in stream.files.values_mut() {
            marks.retain(|mark| !forgotten.contains(&key(mark)));
            let as_judged = marks.iter_mut().filter(|mark| departed.get(&key(mark)).is_some_and(|it| *it == &**mark));
            as_judged.filter_map(|mark| mark.place.as_mut()).for_each(|place| place.is_gone = true);
        }
        let revision = stream.root.next_revision();
        for Addition { mark, .. } in self.scene.additions.iter().map(|addition| &**addition) {
            let is_copy = mark.is_copy || self.verdict.originals.contains_key(&mark.id);
            stream.files.entry(mark.shard()).or_default().push(FileMark { revision, is_copy, ..mark.clone() });
        }
        if let Some(choice) = self.options.overlap {
            stream.root.overlaps.extend(self.scene.known.inventory.roots.iter().map(|root| (root.clone(), choice)));
        }
    }

    /// Adds what it has done to `report`, once it is published.
    pub(super) fn report(&self, batch: &Batch, report: &mut IngestReport) {
        let Verdict { replaced, same_old, same_new, copied, .. } = self.verdict;
        let mut added = 0;
        let mut changed_files = 0;
        for addition in &self.scene.additions {
            let id = addition.mark.id;
            let new = addition.shares.iter().filter(|(hour, _)| !copied.has(**hour, id) && !same_new.has(**hour, id));
            let tally = IngestReport { records: new.map(|(_, share)| share.records).sum(), ..addition.tally };
            added += tally.records;
            changed_files += u64::from(tally != IngestReport::default());
            report.add_records(IngestReport { records: 0, ..tally });
            self.tell_about(addition, report);
        }
        let mut taken_out = 0;
        for hour in replaced.0.keys() {
            let gone =
                self.scene.stored_shares(*hour).filter(|(id, _)| replaced.has(*hour, *id) && !same_old.has(*hour, *id));
            taken_out += gone.map(|(_, share)| share.records).sum::<u64>();
        }
        report.records += added.saturating_sub(taken_out);
        report.replaced += added.min(taken_out);
        report.removed += taken_out.saturating_sub(added);
        report.outside_retention += batch.postponed_records;
        report.files += changed_files;
        report.files_unchanged += (batch.outcomes.len() - batch.refused_files().count()) as u64 - changed_files;
    }

    fn tell_about(&self, addition: &Addition, report: &mut IngestReport) {
        let name = &addition.file.name;
        if let Some(line) = addition.waiting_line {
            (self.options.notify)(&format!("{name}, line {line}: it is unfinished, so it waits for the next ingest"));
            report.lines_waiting += 1;
        }
        let original = match &addition.recognition {
            Recognition::Copies(original, _) => Some(original.location().unwrap_or("a file ingested before")),
            _ => self.verdict.originals.get(&addition.mark.id).map(String::as_str),
        };
        if let Some(original) = original.filter(|_| addition.mark.hours.last().is_some()) {
            report.copies += 1;
            if report.copies <= COPIES_TOLD {
                (self.options.notify)(&format!("{name} repeats records of {original}, which count only once"));
            }
        }
    }
}
