//! Gathers the parts of a listing into groups, which are read and remembered as a whole.
//!
//! An Iceberg manifest is a group by itself. Other formats list single files, and remembering each of those would make
//! a checkpoint too large. So their files form one group for each period, and only a file whose partition has no time
//! is a group by itself.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use parking_lot::Mutex;
use stats_core::Result;
use stats_lake::DeleteIndex;
use stats_lake::files::Partition;
use stats_lake::work::Abandoned;

use super::footprint::Footprint;
use super::plan::Plan;
use super::selection::Selection;
use crate::timeline::Placement;

pub(super) struct Group {
    /// The same for as long as the group has the same files.
    pub(super) identity: u64,
    /// Whether its files are delete files rather than data files.
    pub(super) has_deletes: bool,
    pub(super) min_sequence_number: i64,
    pub(super) max_sequence_number: i64,
    /// Its stretch of [`Groups::parts`].
    parts: Range<usize>,
}

/// The groups of a listing. Everything else names a group by its position in `all`.
#[derive(Default)]
pub(super) struct Groups {
    pub(super) all: Vec<Group>,
    /// The positions of the listing's parts, group after group.
    parts: Vec<usize>,
}

impl Groups {
    /// The groups of the newest periods come first.
    pub(super) fn of(plan: &Plan) -> Self {
        let mut groups = Self::default();
        let mut by_period = BTreeMap::<_, Vec<_>>::new();
        let mut unplaced = Vec::new();
        for part in 0..plan.listing.part_count() {
            match plan.listing.with_partition(part, |partition| plan.place_partition(partition)) {
                Some(Placement::At(moment)) => by_period.entry(Reverse(Some(moment.millis))).or_default().push(part),
                Some(Placement::Undated(_)) => by_period.entry(Reverse(None)).or_default().push(part),
                Some(Placement::ByRows) => unplaced.push(part),
                None => groups.add(plan, [part]),
            }
        }
        by_period.into_values().for_each(|parts| groups.add(plan, parts.into_iter().rev()));
        unplaced.into_iter().rev().for_each(|part| groups.add(plan, [part]));
        groups
    }

    fn add(&mut self, plan: &Plan, parts: impl IntoIterator<Item = usize>) {
        let first = self.parts.len();
        self.parts.extend(parts);
        let mut group = Group {
            identity: 0,
            has_deletes: false,
            min_sequence_number: i64::MAX,
            max_sequence_number: i64::MIN,
            parts: first..self.parts.len(),
        };
        for part in self.parts[first..].iter().map(|position| plan.listing.part(*position)) {
            group.identity = group.identity.wrapping_add(part.identity);
            group.has_deletes |= part.has_deletes;
            group.min_sequence_number = group.min_sequence_number.min(part.min_sequence_number);
            group.max_sequence_number = group.max_sequence_number.max(part.max_sequence_number);
        }
        self.all.push(group);
    }

    /// The positions of the groups of data files.
    pub(super) fn of_data(&self) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(|group| !self.all[*group].has_deletes)
    }

    /// The parts of some groups. Each is tagged with its group's index among these `groups`.
    pub(super) fn tagged_parts(&self, groups: impl IntoIterator<Item = usize>) -> Vec<(usize, usize)> {
        let parts = |(tag, group): (usize, usize)| {
            self.parts[self.all[group].parts.clone()].iter().map(move |part| (tag, *part))
        };
        groups.into_iter().enumerate().flat_map(parts).collect()
    }

    /// Reads the deletes that a scan needs, and says how many groups that took.
    ///
    /// `footprints` has `None` for each new group. The new groups of deletes get a footprint, and make its periods
    /// dirty. An old group of deletes is read if it touches a dirty period, or if it may apply to one of the `unread`
    /// groups of data files, whose periods are not known yet.
    pub(super) fn read_deletes(
        &self,
        plan: &Plan,
        unread: &[usize],
        footprints: &mut [Option<Footprint>],
        selection: &mut Selection,
        abandoned: &Abandoned,
    ) -> Result<(DeleteIndex, usize)> {
        let mut index = DeleteIndex::default();
        let of_deletes = (0..self.all.len()).filter(|group| self.all[*group].has_deletes);
        let (new, mut old): (Vec<_>, Vec<_>) = of_deletes.partition(|group| footprints[*group].is_none());
        for (group, footprint) in new.iter().zip(self.index_deletes(plan, &new, &mut index, abandoned)?) {
            selection.invalidate(&footprint);
            footprints[*group] = Some(footprint);
        }
        let oldest_unread = unread.iter().map(|group| self.all[*group].min_sequence_number).min();
        old.retain(|group| {
            oldest_unread.is_some_and(|oldest| self.all[*group].max_sequence_number >= oldest)
                || footprints[*group].as_ref().is_some_and(|footprint| selection.touches_dirty(footprint))
        });
        self.index_deletes(plan, &old, &mut index, abandoned)?;
        Ok((index, new.len() + old.len()))
    }

    /// Adds the delete files of `groups` to `index`, and returns the footprint of each group.
    fn index_deletes(
        &self,
        plan: &Plan,
        groups: &[usize],
        index: &mut DeleteIndex,
        abandoned: &Abandoned,
    ) -> Result<Vec<Footprint>> {
        let tagged = self.tagged_parts(groups.iter().copied());
        let tags: HashMap<_, _> = tagged.iter().map(|(tag, part)| (*part, *tag)).collect();
        let footprints = Mutex::new(vec![Footprint::default(); groups.len()]);
        let visit = |part: usize, partition: &dyn Partition| match plan.place_partition(partition) {
            Placement::At(moment) => footprints.lock()[tags[&part]].include(moment),
            Placement::ByRows => footprints.lock()[tags[&part]].deletes_anywhere = true,
            Placement::Undated(_) => {}
        };
        let parts: Vec<_> = tagged.iter().map(|(_, part)| *part).collect();
        plan.listing.read_deletes(&parts, index, &visit, &plan.progress, abandoned)?;
        Ok(footprints.into_inner())
    }
}
