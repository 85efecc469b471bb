//! Decides which manifests a scan must read, and reads them.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use foldhash::HashMap;
use kvstore_api::{Error, Result};

use super::IcebergTable;
use super::checkpoint::{Checkpoint, Reach, Selection};
use super::conclusion::{Conclusion, Scan};
use super::delete_index::{DeleteIndex, FILE_PATH_ID};
use super::fold::{Findings, Fold, Task};
use super::manifest::ManifestReader;
use super::metrics::Slots;
use super::partition::Placement;
use super::plan::{NO_PERIODS, Plan};
use crate::ScanOptions;
use crate::avro::Share;
use crate::work::{Abandoned, for_each, lock};

pub(crate) struct ScanRequest {
    pub(crate) options: ScanOptions,
    /// The period starts whose figures are wanted.
    pub(crate) window: RangeInclusive<i64>,
    /// What an earlier scan returned, whose periods within the window are still at hand.
    pub(crate) checkpoint: Option<Vec<u8>>,
}

impl IcebergTable {
    pub(crate) fn scan(&self, request: &ScanRequest, abandoned: &Abandoned) -> Result<Scan> {
        let plan = Plan::new(self, request, abandoned)?;
        let previous = request.checkpoint.as_deref().and_then(Checkpoint::decode);
        let usable = |previous: &Checkpoint| {
            previous.settings == plan.settings() && (plan.timeline.is_some() || request.window.contains(&previous.hour))
        };
        if let Some(previous) = previous.filter(usable)
            && let Some(scan) = plan.run(Some(&previous))?
        {
            return Ok(scan);
        }
        plan.run(None)?.ok_or_else(|| Error::invalid("the table's periods could not be determined"))
    }
}

impl Plan<'_> {
    /// `None` if the figures of `previous` turn out to be of no use.
    fn run(&self, previous: Option<&Checkpoint>) -> Result<Option<Scan>> {
        let mut selection = Selection { previous, ..Selection::default() };
        let known = previous.map_or(&[][..], |previous| &previous.manifests);
        let mut removed: HashMap<_, _> = known.iter().map(|(identity, reach)| (*identity, reach)).collect();
        // For each manifest, what is known of it. Only the new ones have nothing yet.
        let mut reaches: Vec<_> =
            self.manifests.iter().map(|manifest| removed.remove(&manifest.identity()).cloned()).collect();
        removed.values().for_each(|reach| selection.invalidate(reach));
        let (deletes, delete_manifests) = self.read_deletes(&mut reaches, &mut selection)?;

        let is_needed = |index: &usize| reaches[*index].as_ref().is_none_or(|reach| selection.needs(reach));
        let needed: Vec<_> = self.positions(false).filter(is_needed).collect();
        let task = |index: &usize| Task { manifest: &self.manifests[*index], is_new: reaches[*index].is_none() };
        let tasks: Vec<_> = needed.iter().map(task).collect();
        let fold = |selection: &Selection, window| {
            let (periods, findings) = Default::default();
            Fold { plan: self, tasks: &tasks, selection, deletes: &deletes, window, periods, findings }.run()
        };
        if let Some(previous) = previous.filter(|previous| previous.was_costly && !selection.dirty.is_empty()) {
            // Reading the manifests twice is cheaper than opening again the files of a period that has only grown.
            let (_, survey) = fold(&selection, NO_PERIODS)?;
            selection.grown = selection.dirty.iter().copied().filter(has_only_grown(previous, &survey)).collect();
        }
        let (sums, mut findings) = fold(&selection, self.window.clone())?;
        let read = std::mem::take(&mut findings.manifests);
        needed.iter().zip(read).for_each(|(index, (reach, _))| reaches[*index] = Some(reach));
        let reaches = reaches.into_iter().map(Option::unwrap_or_default).collect();
        let manifests_read = needed.len() + delete_manifests;
        Conclusion { plan: self, selection: &selection, reaches, findings, manifests_read }.draw(sums)
    }

    /// Reads the new delete manifests, which make periods dirty, and then the others that may apply to what will be
    /// read. Also returns how many that were.
    fn read_deletes(&self, reaches: &mut [Option<Reach>], selection: &mut Selection) -> Result<(DeleteIndex, usize)> {
        let index = Mutex::default();
        let (new, mut old): (Vec<_>, Vec<_>) = self.positions(true).partition(|position| reaches[*position].is_none());
        for (position, reach) in self.index_deletes(&new, &index)? {
            selection.invalidate(&reach);
            reaches[position] = Some(reach);
        }
        let new_data = self.positions(false).filter(|position| reaches[*position].is_none());
        let oldest_new = new_data.map(|position| self.manifests[position].min_sequence_number).min();
        old.retain(|position| {
            oldest_new.is_some_and(|oldest| self.manifests[*position].sequence_number >= oldest)
                || reaches[*position].as_ref().is_some_and(|reach| selection.needs(reach))
        });
        self.index_deletes(&old, &index)?;
        Ok((std::mem::take(&mut lock(&index)), new.len() + old.len()))
    }

    /// Adds the files of the delete manifests at `positions` to `index`, and returns the reach of each.
    fn index_deletes(&self, positions: &[usize], index: &Mutex<DeleteIndex>) -> Result<Vec<(usize, Reach)>> {
        let (found, slots) = (Mutex::new(Vec::new()), Slots::new([FILE_PATH_ID].into_iter()));
        let read = |reader: &mut ManifestReader, position: &usize| {
            self.abandoned.check()?;
            let (manifest, mut reach) = (&self.manifests[*position], Reach::default());
            let spec = self.specs.get(manifest.spec_id)?;
            let entries = reader.read(manifest, Share::ALL, |entry| {
                match self.place(entry, spec) {
                    Placement::At(moment) => reach.include(moment),
                    Placement::ByRows => reach.deletes_anywhere = true,
                    Placement::Undated(_) => {}
                }
                lock(index).add(entry, spec)
            })?;
            self.table.check_entries(manifest, entries)?;
            lock(&found).push((*position, reach));
            self.progress.advance();
            Ok(())
        };
        self.progress.expect(positions.len());
        let threads = self.manifest_threads(positions.iter().map(|position| &self.manifests[*position]));
        for_each(positions.iter(), threads, || ManifestReader::new(self.table, &slots), read)?;
        Ok(std::mem::take(&mut lock(&found)))
    }
}

/// Tells whether a period still has all the files that it had, with the same deletes.
fn has_only_grown(previous: &Checkpoint, survey: &Findings) -> impl Fn(&i64) -> bool {
    let before = previous.manifests.iter().map(|(_, reach)| reach);
    let are_complete =
        !before.chain(survey.manifests.iter().map(|(reach, _)| reach)).any(|reach| reach.has_unplaced_data);
    move |start| {
        are_complete && survey.fingerprints.get(start).is_some_and(|sum| sum.old == previous.periods[start].files)
    }
}
