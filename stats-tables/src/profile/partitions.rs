//! Finds the slices of partition columns without reading any row: each file is in one, and its counts are known.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use stats_core::{Result, RowTraits};
use stats_lake::field::Field;
use stats_lake::figures::Figures;
use stats_lake::files::is_damage;
use stats_lake::parquet::Source;
use stats_lake::threads::for_each_on_demand;
use stats_lake::work::{Abandoned, file_threads};
use stats_sketches::traits::{SliceCounter, hash_of};

use super::values::{slice_name, value_or_null};
use crate::scan::{Contents, PlacedFile};

/// The live rows of a file, and the nulls of each column among them.
type Counts = (u64, Vec<Option<u64>>);

/// The traits of each period at `starts`. A period has no slices if any of its files cannot be counted, or is older than
/// the partitioning.
pub(super) fn slice(
    contents: &Contents,
    by: &[Field],
    starts: &BTreeSet<i64>,
    abandoned: &Abandoned,
) -> Result<Vec<RowTraits>> {
    let periods: Vec<_> = starts.iter().copied().collect();
    let counters = Mutex::new(vec![SliceCounter::new(periods.len(), contents.fields().len()); by.len()]);
    let incomplete = Mutex::new(BTreeSet::<i64>::new());
    let add = |file: &PlacedFile, counts: Option<Counts>| {
        let period = file.period().and_then(|start| periods.binary_search(&start).ok());
        let values: Option<Vec<_>> = by.iter().map(|field| file.live.stored.partition_value(field)).collect();
        let (Some(period), Some(values), Some((rows, nulls))) = (period, values, counts) else {
            return incomplete.lock().extend(starts.range(file.times()));
        };
        for (counter, value) in counters.lock().iter_mut().zip(values) {
            let slice = counter.add(period, hash_of(value_or_null(value), 0), rows, || value.map(slice_name));
            counter.add_null_counts(slice, &nulls);
        }
    };
    let unopened = Mutex::new(Vec::new());
    contents.visit_files(starts, true, abandoned, &|file, nulls| {
        match file.live.rows.filter(|_| file.live.deletes.is_none()) {
            Some(rows) => add(&file, Some((rows, nulls))),
            None if contents.opens_files() && file.period().is_some() => unopened.lock().push(file),
            None => add(&file, None),
        }
        Ok(())
    })?;
    let open = |(): &mut (), file: PlacedFile| {
        abandoned.check()?;
        match counts_by_footer(contents, &file) {
            Err(error) if is_damage(&error) => add(&file, None),
            counts => add(&file, counts?),
        }
        Ok(())
    };
    for_each_on_demand(unopened.into_inner().into_iter(), file_threads(contents.is_remote()), || (), open)?;

    let ids: Vec<_> = contents.fields().iter().map(|field| field.id).collect();
    let incomplete = incomplete.into_inner();
    let mut all = vec![RowTraits::default(); periods.len()];
    for (field, counter) in by.iter().zip(counters.into_inner()) {
        for ((traits, slicing), start) in all.iter_mut().zip(counter.finish(field.id, &ids)).zip(&periods) {
            traits.slicings.extend((!incomplete.contains(start)).then_some(slicing));
        }
    }
    Ok(all)
}

fn counts_by_footer(contents: &Contents, file: &PlacedFile) -> Result<Option<Counts>> {
    contents.read(file, |open| {
        let all_rows = open.rows.parquet.rows();
        let live_rows = open.rows.count();
        let nulls = |(source, field): (&Source, &Field)| match source {
            Source::Constant(value) => Figures::constant(value.as_ref(), field.kind, live_rows).nulls,
            _ => open.rows.parquet.footer_figures(source, field.kind).after_deletes(all_rows, Some(live_rows)).nulls,
        };
        Ok((live_rows, open.sources.iter().zip(contents.fields()).map(nulls).collect()))
    })
}
