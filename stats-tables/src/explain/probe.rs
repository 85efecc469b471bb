//! Chooses each column's coding from a few thousand of its values.

use std::ops::ControlFlow;

use parking_lot::Mutex;
use stats_core::{Notation, Result, Scalar, Unit};
use stats_lake::field::{Field, FieldKind};

use super::coding::{Categories, CodedColumn, Coding, Edge, Measure};
use super::tally::NOW;
use super::window::{Group, NO_PERIOD, Window};

/// The rows that are probed on each side, unless the table is so wide that they would have more values than this.
const ROWS: usize = 16_384;
const MOST_VALUES: usize = 1 << 20;
const FEWEST_ROWS: usize = 512;
const MOST_FILES: usize = 64;

/// Integers with at most this many values get a bin for each.
const FEW_INTEGERS: usize = 256;
const SEEDED_CATEGORIES: usize = 256;
/// A number that this share of the rows now has may be a default, and gets a bin of its own.
const FREQUENT: f64 = 0.02;
const QUANTILES: [f64; 13] = [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];
/// Further edges lie this far beyond the earlier values, in widths of their range.
const MARGINS: [f64; 4] = [0.01, 0.25, 2.0, 16.0];
/// Larger integers are not all 64-bit floats.
const LARGEST_EXACT: u64 = 1 << 53;

type Values = Vec<Scalar<'static>>;

/// One for each of the window's fields. Only the lists of the `target` column are looked into.
pub(super) fn choose_codings(window: &Window, target: Option<usize>) -> Result<Vec<CodedColumn>> {
    let values = probe(window, true)?.into_iter().zip(probe(window, false)?);
    let partition_fields = &window.versions[0].contents.listing().outline().partition_fields;
    let coded = |(position, (field, (now, before))): (usize, (&Field, (Values, Values)))| {
        let is_huge =
            |value: &Scalar| matches!(value, Scalar::Integer(number, _) if number.unsigned_abs() > LARGEST_EXACT);
        let coding = match field.kind {
            // Folders and Delta tables give these as text, whatever their type.
            _ if partition_fields.contains(field) => categories(&now),
            FieldKind::Integer(Unit::Plain) if now.iter().chain(&before).any(is_huge) => categories(&now),
            FieldKind::Integer(Unit::Plain) | FieldKind::Float | FieldKind::Decimal(_) => bins(field, &now, &before),
            FieldKind::Integer(Unit::Micros | Unit::Nanos) => bin_for_each(Measure::Hour, (0..24).map(f64::from)),
            FieldKind::Integer(Unit::Boolean | Unit::Date) | FieldKind::Bytes(Notation::Text) => categories(&now),
            FieldKind::Opaque if Some(position) == target && field.is_list() => lengths(),
            _ => Coding::Presence,
        };
        CodedColumn { field: field.clone(), coding }
    };
    Ok(window.fields.iter().zip(values).enumerate().map(coded).collect())
}

/// Some values of each column, without nulls. They are from the period that is explained, or else from the earlier ones.
fn probe(window: &Window, now: bool) -> Result<Vec<Values>> {
    let wanted = (MOST_VALUES / window.fields.len().max(1)).clamp(FEWEST_ROWS, ROWS);
    // The oldest come first, since a fault may have begun before its period.
    let files: Vec<_> = (0..window.files.len()).rev().filter(|file| window.files[*file].may_have(now)).collect();
    let rows_in_a_file = (window.rows()[usize::from(!now)] as usize / files.len().max(1)).max(1);
    let count = wanted.div_ceil(rows_in_a_file).min(MOST_FILES);

    let found = Mutex::new(vec![Values::new(); window.fields.len()]);
    let spread = files.iter().step_by(files.len().div_ceil(count).max(1));
    window.in_parallel(spread, |file| {
        let mut missing = wanted.div_ceil(count);
        let visit = |group: &Group| {
            let is_on_side = |period: &u8| *period != NO_PERIOD && (usize::from(*period) == NOW) == now;
            let rows: Vec<_> = (0..group.periods.len()).filter(|row| is_on_side(&group.periods[*row])).collect();
            let rows: Vec<_> = rows.iter().copied().step_by(rows.len().div_ceil(missing).max(1)).collect();
            if !rows.is_empty() {
                let values = values_in(group, &window.fields, &rows)?;
                found.lock().iter_mut().zip(values).for_each(|(all, more)| all.extend(more));
            }
            missing = missing.saturating_sub(2 * rows.len());
            Ok(if missing == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        window.read(*file, |_| true, visit)
    })?;
    Ok(found.into_inner())
}

fn values_in(group: &Group, fields: &[Field], rows: &[usize]) -> Result<Vec<Values>> {
    let mut values = vec![Values::new(); fields.len()];
    group.open.rows.parquet.visit_columns(group.metadata, &group.open.sources_of(fields)?, |field, page| {
        let from_page = rows[rows.partition_point(|row| *row < page.rows.start)..].iter();
        let entries = from_page.map_while(|row| page.codes.get(row - page.rows.start));
        let found = entries.filter_map(|entry| page.entries.get(*entry)).filter(Categories::has_room_for);
        values[field].extend(found.map(Scalar::into_owned));
    })?;
    Ok(values)
}

fn categories(now: &[Scalar<'static>]) -> Coding {
    let mut sorted: Vec<_> = now.iter().collect();
    sorted.sort_by(|a, b| a.compare(b).unwrap_or(std::cmp::Ordering::Equal));
    let mut runs: Vec<_> = sorted.chunk_by(|a, b| a == b).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    Coding::Categories(Categories::seeded(runs.iter().take(SEEDED_CATEGORIES).map(|run| run[0])).into())
}

fn bins(field: &Field, now: &[Scalar], before: &[Scalar]) -> Coding {
    let [now, before] = [now, before].map(|values| {
        let numbers = values.iter().filter_map(|value| Measure::Amount.of(value));
        // Adding 0 turns -0 into 0.
        let mut finite: Vec<_> = numbers.filter(|number| number.is_finite()).map(|number| number + 0.0).collect();
        finite.sort_by(f64::total_cmp);
        finite
    });
    let mut distinct = [&now[..], &before, &[0.0]].concat();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    if field.kind == FieldKind::Integer(Unit::Plain) && distinct.len() <= FEW_INTEGERS {
        return bin_for_each(Measure::FewIntegers, distinct.into_iter());
    }
    let is_frequent = |run: &&[f64]| run.len() > 1 && run.len() as f64 >= FREQUENT * now.len() as f64;
    let defaults = now.chunk_by(|a, b| a == b).filter(is_frequent).map(|run| run[0]).chain([0.0]);
    let mut edges: Vec<_> = defaults.flat_map(around).collect();
    let usual = if before.is_empty() { &now } else { &before };
    if let (Some(low), Some(high)) = (usual.first(), usual.last()) {
        let quantile = |share: f64| usual[((usual.len() - 1) as f64 * share.clamp(0.0, 1.0)) as usize];
        edges.extend(QUANTILES.map(|share| Edge::at(roundest(quantile(share - 0.008), quantile(share + 0.008)))));
        let width = (high - low).max(high.abs() / 100.0);
        for margin in MARGINS.map(|margin| margin * width) {
            edges.push(Edge::at(roundest(low - 1.5 * margin, low - margin)));
            edges.push(Edge::above(roundest(high + margin, high + 1.5 * margin)));
        }
    }
    in_order(Measure::Amount, edges)
}

/// Short lists get a bin for each length, and so do the usual lengths of embeddings.
fn lengths() -> Coding {
    bin_for_each(Measure::Length, (0..32).chain((32..=4096).step_by(32)).chain([50, 100, 200, 300]).map(f64::from))
}

fn bin_for_each(measure: Measure, values: impl Iterator<Item = f64>) -> Coding {
    in_order(measure, values.flat_map(around).collect())
}

fn around(value: f64) -> [Edge; 2] {
    [Edge::at(value), Edge::above(value)]
}

fn in_order(measure: Measure, mut edges: Vec<Edge>) -> Coding {
    edges.retain(|edge| edge.value.is_finite());
    edges.sort_by(|a, b| a.value.total_cmp(&b.value).then(a.is_above.cmp(&b.is_above)));
    edges.dedup();
    Coding::Bins { measure, edges }
}

/// The number with the fewest digits near the middle of a range, so that edges are easy to read.
fn roundest(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high);
    let mut rounded = (0..17).filter_map(|digits| format!("{middle:.digits$e}").parse::<f64>().ok());
    rounded.find(|number| (low..=high).contains(number)).unwrap_or(middle) + 0.0
}
