//! Turns a scan's sums into periods, a report, and the checkpoint for the next scan.

use std::collections::BTreeMap;

use kvstore_api::{Error, Result};
use stats_core::{Column, Grain, Period};

use super::checkpoint::{Checkpoint, PeriodState, Reach, Selection};
use super::fold::Findings;
use super::manifest_list::ManifestFile;
use super::plan::Plan;
use super::totals::{Periods, merge};
use crate::ScanReport;
use crate::field::Field;
use crate::timeline::Timeline;

pub(crate) struct Scan {
    pub(crate) columns: Vec<Column>,
    /// The figures found, oldest first, each with the start of the earlier period that it adds to, if any.
    pub(crate) periods: Vec<(Period, Option<i64>)>,
    /// The starts of the periods that are unchanged or outside the window.
    pub(crate) other_periods: Vec<i64>,
    pub(crate) checkpoint: Option<Vec<u8>>,
    pub(crate) report: ScanReport,
}

pub(super) struct Conclusion<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) selection: &'a Selection<'a>,
    /// Of every manifest, read or not.
    pub(super) reaches: Vec<Reach>,
    pub(super) findings: Findings,
    pub(super) manifests_read: usize,
}

impl Conclusion<'_> {
    /// `None` if the scan built on figures that are of no use after all.
    pub(super) fn draw(self, sums: Periods) -> Result<Option<Scan>> {
        let (plan, previous, mut whole) = (self.plan, self.selection.previous, Reach::default());
        plan.positions(false).for_each(|position| whole.merge(&self.reaches[position]));
        let when_empty = plan.timeline.as_ref().map_or(Grain::Snapshot, |timeline| timeline.grain.max(Grain::Day));
        let grain = whole.span.map_or(when_empty, |(_, _, grain)| grain);
        if previous.is_some_and(|previous| previous.grain != grain || !self.findings.uncertain.is_empty()) {
            return Ok(None);
        }
        let (mut states, mut found) = (self.states(grain), Periods::new());
        sums.into_iter().for_each(|(start, period)| merge(&mut found, grain.floor(start), period));
        let snapshot = plan.table.metadata.current_snapshot();
        if plan.timeline.is_none() && snapshot.is_some() {
            states.entry(0).or_default();
            found.entry(0).or_insert_with(|| Period::empty(0, grain, plan.fields.len()));
        }

        let (mut periods, mut other_periods) = (Vec::new(), Vec::new());
        for (start, state) in &mut states {
            let earlier = previous.filter(|_| self.selection.builds_on_stored(*start));
            let stored = earlier.filter(|earlier| !earlier.periods[start].is_empty);
            let base = stored.map(|earlier| self.date(*start, earlier.hour));
            let mut period = found.remove(start).filter(|_| plan.window.contains(start));
            if self.findings.uncertain.iter().any(|times| *start <= *times.end() && *times.start() < grain.next(*start))
            {
                period.iter_mut().for_each(Period::forget);
            }
            let gained_none = period.as_ref().map_or(earlier.is_some(), |period| period.rows == Some(0));
            state.is_empty = plan.timeline.is_some() && base.is_none() && gained_none;
            match period {
                _ if state.is_empty => {}
                Some(period) => periods.push((Period { start: self.date(*start, plan.hour), ..period }, base)),
                None => other_periods.push(self.date(*start, plan.hour)),
            }
        }
        let starts = periods.iter().map(|(period, _)| period.start).chain(other_periods.iter().copied());
        let shown = plan.timeline.as_ref().map_or(grain, |timeline| timeline.shown_grain(grain, starts));
        periods.iter_mut().for_each(|(period, _)| period.grain = shown);

        let report = ScanReport {
            snapshot_id: snapshot.map(|snapshot| snapshot.snapshot_id),
            time_column: plan.timeline.as_ref().map(Timeline::name),
            grain: shown,
            incremental: previous.is_some(),
            manifests: plan.manifests.len(),
            manifests_read: self.manifests_read,
            files: self.findings.steps,
            undated_rows: whole.undated.as_ref().map_or(0, |(rows, _)| *rows),
            notes: self.notes(&whole)?,
        };
        let columns = plan.fields.iter().map(Field::column).collect();
        Ok(Some(Scan { columns, periods, other_periods, checkpoint: self.checkpoint(grain, states), report }))
    }

    /// The timestamp of the period that is summed under `start`, in a snapshot of `hour`.
    fn date(&self, start: i64, hour: i64) -> i64 {
        if self.plan.timeline.is_some() { start } else { hour }
    }

    /// Every period that has files.
    fn states(&self, grain: Grain) -> BTreeMap<i64, PeriodState> {
        let mut states = self.selection.previous.map(|previous| previous.periods.clone()).unwrap_or_default();
        states.retain(|start, _| !self.selection.dirty.contains(start));
        for (start, fingerprint) in &self.findings.fingerprints {
            let state = states.entry(grain.floor(*start)).or_default();
            state.files = state.files.wrapping_add(fingerprint.all);
        }
        states
    }

    /// There is none if some files could not be placed, as any new period might be theirs too.
    fn checkpoint(self, grain: Grain, periods: BTreeMap<i64, PeriodState>) -> Option<Vec<u8>> {
        let (plan, steps) = (self.plan, self.findings.steps);
        let checkpoint = Checkpoint {
            settings: plan.settings(),
            grain,
            hour: self.date(0, plan.hour),
            sequence_number: plan.manifests.iter().map(|manifest| manifest.sequence_number).max().unwrap_or(0),
            was_costly: self.selection.previous.is_some_and(|previous| previous.was_costly)
                || steps.footers + steps.data > 0,
            manifests: plan.manifests.iter().map(ManifestFile::identity).zip(self.reaches).collect(),
            periods,
        };
        checkpoint.encode().filter(|_| self.findings.uncertain.is_empty())
    }

    /// What a user should know about the scan. It is an error if no row at all has a readable time.
    fn notes(&self, whole: &Reach) -> Result<Vec<String>> {
        let (mut notes, Findings { uncertain, causes, .. }) = (self.plan.notes.clone(), &self.findings);
        if let (Some((rows, value)), Some(timeline)) = (&whole.undated, &self.plan.timeline) {
            let problem = format!("{rows} rows have no readable time in {} (such as {value})", timeline.name());
            let remedy = "Write dates with the year first, as in 2025-08-01 or 20250801, or pass another \
                          --time-column; `none` counts the whole table";
            if whole.span.is_none() && uncertain.is_empty() {
                return Err(Error::invalid(format!("all {problem}. {remedy}")));
            }
            notes.push(format!("{problem} and are in no period. {remedy}."));
        }
        notes.extend(causes.explain(&self.plan.table.metadata));
        if !uncertain.is_empty() {
            let note = "Files that were not opened could not be placed in time. The periods that they may have rows \
                        in are unknown or missing.";
            notes.push(note.to_owned());
        }
        Ok(notes)
    }
}
