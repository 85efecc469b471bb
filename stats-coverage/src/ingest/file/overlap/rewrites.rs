//! Finding the files that are gone, and whose records have come back in new files.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use stats_core::Error;

use super::matching::{self, FileShare};
use super::scene::{Fate, Scene};
use super::verdict::{Refusal, Refused, Verdict};
use crate::Overlap;
use crate::ingest::file::addition::Addition;
use crate::storage::{FileId, FileMark, Share};
use crate::time_sample::{Agreement, TimeSample};

/// A file that is gone, and what the new files show about it.
#[derive(Default)]
struct GoneFile<'a> {
    shares: BTreeMap<i64, &'a Share>,
    /// Whether the file that is now in its place is a new version of it.
    is_edited: bool,
    /// How its own times compare with the new ones, by hour. An hour without new records has none.
    own: BTreeMap<i64, Agreement>,
    /// The same together with the other files whose times recur, since a compaction mixes them.
    joint: Agreement,
    /// The hours in which new files cover the same minutes.
    interleaved: BTreeSet<i64>,
    /// How many of its rows those may stand for, and how many rows they have in all.
    interleaved_rows: u64,
    rival_rows: u64,
}

impl GoneFile<'_> {
    /// Whether its times recur no more often than chance explains.
    fn has_other_times(&self) -> bool {
        let mut all = Agreement::default();
        self.own.values().for_each(|own| all += *own);
        4 * all.common <= all.old.min(all.new)
    }
}

pub(super) struct Rewrites<'a> {
    scene: &'a Scene,
    verdict: &'a mut Verdict,
    gone: BTreeMap<FileId, GoneFile<'a>>,
    /// The hours, each with a folder, in which a rewrite has left out records that it had before.
    shrunk: HashSet<(i64, &'a str)>,
}

impl<'a> Rewrites<'a> {
    pub(super) fn find(scene: &'a Scene, verdict: &'a mut Verdict) {
        let mut gone = BTreeMap::<FileId, GoneFile>::new();
        for hour in &scene.hours {
            for (id, share) in scene.stored_shares(*hour).filter(|(id, _)| !scene.is_standing(*id)) {
                gone.entry(id).or_default().shares.insert(*hour, share);
            }
        }
        if gone.is_empty() {
            return;
        }
        let mut rewrites = Self { scene, verdict, gone, shrunk: HashSet::default() };
        let edits = rewrites.find_edits();
        scene.additions_by_hour().into_iter().for_each(|(hour, new)| rewrites.compare_hour(hour, new, &edits));
        let gone = std::mem::take(&mut rewrites.gone);
        gone.iter().for_each(|(id, file)| rewrites.replace_what_recurs(*id, file));
        gone.iter().for_each(|(id, file)| rewrites.judge_the_rest(*id, file));
        rewrites.refuse_incomplete_reruns();
    }

    fn choice_for(&self, id: FileId) -> Option<Overlap> {
        self.scene.known.overlap_at(self.scene.mark_of(id).and_then(FileMark::location))
    }

    /// Returns the new files that are versions of the ones in their places.
    fn find_edits(&mut self) -> HashSet<FileId> {
        let mut edits = HashSet::default();
        for (id, file) in &mut self.gone {
            let (Fate::Overwritten(new), Some(old)) = (self.scene.fate_of(*id), self.scene.mark_of(*id)) else {
                continue;
            };
            let mut agreement = Agreement::default();
            let mut is_interleaved = false;
            for (old, new) in
                file.shares.iter().filter_map(|(hour, old)| Some((&old.times, &new.shares.get(hour)?.times)))
            {
                agreement += old.compare_with_new(new);
                is_interleaved |= old.is_interleaved_with(new);
            }
            // A log is rotated in its place, but a Parquet file is only ever written whole.
            let is_added = self.scene.known.overlap_at(old.location()) == Some(Overlap::Add);
            let is_rerun = new.is_parquet && is_interleaved && !is_added;
            let keeps_times = agreement.keeps_most_times();
            file.is_edited =
                !new.always_counts && (old.head == new.mark.head && !new.is_parquet || keeps_times || is_rerun);
            edits.extend(file.is_edited.then_some(new.mark.id));
        }
        edits
    }

    fn compare_hour(&mut self, hour: i64, additions: Vec<(&'a Addition, &'a Share)>, edits: &HashSet<FileId>) {
        let is_judged = |it: &Addition| !it.always_counts && !self.verdict.copied.has(hour, it.mark.id);
        let additions: HashMap<_, _> =
            additions.into_iter().filter(|(it, _)| is_judged(it)).map(|it| (it.0.mark.id, it)).collect();
        let mut new: Vec<FileShare> = additions.iter().map(|(id, (_, share))| (*id, *share)).collect();
        new.sort_by_key(|(id, _)| &additions[id].0.file.name);
        let mut old: Vec<_> = self.scene.stored_shares(hour).filter(|(id, _)| self.gone.contains_key(id)).collect();
        self.take_same_records(hour, &mut old, &mut new);
        if new.is_empty() {
            return;
        }
        let new_times = matching::sum(&new).times;
        let (own, joint) = compare_times(&old, &new_times);

        // Only a file that has just appeared can be a rerun in other records.
        let is_rival =
            |id: &FileId| additions[id].0.is_whole() && additions[id].0.old().is_none() && !edits.contains(id);
        new.retain(|(id, _)| is_rival(id));
        let rivals = matching::sum(&new);
        let rival_rows = new.iter().flat_map(|(id, _)| additions[id].0.shares.values()).map(|share| share.rows).sum();
        for ((id, share), own) in old.into_iter().zip(own) {
            let file = self.gone.entry(id).or_default();
            file.own.insert(hour, own);
            if own.common > 0 {
                file.joint += joint;
            }
            if share.times.is_interleaved_with(&rivals.times) {
                file.interleaved.insert(hour);
                file.interleaved_rows += share.rows.min(rivals.rows);
                file.rival_rows = file.rival_rows.max(rival_rows);
            }
        }
    }

    fn take_same_records(&mut self, hour: i64, old: &mut Vec<FileShare<'a>>, new: &mut Vec<FileShare<'a>>) {
        for same in matching::take_same(&mut old.clone(), &mut new.clone()) {
            let may_be_chance = |id: &FileId| match self.scene.fate_of(*id) {
                Fate::Withdrawn => false,
                Fate::MissingElsewhere => true,
                _ => self.choice_for(*id) == Some(Overlap::Add),
            };
            if same.is_distinctive || !same.old.iter().any(may_be_chance) {
                for id in &same.old {
                    let gone = self.gone.entry(*id).or_default();
                    let times = &gone.shares[&hour].times;
                    gone.joint += times.compare_with_new(times);
                    self.verdict.replaced.add(hour, [*id]);
                }
                self.verdict.same_old.add(hour, same.old);
                self.verdict.same_new.add(hour, same.new);
            }
        }
        old.retain(|(id, _)| !self.verdict.same_old.has(hour, *id));
        new.retain(|(id, _)| !self.verdict.same_new.has(hour, *id));
    }

    /// Whether so many of the file's times recur that the new files must have been made from its records.
    fn has_come_back(&self, id: FileId, file: &GoneFile) -> bool {
        match self.scene.fate_of(id) {
            Fate::Overwritten(_) => file.joint.is_telling(),
            _ if self.choice_for(id) == Some(Overlap::Add) => false,
            Fate::Vanished => file.joint.is_telling(),
            Fate::Deleted | Fate::MissingNearby => file.joint.is_beyond_doubt(),
            Fate::Standing | Fate::Withdrawn | Fate::MissingElsewhere => false,
        }
    }

    fn replace_what_recurs(&mut self, id: FileId, file: &GoneFile) {
        let fate = self.scene.fate_of(id);
        let has_come_back = self.has_come_back(id, file);
        let is_replaced = |hour: i64| match fate {
            Fate::Withdrawn => true,
            Fate::Overwritten(new) => (file.is_edited || has_come_back) && !has_rolled_past(hour, file, new),
            _ => has_come_back && file.own.get(&hour).is_some_and(|own| own.common > 0 || own.old == 0),
        };
        // A log that is edited by hand says nothing about the files beside it.
        let is_by_a_job = match fate {
            Fate::Withdrawn => false,
            Fate::Overwritten(new) => new.is_parquet,
            _ => true,
        };
        for hour in file.shares.keys().copied().filter(|hour| is_replaced(*hour)) {
            self.verdict.replaced.add(hour, [id]);
            let has_shrunk = file.own.get(&hour).is_some_and(Agreement::has_lost_times);
            self.shrunk
                .extend(self.scene.folder_of(id).filter(|_| has_shrunk && is_by_a_job).map(|folder| (hour, folder)));
        }
    }

    /// The records that have not come back were either deleted upstream for their age, or left out by a rerun.
    fn judge_the_rest(&mut self, id: FileId, file: &GoneFile) {
        let rest: BTreeSet<i64> =
            file.shares.keys().copied().filter(|hour| !self.verdict.replaced.has(*hour, id)).collect();
        let rows_in = |hours: &mut dyn Iterator<Item = &i64>| hours.map(|hour| file.shares[hour].rows).sum::<u64>();
        let rows = rows_in(&mut file.shares.keys());
        let fate = self.scene.fate_of(id);
        if rest.is_empty() || file.is_edited || matches!(fate, Fate::MissingElsewhere) {
            return;
        }
        let folder = self.scene.folder_of(id).unwrap_or_default();
        let is_shrunk = |hour: &i64| self.shrunk.contains(&(*hour, folder));
        let mut doubted = BTreeSet::new();
        let mut left_out = BTreeSet::new();
        if matches!(fate, Fate::Vanished) {
            let has_survivor = |hour: &i64| {
                let mut stored = self.scene.stored_shares(*hour).map(|(id, _)| id);
                stored.any(|id| self.scene.is_standing(id) && self.scene.folder_of(id) == Some(folder))
            };
            (doubted, left_out) = rest.iter().copied().filter(is_shrunk).partition(has_survivor);
        }
        let has_shrunk =
            file.shares.keys().any(|hour| is_shrunk(hour) && !rest.contains(hour) || left_out.contains(hour));
        let has_other_records = |hour: &i64| !rest.contains(hour) && !self.verdict.same_old.has(*hour, id);
        let was_rerun = matches!(fate, Fate::Vanished) && file.shares.keys().any(has_other_records);
        if has_shrunk || was_rerun {
            // Its other hours have a few stragglers, or else so much that the rerun may not have reached them.
            let others: Vec<_> =
                rest.iter().filter(|hour| !left_out.contains(hour) && !doubted.contains(hour)).collect();
            if 10 * rows_in(&mut others.iter().copied()) <= rows {
                left_out.extend(others);
            } else if has_shrunk {
                doubted.extend(others);
            }
        }
        let is_rivalled = match fate {
            Fate::Deleted => 2 * file.interleaved_rows >= rows,
            Fate::MissingNearby => false,
            // Other events in the place of a log are its rotation, unless the user has said otherwise.
            Fate::Overwritten(_) if file.has_other_times() && self.choice_for(id).is_none() => false,
            _ => 2 * file.interleaved_rows >= rows.min(file.rival_rows),
        };
        doubted.extend(file.interleaved.iter().filter(|_| is_rivalled));
        let may_recur = |own: &Agreement| match fate {
            Fate::MissingNearby => false,
            Fate::Vanished => own.keeps_most_times() || own.has_only_old_times(),
            _ => own.keeps_most_times(),
        };
        let recurring = file.own.iter().filter(|(_, own)| may_recur(own) || file.joint.is_telling() && own.common > 0);
        doubted.extend(recurring.map(|(hour, _)| hour));
        doubted.retain(|hour| rest.contains(hour) && !left_out.contains(hour));

        match self.choice_for(id) {
            Some(Overlap::Add) => return,
            Some(Overlap::Replace) if !doubted.is_empty() && matches!(fate, Fate::Overwritten(_)) => left_out = rest,
            Some(Overlap::Replace) => left_out.append(&mut doubted),
            None if doubted.is_empty() => {}
            None => self.refuse(id, file, &doubted),
        }
        left_out.into_iter().for_each(|hour| self.verdict.replaced.add(hour, [id]));
    }

    fn refuse(&mut self, id: FileId, file: &GoneFile, doubted: &BTreeSet<i64>) {
        let location = self.scene.mark_of(id).and_then(FileMark::location).unwrap_or("an earlier file");
        let what =
            if matches!(self.scene.fate_of(id), Fate::Overwritten(_)) { "has other contents" } else { "is gone" };
        let problem = format!(
            "{location} had records then and {what} now, and it cannot be told whether the new ones replace them or \
             add to them"
        );
        // Whatever was to replace a part of the file waits as well.
        let hours = doubted.iter().chain(file.shares.keys().filter(|hour| self.verdict.replaced.has(**hour, id)));
        let of = match file.interleaved.is_disjoint(doubted) {
            true => Refused::AllChangesIn(hours.copied().collect()),
            false => Refused::NewFilesIn(hours.copied().collect()),
        };
        let first = doubted.first().copied().unwrap_or_default();
        self.verdict.refusals.push(Refusal { earlier: Some(id), ..Refusal::undecided(of, first, &problem) });
    }

    /// What a rewrite lacks may be in a file of the same folder that could not be read.
    fn refuse_incomplete_reruns(&mut self) {
        for (hour, folder) in self.shrunk.iter().filter(|(_, folder)| self.scene.troubled_folders.contains(*folder)) {
            let error = Error::invalid(format!(
                "files in {folder} were rewritten, but not all of them could be ingested, so their hours stay as they were"
            ));
            self.verdict.refusals.push(Refusal::new(Refused::AllChangesIn([*hour].into()), error));
        }
    }
}

/// How the times of each of the `old` shares compare with `new`, and those of all that recur.
fn compare_times(old: &[FileShare], new: &TimeSample) -> (Vec<Agreement>, Agreement) {
    let recurring = |own: &[Agreement]| {
        TimeSample::of_all(old.iter().zip(own).filter(|(_, own)| own.common > 0).map(|((_, share), _)| &share.times))
    };
    let mut own: Vec<_> = old.iter().map(|(_, share)| share.times.compare_with_new(new)).collect();
    let all = recurring(&own);
    for ((_, share), own) in old.iter().zip(&mut own) {
        if own.common > 0 && share.times.recurs_by_chance(&all, new) {
            *own = Agreement { common: 0, equal: 0, ..*own };
        }
    }
    let joint = recurring(&own).compare_with_new(new);
    (own, joint)
}

/// Whether `new` is the same export over a later span of time, which no longer reaches back to `hour`.
fn has_rolled_past(hour: i64, old: &GoneFile, new: &Addition) -> bool {
    let reaches_further = new.mark.hours.last() > old.shares.keys().next_back().copied();
    reaches_further && new.shares.keys().next().is_some_and(|first| hour < *first)
}
