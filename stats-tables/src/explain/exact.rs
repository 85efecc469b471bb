//! Counts what a diagnosis names, in all the rows of the window.

use std::cmp::Ordering;

use parking_lot::Mutex;
use stats_core::{Result, Scalar};
use stats_lake::field::Field;

use super::coding::{CodedColumn, Condition};
use super::diagnosis::Diagnosis;
use super::tally::{NOW, Tally, class};
use super::window::{Group, NO_PERIOD, Window};

/// The *selected* rows are those that the filter gives: the bad rows of the period, within the causes if there are any.
pub(super) struct ExactCounts {
    pub(super) all: Tally,
    /// Of each cause.
    pub(super) causes: Vec<Tally>,
    /// For each companion, the selected rows that have its symptom.
    pub(super) companions: Vec<u64>,
    /// The selected rows of each of the window's files.
    pub(super) bad_rows_by_file: Vec<u64>,
    /// For each column that places rows in time, its lowest and highest value in the period.
    pub(super) times: Vec<Option<[Scalar<'static>; 2]>>,
}

pub(super) fn count(window: &Window, columns: &[CodedColumn], diagnosis: &Diagnosis) -> Result<ExactCounts> {
    let Diagnosis { symptom, causes, companions, .. } = diagnosis;
    let time_fields = window.versions[0].contents.time_fields();
    let counts = Mutex::new(ExactCounts {
        all: Tally::default(),
        causes: vec![Tally::default(); causes.len()],
        companions: vec![0; companions.len()],
        bad_rows_by_file: vec![0; window.files.len()],
        times: vec![None; time_fields.len()],
    });
    window.read_all(|group| {
        let rows_with = |conditions: &[Condition]| rows_with(conditions, columns, group);
        let is_bad = rows_with(symptom.as_slice())?;
        let slices = causes.iter().map(|(_, conditions)| rows_with(conditions)).collect::<Result<Vec<_>>>()?;
        let all = tally(group, &is_bad, &rows_with(&[])?);
        let of_causes: Vec<_> = slices.iter().map(|is_inside| tally(group, &is_bad, is_inside)).collect();

        let is_selected = |row: &usize| {
            let is_in_cause = slices.is_empty() || slices.iter().any(|is_inside| is_inside[*row]);
            diagnosis.has_changed && usize::from(group.periods[*row]) == NOW && is_bad[*row] && is_in_cause
        };
        let selected: Vec<_> = (0..group.periods.len()).filter(is_selected).collect();
        let mut of_companions = Vec::new();
        for companion in companions.iter().filter(|_| !selected.is_empty()) {
            let is_broken = rows_with(std::slice::from_ref(companion))?;
            of_companions.push(selected.iter().filter(|row| is_broken[**row]).count() as u64);
        }
        let times = if all.rows(NOW) > 0.0 { extremes(group, time_fields)? } else { Vec::new() };

        let counts = &mut *counts.lock();
        counts.all = counts.all + all;
        counts.causes.iter_mut().zip(of_causes).for_each(|(sum, more)| *sum = *sum + more);
        counts.companions.iter_mut().zip(of_companions).for_each(|(sum, more)| *sum += more);
        counts.bad_rows_by_file[group.file] += selected.len() as u64;
        for (known, found) in counts.times.iter_mut().zip(times) {
            found.iter().flatten().for_each(|value| widen(known, value));
        }
        Ok(())
    })?;
    Ok(counts.into_inner())
}

/// For each row, whether it meets all the conditions.
fn rows_with(conditions: &[Condition], columns: &[CodedColumn], group: &Group) -> Result<Vec<bool>> {
    let mut is_met = vec![true; group.periods.len()];
    for condition in conditions {
        let mask = condition.mask();
        let codes = columns[condition.column].read(group)?;
        is_met.iter_mut().zip(codes).for_each(|(is_met, code)| *is_met &= mask[usize::from(code)]);
    }
    Ok(is_met)
}

fn tally(group: &Group, is_bad: &[bool], is_inside: &[bool]) -> Tally {
    let mut tally = Tally::default();
    for ((period, is_bad), is_inside) in group.periods.iter().zip(is_bad).zip(is_inside) {
        if *period != NO_PERIOD {
            tally.0[usize::from(class(*period, *is_bad))] += u64::from(*is_inside);
        }
    }
    tally
}

/// The lowest and highest value of each field, in the rows of the period that is explained.
fn extremes(group: &Group, fields: &[Field]) -> Result<Vec<Option<[Scalar<'static>; 2]>>> {
    let mut found = vec![None; fields.len()];
    group.open.rows.parquet.visit_columns(group.metadata, &group.open.sources_of(fields)?, |field, page| {
        let rows = page.codes.iter().zip(&group.periods[page.rows.clone()]);
        let mut entries: Vec<_> =
            rows.filter(|(_, period)| usize::from(**period) == NOW).map(|(entry, _)| *entry).collect();
        entries.dedup();
        entries
            .into_iter()
            .filter_map(|entry| page.entries.get(entry))
            .for_each(|value| widen(&mut found[field], &value));
    })?;
    Ok(found)
}

fn widen(ends: &mut Option<[Scalar<'static>; 2]>, value: &Scalar) {
    let owned = || value.clone().into_owned();
    let ends = ends.get_or_insert_with(|| [owned(), owned()]);
    for (end, outward) in ends.iter_mut().zip([Ordering::Less, Ordering::Greater]) {
        if value.compare(end) == Some(outward) {
            *end = owned();
        }
    }
}
