//! What a table's partitions show besides their rows: which are unfinished, and which is the newest.

use std::collections::BTreeMap;

use stats_core::time::DAY;
use stats_core::{Grain, PartitionSigns, UnfinishedPeriod};
use stats_lake::JobState;
use stats_lake::files::Partition;

use super::contents::Contents;
use crate::timeline::Placement;

impl Contents {
    /// Only jobs that have written in the day before `now` are taken to be unfinished.
    pub(crate) fn partition_signs(&self, now: i64) -> PartitionSigns {
        let plan = &self.plan;
        let start_of = |partition: &dyn Partition| match plan.place_partition(partition) {
            Placement::At(moment) => Some(plan.date(self.checkpoint.grain.floor(moment.millis), plan.hour)),
            Placement::Undated(_) | Placement::ByRows => None,
        };
        let newest_part = self.groups.tagged_parts(self.groups.of_data().take(1)).first().map(|(_, part)| *part);
        let mut newest = newest_part.and_then(|part| plan.listing.with_partition(part, start_of)).flatten();
        let mut unfinished = BTreeMap::<_, i64>::new();
        plan.listing.visit_job_states(|partition, state| match (start_of(partition), state) {
            (Some(start), JobState::Unfinished(at)) if now - at < DAY => {
                let latest = unfinished.entry(start).or_default();
                *latest = at.max(*latest);
            }
            (start, JobState::DoneWithoutData) => newest = newest.max(start),
            _ => {}
        });
        // Where the newest partition has rows, it says nothing that its figures do not.
        let newest_with_rows = self.periods.last().map(|period| period.start);
        PartitionSigns {
            newest: newest.filter(|start| Some(*start) > newest_with_rows && self.grain != Grain::Snapshot),
            unfinished: unfinished
                .into_iter()
                .map(|(start, written_at)| UnfinishedPeriod { start, written_at })
                .collect(),
        }
    }
}
