//! Stored traits, keys and slices against the rows that they were made from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array, ListArray, StringArray, TimestampMicrosecondArray};
use kvstore_api::DAY_MILLIS;
use parquet::file::properties::WriterProperties;
use stats_core::{PeriodTraits, Query, Reader, TableSettings, TableStats};
use stats_sketches::traits::{CharacterClass, Slicing, TypeTraits};
use stats_tables::Depth;

use crate::profile::{FIRST_DAY, Folder};

const DAYS: i64 = 3;
const CITIES: [Option<&str>; 6] = [Some("Oslo"), Some("lyon"), Some(" 42"), Some(""), Some("NULL"), None];

#[derive(Clone)]
struct Row {
    day: i64,
    id: i64,
    city: Option<&'static str>,
    price: Option<f64>,
    vector: Option<Vec<Option<f32>>>,
}

fn rows(rng: &mut fastrand::Rng, count: usize) -> Vec<Row> {
    let prices = [None, Some(0.0), Some(f64::NAN), Some(f64::INFINITY)];
    let vectors = [
        None,
        Some(vec![]),
        Some(vec![Some(0.0); 2]),
        Some(vec![Some(f32::NAN), None]),
        Some(vec![Some(3.0), Some(4.0)]),
    ];
    let spread = rng.i32(2..2000);
    let row = |_| Row {
        day: rng.i64(0..DAYS),
        id: 7_000_000 + rng.i64(0..2000),
        city: CITIES[rng.usize(..CITIES.len())],
        price: prices.get(rng.usize(..20)).copied().unwrap_or(Some(f64::from(rng.i32(-spread..3 * spread)) / 4.0)),
        vector: vectors[rng.usize(..vectors.len())].clone(),
    };
    (0..count).map(row).collect()
}

fn columns(rows: &[Row]) -> Vec<(&'static str, ArrayRef)> {
    let times = rows.iter().map(|row| (FIRST_DAY + row.day * DAY_MILLIS + row.id) * 1000);
    vec![
        ("id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.id)))),
        ("price", Arc::new(Float64Array::from_iter(rows.iter().map(|row| row.price)))),
        (
            "vector",
            Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(rows.iter().map(|row| row.vector.clone()))),
        ),
        ("at", Arc::new(TimestampMicrosecondArray::from_iter_values(times))),
        ("city", Arc::new(StringArray::from_iter(rows.iter().map(|row| row.city)))),
    ]
}

fn settings(profile: bool, key: &[&str], slices: &[&str]) -> TableSettings {
    let named = |names: &[&str]| Some(names.iter().map(|name| (*name).to_owned()).collect());
    TableSettings { profile: Some(profile), key: named(key), slices: named(slices), ..TableSettings::default() }
}

async fn stored(folder: &Folder) -> (TableStats, Vec<PeriodTraits>) {
    let reader = Reader::new(&folder.store);
    let stats = reader.read("t", Query { ranges: true, ..Query::default() }).await.unwrap().unwrap();
    let starts = stats.periods.iter().map(|period| period.start).collect();
    let traits = reader.profile_index("t", None, None).await.unwrap().traits(&starts).await.unwrap();
    (stats, traits.into_values().collect())
}

fn id_of(stats: &TableStats, name: &str) -> i32 {
    stats.columns[stats.column_index(name).unwrap()].id
}

fn count<T>(items: impl IntoIterator<Item = T>, holds: impl Fn(&T) -> bool) -> u64 {
    items.into_iter().filter(holds).count() as u64
}

fn finite_prices<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<f64> {
    rows.into_iter().filter_map(|row| row.price).filter(|price| price.is_finite()).collect()
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}

fn assert_values(stats: &TableStats, traits: &PeriodTraits, rows: &[Row]) {
    let of = |name| &traits.columns[&id_of(stats, name)].of_type;
    let (TypeTraits::Numbers(numbers), TypeTraits::Text(text)) = (of("price"), of("city")) else {
        panic!("{traits:?}")
    };
    let prices = |holds: fn(&f64) -> bool| count(rows.iter().filter_map(|row| row.price), holds);
    assert_eq!(
        [numbers.zeros, numbers.negatives, numbers.nans, numbers.infinities],
        [prices(|it| *it == 0.0), prices(|it| *it < 0.0), prices(|it| it.is_nan()), prices(|it| it.is_infinite())]
    );
    let finite = finite_prices(rows);
    let squares: Vec<_> = finite.iter().map(|price| (price - mean(&finite)).powi(2)).collect();
    assert!((numbers.mean().unwrap() - mean(&finite)).abs() < 1e-9);
    assert!((numbers.deviation().unwrap() - mean(&squares).sqrt()).abs() < 1e-6);

    let cities = |names: &[&str]| count(rows.iter().filter_map(|row| row.city), |city| names.contains(city));
    let classes = [CharacterClass::Upper, CharacterClass::Lower, CharacterClass::Padding].map(|it| text.with_class(it));
    assert_eq!(classes, [cities(&["Oslo", "NULL"]), cities(&["Oslo", "lyon"]), cities(&[" 42"])]);
    assert_eq!([text.empty, text.null_like], [cities(&[""]), cities(&["NULL"])]);

    let lists = &traits.rows.lists[&id_of(stats, "vector")];
    let vectors =
        |holds: fn(&&Vec<Option<f32>>) -> bool| count(rows.iter().filter_map(|row| row.vector.as_ref()), holds);
    let with_nulls = vectors(|it| it.contains(&None));
    assert_eq!(
        [lists.lists, lists.empty, lists.zero_vectors, lists.with_nulls, lists.with_nans],
        [vectors(|_| true), vectors(|it| it.is_empty()), vectors(|it| it.contains(&Some(0.0))), with_nulls, with_nulls]
    );
    assert!((lists.mean_norm().unwrap() - 5.0).abs() < 1e-9);
}

fn assert_slices(stats: &TableStats, slicing: &Slicing, rows: &[Row], has_means: bool) {
    let place = |name| slicing.columns.iter().position(|id| *id == id_of(stats, name)).unwrap();
    assert_eq!(slicing.slices.iter().map(|slice| slice.rows).sum::<u64>(), rows.len() as u64);
    assert!(slicing.slices.is_sorted_by(|a, b| a.rows >= b.rows));
    for slice in &slicing.slices {
        let within: Vec<_> = rows.iter().filter(|row| row.city == slice.value.as_deref()).collect();
        let price = slice.columns[place("price")];
        assert_eq!((slice.rows, price.nulls), (within.len() as u64, Some(count(&within, |row| row.price.is_none()))));
        assert_eq!(price.numbers.is_some(), has_means);
        if let Some(numbers) = price.numbers {
            assert!((f64::from(numbers.mean) - mean(&finite_prices(within.iter().copied()))).abs() < 1e-3);
            assert_eq!(slice.columns[place("vector")].nulls, Some(count(&within, |row| row.vector.is_none())));
        }
    }
}

#[tokio::test]
async fn every_figure_is_that_of_the_rows_however_they_are_laid_out() {
    for seed in 0..12 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut all = rows(rng, 6000);
        if seed % 2 == 0 {
            all.sort_by_key(|row| row.day);
        }
        let mut folder = Folder::new().await;
        folder.scan.time_column = Some("at".into());
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(seed % 3 > 0)
            .set_dictionary_page_size_limit(rng.usize(500..20_000))
            .set_write_batch_size(100)
            .set_data_page_row_count_limit(rng.usize(100..3000))
            .set_max_row_group_row_count(Some(rng.usize(500..6000)));
        folder.write_with("all.parquet", &columns(&all), properties);
        folder.collect_with(None, settings(true, &["id"], &["city"])).await.unwrap();

        let (stats, traits) = stored(&folder).await;
        assert_eq!(traits.len(), DAYS as usize);
        let mut merged = PeriodTraits::default();
        for ((day, traits), period) in (0..).zip(&traits).zip(&stats.periods) {
            let rows: Vec<_> = all.iter().filter(|row| row.day == day).cloned().collect();
            assert_values(&stats, traits, &rows);
            assert_slices(&stats, &traits.rows.slicings[0], &rows, true);
            let ids: BTreeSet<_> = rows.iter().map(|row| row.id).collect();
            assert_eq!(traits.rows.key.as_ref().unwrap().duplicates, (rows.len() - ids.len()) as u64);
            let prices = &period.ranges[stats.column_index("price").unwrap()];
            assert_eq!(prices.min().unwrap().value.as_f64(), finite_prices(&rows).into_iter().reduce(f64::min));
            assert_eq!(prices.nans, Some(count(&rows, |row| row.price.is_some_and(f64::is_nan))));
            merged.merge(traits);
        }
        assert_values(&stats, &merged, &all);
    }
}

#[tokio::test]
async fn the_same_keys_are_sampled_in_every_period_and_none_is_stored() {
    let folder = Folder::new().await;
    let write = |day, keys: std::ops::Range<i64>, value: fn(i64) -> i64| {
        let names = Arc::new(StringArray::from_iter_values(keys.clone().map(|key| format!("secret{key}"))));
        let [parts, values] =
            [|key| key % 999, value].map(|of| Arc::new(Int64Array::from_iter_values(keys.clone().map(of))) as ArrayRef);
        folder.write(&format!("ds=2025-08-0{day}/a.parquet"), &[("name", names), ("part", parts), ("value", values)]);
    };
    write(1, 0..10_000, |key| key);
    write(2, 2000..12_000, |key| key + key % 2);
    folder.collect_with(None, settings(true, &[], &[])).await.unwrap();
    assert!(folder.of("part", 0).await.unwrap().quantile(0.5).is_some());
    folder.collect_with(None, settings(true, &["name", "part"], &[])).await.unwrap();

    let (stats, traits) = stored(&folder).await;
    let step = traits[1].rows.key.as_ref().unwrap().since(traits[0].rows.key.as_ref().unwrap());
    let stayed = step.common() as f64 / step.compared[0] as f64;
    let changed = step.changed(id_of(&stats, "value")).unwrap() as f64 / step.common() as f64;
    assert!((0.7..0.9).contains(&stayed) && (0.4..0.6).contains(&changed), "{stayed} {changed}");
    assert_eq!(step.changed(id_of(&stats, "part")), Some(0));
    let part = folder.of("part", 0).await.unwrap();
    assert_eq!((part.quantile(0.5), part.distinct()), (None, 999));
    assert!(!folder.holds("secret").await);
}

#[tokio::test]
async fn the_largest_slices_are_exact_even_if_they_come_last_and_go_when_no_longer_named() {
    let folder = Folder::new().await;
    let values = (0..20_000).map(|row| if row < 19_000 { format!("rare{}", row / 2) } else { "common".to_owned() });
    folder.write("ds=2025-08-01/a.parquet", &[("shop", Arc::new(StringArray::from_iter_values(values)))]);
    folder.collect_with(None, settings(false, &[], &["shop"])).await.unwrap();
    let (_, traits) = stored(&folder).await;
    let Slicing { slices, pooled_rows, .. } = &traits[0].rows.slicings[0];
    assert_eq!((slices[0].value.as_deref(), slices[0].rows), (Some("common"), 1000));
    assert_eq!((slices.len(), *pooled_rows), (256, 19_000 - 2 * 255));
    assert!(folder.holds("common").await);

    let misspelt = folder.collect_with(None, settings(false, &[], &["shops"])).await.unwrap_err().to_string();
    assert!(misspelt.contains("slices") && misspelt.contains("did you mean"), "{misspelt}");
    assert!(!folder.holds("common").await);
}

#[tokio::test]
async fn partition_columns_are_sliced_without_being_named_and_without_a_scan() {
    let mut folder = Folder::new().await;
    folder.scan.depth = Depth::Metadata;
    let mut all = rows(&mut fastrand::Rng::with_seed(1), 3000);
    all.retain(|row| matches!(row.city, Some("Oslo" | "lyon") | None));
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for row in &all {
        let city = row.city.unwrap_or("__HIVE_DEFAULT_PARTITION__");
        files
            .entry(format!("ds=2025-08-0{}/city={city}/{}.parquet", row.day + 1, row.id % 2))
            .or_default()
            .push(row.clone());
    }
    files.iter().for_each(|(path, rows)| folder.write(path, &columns(rows)[..3]));
    assert_eq!(folder.collect_with(None, TableSettings::default()).await, Ok(None));

    let (stats, traits) = stored(&folder).await;
    assert_eq!(traits.len(), DAYS as usize);
    for (day, traits) in (0..).zip(&traits) {
        let rows: Vec<_> = all.iter().filter(|row| row.day == day).cloned().collect();
        assert_slices(&stats, &traits.rows.slicings[0], &rows, false);
    }
    folder.collect_with(None, settings(false, &[], &[])).await.unwrap();
    assert!(stored(&folder).await.1.is_empty() && !folder.holds("Oslo").await);
}
