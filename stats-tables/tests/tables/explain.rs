//! Explanations of random tables in which a known slice was broken.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, StringArray};
use fastrand::Rng;
use stats_tables::explain::{CauseKind, ExplainOptions, Explanation};

use crate::profile::Folder;

const DIMENSIONS: [(&str, u8); 4] = [("a", 2), ("b", 3), ("c", 5), ("d", 40)];
const ROWS: usize = 1500;

/// A value of each dimension, and whether the price is null.
type Row = ([u8; 4], bool);

/// Half of the rows with `c=0` have no price, on every day.
fn rows(rng: &mut Rng) -> Vec<Row> {
    let row = |_| {
        let values = DIMENSIONS.map(|(_, count)| rng.u8(..count));
        (values, rng.f64() < if values[2] == 0 { 0.5 } else { 0.02 })
    };
    (0..ROWS).map(row).collect()
}

async fn explain(days: &[Vec<Row>]) -> Explanation {
    let folder = Folder::new().await;
    for (day, rows) in days.iter().enumerate() {
        let texts = |at: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.0[at].to_string())));
        let mut columns: Vec<(_, ArrayRef)> = (0..4).map(|at| (DIMENSIONS[at].0, texts(at) as _)).collect();
        columns.push(("price", Arc::new(Float64Array::from_iter(rows.iter().map(|row| (!row.1).then_some(1.0))))));
        folder.write(&format!("ds=2025-08-{:02}/0.parquet", day + 1), &columns);
    }
    let options = ExplainOptions { column: Some("price".into()), ..ExplainOptions::default() };
    folder.table().await.unwrap().explain(&options).await.unwrap()
}

fn rate<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> f64 {
    rows.clone().filter(|row| row.1).count() as f64 / rows.count() as f64
}

#[tokio::test]
async fn a_broken_slice_is_named_with_its_exact_figures_even_days_after_it_broke() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut days: Vec<_> = (0..10).map(|_| rows(&mut rng)).collect();
        let named = rng.u8(1..8);
        let wanted = (0..3).filter(|at| named >> at & 1 == 1).map(|at| (at, rng.u8(1..DIMENSIONS[at].1)));
        let wanted: Vec<_> = wanted.collect();
        let is_inside = |row: &Row| wanted.iter().all(|(at, value)| row.0[*at] == *value);
        let first_broken = rng.usize(7..10);
        days[first_broken..].iter_mut().flatten().for_each(|row| row.1 |= is_inside(row));

        let explanation = explain(&days).await;
        let [cause] = &explanation.causes[..] else { panic!("seed {seed}: {explanation:#?}") };
        let expected: Vec<_> = wanted.iter().map(|(at, value)| format!("{}={value}", DIMENSIONS[*at].0)).collect();
        assert_eq!(cause.slice.iter().map(ToString::to_string).collect::<Vec<_>>(), expected, "seed {seed}");
        let position = |start: &i64| 9 - ((explanation.ts - start) / kvstore_api::DAY_MILLIS) as usize;
        let before = explanation.compared_with.iter().flat_map(|start| &days[position(start)]);
        assert_eq!(cause.before, Some(rate(before.clone().filter(|row| is_inside(row)))));
        assert_eq!((cause.now, cause.rows as usize), (Some(1.0), days[9].iter().filter(|row| is_inside(row)).count()));
        let symptom = explanation.symptom.as_ref().unwrap();
        assert_eq!((symptom.before, symptom.now), (rate(before), rate(days[9].iter())));
    }
}

#[tokio::test]
async fn neither_a_healthy_day_nor_a_change_that_is_the_same_everywhere_gets_a_cause() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut days: Vec<_> = (0..8).map(|_| rows(&mut rng)).collect();
        assert_eq!(explain(&days).await.symptom, None, "seed {seed}");
        let share = 0.2 + 0.8 * rng.f64();
        days[7].iter_mut().for_each(|row| row.1 |= rng.f64() < share);
        let explanation = explain(&days).await;
        assert!(explanation.symptom.is_some() && explanation.causes.is_empty(), "seed {seed}: {explanation:#?}");
    }
}

#[tokio::test]
async fn a_range_of_an_amount_is_a_cause_if_its_rows_are_lost_but_not_if_they_have_drifted() {
    let causes_after = async |change: fn(f64) -> Option<f64>| {
        let mut rng = Rng::with_seed(1);
        let folder = Folder::new().await;
        for day in 1..=9 {
            let delays = (0..ROWS).map(|_| rng.f64() * 100.0);
            let delays = delays.filter_map(|delay| if day == 9 { change(delay) } else { Some(delay) });
            let column: ArrayRef = Arc::new(Float64Array::from_iter_values(delays));
            folder.write(&format!("ds=2025-08-{day:02}/0.parquet"), &[("delay", column)]);
        }
        folder.table().await.unwrap().explain(&ExplainOptions::default()).await.unwrap().causes
    };
    assert_eq!(causes_after(|delay| Some(delay * 0.7)).await.len(), 0);
    let lost = causes_after(|delay| (delay < 70.0).then_some(delay)).await;
    assert_eq!((lost[0].kind, lost[0].slice[0].column.as_str()), (CauseKind::Lost, "delay"));
}
