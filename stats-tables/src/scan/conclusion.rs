//! Turns a scan's sums into periods, a report, and the checkpoint for the next scan.

use std::collections::BTreeMap;
use std::sync::Arc;

use stats_core::{Error, Grain, Period, Result};
use stats_lake::field::Field;

use super::checkpoint::{Checkpoint, PeriodState};
use super::fold::Findings;
use super::totals::{Periods, merge};
use super::{Contents, Listing, LivePeriod, Reach, Scan, Selection};
use crate::ScanReport;
use crate::timeline::Timeline;

pub(super) struct Conclusion<'a, L> {
    pub(super) listing: &'a Arc<L>,
    pub(super) selection: &'a Selection<'a>,
    /// Of every group, read or not.
    pub(super) reaches: Vec<Reach>,
    pub(super) findings: Findings,
    pub(super) groups_read: usize,
}

impl<L: Listing> Conclusion<'_, L> {
    /// `None` if the scan built on figures that are of no use after all.
    pub(super) fn draw(self, sums: Periods) -> Result<Option<Scan>> {
        let (listing, previous, mut whole) = (self.listing, self.selection.previous, Reach::default());
        let (plan, is_certain) = (listing.plan(), self.findings.uncertain.is_empty());
        let data = listing.groups().iter().zip(&self.reaches).filter(|(group, _)| group.has_data);
        data.for_each(|(_, reach)| whole.merge(reach));
        let when_empty = plan.timeline.as_ref().map_or(Grain::Snapshot, |timeline| timeline.grain.max(Grain::Day));
        let grain = whole.span.map_or(when_empty, |(_, _, grain)| grain);
        if previous.is_some_and(|previous| previous.grain != grain || !is_certain) {
            return Ok(None);
        }
        let (mut states, mut found) = (self.states(grain), Periods::new());
        sums.into_iter().for_each(|(start, period)| merge(&mut found, grain.floor(start), period));
        if plan.timeline.is_none() && plan.version.is_some() {
            states.entry(0).or_default();
            found.entry(0).or_insert_with(|| Period::empty(0, grain, plan.fields.len()));
        }

        let (mut periods, mut other_periods, mut live) = (Vec::new(), Vec::new(), Vec::new());
        for (start, state) in &mut states {
            let earlier = previous.filter(|_| self.selection.builds_on_stored(*start));
            let stored = earlier.filter(|earlier| !earlier.periods[start].is_empty);
            let base = stored.map(|earlier| plan.date(*start, earlier.hour));
            let mut period = found.remove(start).filter(|_| plan.window.contains(start));
            let end = grain.next(*start);
            let doubts =
                self.findings.uncertain.iter().filter(|(times, _)| start <= times.end() && *times.start() < end);
            if let Some(hash) = doubts.map(|(_, hash)| *hash).reduce(u64::wrapping_add) {
                period.iter_mut().for_each(Period::forget);
                state.files = state.files.wrapping_add(hash);
            }
            let gained_none = period.as_ref().map_or(earlier.is_some(), |period| period.rows == Some(0));
            state.is_empty = plan.timeline.is_some() && base.is_none() && gained_none;
            let date = plan.date(*start, plan.hour);
            match period {
                _ if state.is_empty => continue,
                Some(period) => periods.push((Period { start: date, ..period }, base)),
                None => other_periods.push(date),
            }
            if plan.window.contains(start) {
                live.push(LivePeriod { start: date, fingerprint: plan.period_fingerprint(state.files, grain) });
            }
        }
        let starts = periods.iter().map(|(period, _)| period.start).chain(other_periods.iter().copied());
        let shown = plan.timeline.as_ref().map_or(grain, |timeline| timeline.shown_grain(grain, starts));
        periods.iter_mut().for_each(|(period, _)| period.grain = shown);

        let report = self.report(shown, &whole)?;
        let checkpoint = self.checkpoint(grain, states);
        Ok(Some(Scan {
            columns: plan.fields.iter().map(Field::column).collect(),
            periods,
            other_periods,
            // There is none if some files could not be placed, as any new period might be theirs too.
            checkpoint: checkpoint.encode().filter(|_| is_certain),
            report,
            contents: Contents::new(listing.clone(), checkpoint, is_certain, shown, live),
        }))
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

    fn checkpoint(self, grain: Grain, periods: BTreeMap<i64, PeriodState>) -> Checkpoint {
        let (plan, listed, steps) = (self.listing.plan(), self.listing.groups(), self.findings.steps);
        let mut identities: Vec<_> = listed.iter().map(|group| group.identity).collect();
        // Under another identity, they are read again next time.
        self.findings.unfinished.iter().for_each(|group| identities[*group] = !listed[*group].identity);
        Checkpoint {
            settings: plan.settings,
            grain,
            hour: plan.date(0, plan.hour),
            sequence_number: listed.iter().map(|group| group.sequence_number).max().unwrap_or(0),
            was_costly: self.selection.previous.is_some_and(|previous| previous.was_costly)
                || steps.footers + steps.data > 0,
            groups: identities.into_iter().zip(self.reaches).collect(),
            periods,
        }
    }

    fn report(&self, grain: Grain, whole: &Reach) -> Result<ScanReport> {
        let plan = self.listing.plan();
        Ok(ScanReport {
            format: self.listing.format(self.groups_read),
            snapshot_id: plan.version.and_then(|version| version.id),
            time_column: plan.timeline.as_ref().map(Timeline::name),
            grain,
            incremental: self.selection.previous.is_some(),
            files: self.findings.steps,
            undated_rows: whole.undated.as_deref().map_or(0, |(rows, _)| *rows),
            notes: self.notes(whole)?,
        })
    }

    /// What a user should know about the scan. It is an error if no row at all has a readable time.
    fn notes(&self, whole: &Reach) -> Result<Vec<String>> {
        let (plan, Findings { uncertain, causes, .. }) = (self.listing.plan(), &self.findings);
        let mut notes = plan.notes.clone();
        if let (Some((rows, value)), Some(timeline)) = (whole.undated.as_deref(), &plan.timeline) {
            let problem = format!("{rows} rows have no readable time in {} (such as {value})", timeline.name());
            let remedy = "Write dates with the year first, as in 2025-08-01 or 20250801, or pass another \
                          --time-column; `none` counts the whole table";
            if whole.span.is_none() && uncertain.is_empty() {
                return Err(Error::invalid(format!("all {problem}. {remedy}")));
            }
            notes.push(format!("{problem} and are in no period. {remedy}."));
        }
        notes.extend(causes.iter().filter_map(|(cause, files, example)| self.listing.explain(cause, &files, example)));
        if !uncertain.is_empty() {
            let note = "Files that were not read could not be placed in time. The periods that they may have rows in \
                        are unknown or missing.";
            notes.push(note.to_owned());
        }
        Ok(notes)
    }
}
