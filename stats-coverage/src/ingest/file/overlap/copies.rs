//! Finding new files whose records other files have too, side by side with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use stats_lake::storage::path;

use super::matching::{self, FEWEST_DISTINCT, FileShare};
use super::scene::{Fate, Scene};
use super::values::ValueSample;
use super::verdict::{Refusal, Refused, Verdict};
use crate::Overlap;
use crate::ingest::IngestOptions;
use crate::ingest::file::addition::Addition;
use crate::ingest::file::input::InputFile;
use crate::ingest::file::recognize::are_rotations;
use crate::storage::{FileId, FileMark, Share};

/// How many files are read for their values to settle one question.
const FILES_COMPARED: usize = 8;

pub(super) struct Copies<'a> {
    scene: &'a Scene,
    options: &'a IngestOptions,
    verdict: &'a mut Verdict,
    additions: HashMap<FileId, &'a Addition>,
    values: HashMap<FileId, Option<ValueSample>>,
}

impl<'a> Copies<'a> {
    pub(super) fn find(scene: &'a Scene, options: &'a IngestOptions, verdict: &'a mut Verdict) {
        let additions = scene.additions.iter().map(|addition| (addition.mark.id, &**addition)).collect();
        let mut copies = Self { scene, options, verdict, additions, values: HashMap::default() };
        copies.find_same_bytes();
        let by_hour = scene.additions_by_hour();
        by_hour.iter().for_each(|(hour, new)| copies.find_in_hour(*hour, new));
        copies.judge_partial_copies();
    }

    fn mark_of(&self, id: FileId) -> Option<&'a FileMark> {
        self.additions.get(&id).map(|addition| &addition.mark).or_else(|| self.scene.mark_of(id))
    }

    /// Whether anything but their records speaks against it. All the files of a table count.
    fn may_copy(&self, copy: FileId, original: FileId) -> bool {
        let Some((copy, original)) = self.additions.get(&copy).zip(self.mark_of(original)) else { return false };
        let is_same_table = original.table().is_some() && original.table() == copy.file.table();
        let is_added = self.scene.known.overlap_at(copy.file.location()) == Some(Overlap::Add)
            && !are_rotations(copy.file.location(), original.location());
        copy.is_whole() && !copy.always_counts && !is_same_table && !is_added
    }

    fn note(&mut self, hour: i64, copy: FileId, original: FileId) {
        self.verdict.copied.add(hour, [copy]);
        let name = self.additions.get(&original).map(|addition| addition.file.name.as_str());
        let name = name.or(self.mark_of(original).and_then(FileMark::location)).unwrap_or("another source");
        self.verdict.originals.entry(copy).or_insert_with(|| name.to_owned());
    }

    fn find_same_bytes(&mut self) {
        let scene = self.scene;
        let stored = scene.earlier.keys().filter(|id| self.scene.is_standing(**id)).filter_map(|id| self.mark_of(*id));
        let grown = scene.additions.iter().filter(|addition| !addition.is_whole()).map(|addition| &addition.mark);
        let key = |mark: &FileMark| (mark.prefix, mark.recipe.options, mark.recipe.context);
        let mut originals: HashMap<_, _> =
            stored.chain(grown).filter(|it| !it.is_copy).map(|it| (key(it), it.id)).collect();
        for Addition { mark, shares, .. } in scene.additions.iter().map(Arc::as_ref).filter(|it| it.is_whole()) {
            let original = *originals.entry(key(mark)).or_insert(mark.id);
            if original != mark.id && self.may_copy(mark.id, original) {
                shares.keys().for_each(|hour| self.note(*hour, mark.id, original));
            }
        }
    }

    fn find_in_hour(&mut self, hour: i64, new: &[(&'a Addition, &'a Share)]) {
        let scene = self.scene;
        let is_kept = |id| !matches!(scene.fate_of(id), Fate::Withdrawn | Fate::Overwritten(_));
        let mut totals: BTreeMap<FileId, Share> =
            scene.stored_shares(hour).filter(|(id, _)| is_kept(*id)).map(|(id, share)| (id, share.clone())).collect();
        let adopted = scene.additions.iter().filter_map(|it| Some((&**it, it.adopted_shares.get(&hour)?)));
        let grown = new.iter().copied().filter(|(addition, _)| !addition.is_whole());
        adopted.chain(grown).for_each(|(addition, share)| totals.entry(addition.mark.id).or_default().add(share));
        let earlier: Vec<FileShare> = totals.iter().map(|(id, share)| (*id, share)).collect();
        let mut standing: Vec<_> = earlier.iter().filter(|(id, _)| self.scene.is_standing(*id)).copied().collect();

        let whole = new.iter().filter(|(it, _)| it.is_whole() && !self.verdict.copied.has(hour, it.mark.id));
        let mut whole: Vec<FileShare> = whole.map(|(addition, share)| (addition.mark.id, *share)).collect();
        let mut alike = HashMap::<_, Vec<FileId>>::default();
        standing.iter().for_each(|(id, share)| alike.entry(share.identity()).or_default().push(*id));
        whole.retain(|(id, share)| {
            let alike = alike.entry(share.identity()).or_default();
            let mut tried = alike.iter().take(FILES_COMPARED).filter(|_| share.rows >= FEWEST_DISTINCT as u64);
            let is_copy =
                tried.any(|original| self.confirm(hour, &[*id], &[*original], matching::is_distinctive(share)));
            alike.extend((!is_copy).then_some(*id));
            !is_copy
        });

        // Some parts may be gone already, as while the files that were joined are being deleted.
        for (id, share) in matching::largest(&whole) {
            let Some(parts) = matching::parts_of(share, &[&earlier[..], &whole].concat()) else { continue };
            let originals: Vec<_> = parts.iter().map(|(id, _)| *id).filter(|id| self.scene.is_standing(*id)).collect();
            if self.confirm(hour, &[id], &originals, matching::is_distinctive(share)) {
                whole.retain(|(other, _)| *other != id);
            }
        }
        for same in matching::take_same(&mut standing, &mut whole).into_iter().filter(|same| same.new.len() > 1) {
            self.confirm(hour, &same.new, &same.old, same.is_distinctive);
        }
    }

    /// The two groups have the same times and features. Notes the first as copies if their values agree too.
    fn confirm(&mut self, hour: i64, copies: &[FileId], originals: &[FileId], is_distinctive: bool) -> bool {
        let Some(original) = originals.first().copied() else { return false };
        if !copies.iter().all(|copy| self.may_copy(*copy, original)) {
            return false;
        }
        let [copies_compared, originals] = [copies, originals].map(|ids| &ids[..ids.len().min(FILES_COMPARED)]);
        copies_compared.iter().chain(originals).for_each(|id| self.read_values(*id));
        let samples = |ids: &[FileId]| ids.iter().map(|id| self.values[id].as_ref()).collect::<Option<Vec<_>>>();
        let is_copy = match samples(copies_compared).zip(samples(originals)) {
            Some((ours, theirs)) if ours.iter().chain(&theirs).all(|sample| sample.format == ours[0].format) => {
                let [ours, theirs] =
                    [ours, theirs].map(|it| it.iter().flat_map(|it| &it.hashes).collect::<HashSet<_>>());
                let common = ours.intersection(&theirs).count();
                common >= FEWEST_DISTINCT || common > 0 && is_distinctive
            }
            _ => is_distinctive,
        };
        copies.iter().filter(|_| is_copy).for_each(|copy| self.note(hour, *copy, original));
        is_copy
    }

    fn read_values(&mut self, id: FileId) {
        if !self.values.contains_key(&id) {
            let sample = self.open(id).and_then(|input| ValueSample::of(&input, self.options));
            self.values.insert(id, sample);
        }
    }

    fn open(&self, id: FileId) -> Option<Arc<InputFile>> {
        if let Some(addition) = self.additions.get(&id) {
            return addition.file.open().ok();
        }
        let place = self.scene.mark_of(id)?.place.as_ref()?;
        let inventory = &self.scene.known.inventory;
        let opened = match (inventory.at(place), path::local(&place.location)) {
            (Some(file), _) => return file.open().ok(),
            (None, Some(path)) => InputFile::new(File::open(path).ok()?, false),
            (None, None) if inventory.is_near(place) => {
                InputFile::spool(inventory.storage.object(&place.location).ok()?.stream().ok()?)
            }
            (None, None) => return None,
        };
        Some(opened.ok()?.into())
    }

    /// A file that repeats others in some hours most likely overlaps them in its remaining hours too.
    fn judge_partial_copies(&mut self) {
        for (id, name) in self.verdict.originals.clone() {
            let addition = self.additions[&id];
            for (hour, share) in addition.shares.iter().filter(|(hour, _)| !self.verdict.copied.has(**hour, id)) {
                let recurs = |(other, old): &FileShare| {
                    self.scene.is_standing(*other) && old.times.compare_with_new(&share.times).is_telling()
                };
                let overlapped: BTreeSet<_> =
                    self.scene.stored_shares(*hour).filter(recurs).map(|(id, _)| id).collect();
                if overlapped.is_empty() {
                    continue;
                }
                if self.scene.known.overlap_at(addition.file.location()) == Some(Overlap::Replace) {
                    self.verdict.replaced.add(*hour, overlapped);
                } else {
                    let problem =
                        format!("{} repeats {name}, but has only some of the same records here", addition.file.name);
                    self.verdict.refusals.push(Refusal::undecided(Refused::File(id), *hour, &problem));
                }
            }
        }
    }
}
