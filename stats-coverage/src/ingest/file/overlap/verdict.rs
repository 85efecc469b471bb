//! What is to happen to the shares of a [`Scene`].

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use stats_core::time::format_minute;
use stats_core::{Error, Hint};

use super::copies::Copies;
use super::rewrites::Rewrites;
use super::scene::Scene;
use crate::Overlap;
use crate::ingest::IngestOptions;
use crate::ingest::file::addition::Addition;
use crate::ingest::file::recognize::Recognition;
use crate::storage::FileId;

/// Some shares, as their files by hour.
#[derive(Clone, Debug, Default)]
pub(in crate::ingest::file) struct ShareSet(pub BTreeMap<i64, BTreeSet<FileId>>);

impl ShareSet {
    pub(in crate::ingest::file) fn add(&mut self, hour: i64, files: impl IntoIterator<Item = FileId>) {
        files.into_iter().for_each(|file| _ = self.0.entry(hour).or_default().insert(file));
    }

    pub(in crate::ingest::file) fn has(&self, hour: i64, file: FileId) -> bool {
        self.0.get(&hour).is_some_and(|files| files.contains(&file))
    }

    pub(in crate::ingest::file) fn files(&self) -> HashSet<FileId> {
        self.0.values().flatten().copied().collect()
    }
}

#[derive(Default)]
pub(in crate::ingest::file) struct Verdict {
    /// Stored shares that go.
    pub replaced: ShareSet,
    /// Shares that go, and new ones, that have the very same records between them.
    pub same_old: ShareSet,
    pub same_new: ShareSet,
    /// New shares that are not counted, as other files have their records.
    pub copied: ShareSet,
    /// For each file with such a share, the name of one of those others.
    pub originals: BTreeMap<FileId, String>,
    /// If there are any, the rest of the verdict is void.
    pub refusals: Vec<Refusal>,
}

pub(in crate::ingest::file) struct Refusal {
    pub of: Refused,
    /// The earlier file that it is about. It stays as it is.
    pub earlier: Option<FileId>,
    pub error: Error,
}

/// Which additions a [`Refusal`] concerns.
pub(in crate::ingest::file) enum Refused {
    File(FileId),
    /// The files that have been read whole, and have records in one of these hours.
    NewFilesIn(BTreeSet<i64>),
    /// Also those that have only grown there, and those that replace a file of these hours.
    AllChangesIn(BTreeSet<i64>),
}

impl Refusal {
    pub(in crate::ingest::file) fn new(of: Refused, error: Error) -> Self {
        Self { of, earlier: None, error }
    }

    /// `problem` says what cannot be told about `hour`.
    pub(super) fn undecided(of: Refused, hour: i64, problem: &str) -> Self {
        let problem = format!("new records of the hour {} UTC were not stored: {problem}", format_minute(hour));
        Self::new(of, Error::invalid(problem).with_hint(Hint::ChooseOverlap))
    }

    pub(in crate::ingest::file) fn concerns(&self, addition: &Addition) -> bool {
        let has_records_in = |hours: &BTreeSet<i64>| addition.shares.keys().any(|hour| hours.contains(hour));
        match &self.of {
            Refused::File(id) => addition.mark.id == *id,
            Refused::NewFilesIn(hours) => addition.is_whole() && has_records_in(hours),
            Refused::AllChangesIn(hours) => {
                has_records_in(hours) || addition.is_whole() && !addition.held_hours.is_disjoint(hours)
            }
        }
    }
}

impl Verdict {
    /// It blocks, as it may read files again to compare their values.
    pub(in crate::ingest::file) fn on(scene: &Scene, options: &IngestOptions) -> Self {
        let mut verdict = Self::default();
        Copies::find(scene, options, &mut verdict);
        Rewrites::find(scene, &mut verdict);
        verdict.refuse_lookalikes(scene);
        verdict.refuse_repeats_of_format_1(scene);
        verdict
    }

    fn refuse_lookalikes(&mut self, scene: &Scene) {
        let recognized = self.same_new.files();
        for addition in &scene.additions {
            let id = addition.mark.id;
            if let Recognition::Resembles(error) = &addition.recognition
                && !self.originals.contains_key(&id)
                && !recognized.contains(&id)
            {
                self.refusals.push(Refusal::new(Refused::File(id), error.clone()));
            }
        }
    }

    /// Of a file of format 1 that has not been seen since, only the hours are known. So a rerun of it shows in nothing
    /// but its number of records.
    fn refuse_repeats_of_format_1(&mut self, scene: &Scene) {
        let known = &scene.known;
        let unseen = known.marks().filter(|mark| mark.is_of_format_1() && !known.is_claimed(mark));
        let their_hours: BTreeSet<i64> = unseen.flat_map(|mark| known.held_hours(mark)).collect();
        for (hour, new) in scene.additions_by_hour().into_iter().filter(|(hour, _)| their_hours.contains(hour)) {
            let adopted = scene.additions.iter().filter_map(|addition| addition.adopted_shares.get(&hour));
            let accounted: u64 =
                scene.stored_shares(hour).map(|(_, share)| share).chain(adopted).map(|it| it.rows).sum();
            let may_repeat = |addition: &Addition| {
                let is_explained = self.copied.has(hour, addition.mark.id) || self.same_new.has(hour, addition.mark.id);
                let is_added = known.overlap_at(addition.file.location()) == Some(Overlap::Add);
                addition.is_whole() && !addition.always_counts && !is_explained && !is_added
            };
            let rows: u64 = new.iter().filter(|(addition, _)| may_repeat(addition)).map(|(_, share)| share.rows).sum();
            if rows >= 8 && accounted + rows == scene.stream.rows_in(hour) {
                let problem = "they are exactly as many as an earlier release took from files that are not among them; \
                               to replace those, delete the hour first";
                self.refusals.push(Refusal::undecided(Refused::NewFilesIn([hour].into()), hour, problem));
            }
        }
    }
}
