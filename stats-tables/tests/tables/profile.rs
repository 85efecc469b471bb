//! Stored profiles against the rows that they were made from.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array, Int32Array, Int64Array,
    ListArray, RecordBatch, StringArray, TimestampMillisecondArray, UInt32Array,
};
use kvstore_api::{DAY_MILLIS, GetRequest, KVStoreExt, ListRequest, ManualClock, Store, SystemClock};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use stats_core::{ErrorKind, Patterns, Query, Reader, Scalar, TableSettings, Unit};
use stats_sketches::{DISTINCT_ERROR, Profile, RANK_ERROR, ValueKind};
use stats_tables::profile::{ProfileOptions, ProfileReport};
use stats_tables::{CollectOptions, Depth, ScanOptions, Table};
use tempfile::TempDir;
use test_servers::tables::{cases, delta_histories, delta_tables, folders, histories};

use crate::expected::{tables_in, versions};

/// 2025-08-01.
pub(crate) const FIRST_DAY: i64 = 20_301 * DAY_MILLIS;

/// A Parquet folder and a store.
pub(crate) struct Folder {
    dir: TempDir,
    pub(crate) store: Store,
    pub(crate) scan: ScanOptions,
}

impl Folder {
    pub(crate) async fn new() -> Self {
        let store = Store::in_memory(Arc::new(ManualClock::at(FIRST_DAY + 10 * DAY_MILLIS))).await.unwrap();
        Self { dir: TempDir::new().unwrap(), store, scan: ScanOptions::default() }
    }

    pub(crate) fn write_with(&self, path: &str, columns: &[(&str, ArrayRef)], properties: WriterPropertiesBuilder) {
        let path = self.dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
        let mut writer =
            ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }

    pub(crate) fn write(&self, path: &str, columns: &[(&str, ArrayRef)]) {
        self.write_with(path, columns, WriterProperties::builder());
    }

    async fn collect(&self, profile: Option<ProfileOptions>) -> stats_core::Result<Option<ProfileReport>> {
        let settings = TableSettings { profile: Some(profile.is_some()), ..TableSettings::default() };
        self.collect_with(profile, settings).await
    }

    pub(crate) async fn collect_with(
        &self,
        profile: Option<ProfileOptions>,
        settings: TableSettings,
    ) -> stats_core::Result<Option<ProfileReport>> {
        let options =
            CollectOptions { name: Some("t".into()), scan: self.scan.clone(), profile, settings, replace: false };
        let collection = self.table().await?.collect(&self.store, &options).await?;
        collection.failure().map_or(Ok(collection.profile), Err)
    }

    pub(crate) async fn table(&self) -> stats_core::Result<Table> {
        Table::open(self.dir.path().to_str().unwrap()).await
    }

    /// Keeps the frequent values of the columns named.
    async fn profile(&self, named: &'static [&str]) -> ProfileReport {
        let frequent_values = Some(Patterns::of(named));
        self.collect(Some(ProfileOptions { frequent_values })).await.unwrap().unwrap()
    }

    pub(crate) async fn of(&self, column: &str, day: i64) -> Option<Profile> {
        let reader = Reader::new(&self.store);
        let stats = reader.read("t", Query::default()).await.unwrap().unwrap();
        let id = stats.columns[stats.column_index(column).unwrap()].id;
        reader.profiles("t", &[id], None, None).await.unwrap()[0].period(FIRST_DAY + day * DAY_MILLIS).unwrap()
    }

    /// Whether any stored profile holds this text.
    pub(crate) async fn holds(&self, text: &str) -> bool {
        let mut found = false;
        for key in self.store.list_all(ListRequest::new("t_BATCH", "t#FW_PROFILE_")).await.unwrap() {
            for cell in self.store.get(GetRequest::new("t_BATCH", key)).await.unwrap() {
                let plain = zstd::decode_all(&cell.bytes[10..]).unwrap_or_else(|_| cell.bytes.to_vec());
                found |= plain.windows(text.len()).any(|window| window == text.as_bytes());
            }
        }
        found
    }
}

fn longs(numbers: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(numbers.to_vec()))
}

/// One seeded number, or a null, for each row.
type Seeds = [Option<i32>];
/// The number that a seed stands for in a column.
type Meaning = fn(f64) -> f64;

fn seeds(rows: usize) -> Vec<Option<i32>> {
    let mut rng = fastrand::Rng::with_seed(1);
    // Runs of nulls and of one value, then noise.
    let seed = |row| match row % 3000 {
        0..700 => None,
        700..900 => Some(5),
        _ => (rng.u8(..5) > 0).then(|| rng.i32(-3000..3000)),
    };
    (0..rows).map(seed).collect()
}

/// A column of each physical type.
fn typed(seeds: &Seeds) -> Vec<(&'static str, ArrayRef, Meaning)> {
    let of = || seeds.iter().map(|seed| seed.map(i64::from));
    let decimals = |precision| {
        Arc::new(
            Decimal128Array::from_iter(of().map(|it| it.map(i128::from)))
                .with_precision_and_scale(precision, 2)
                .unwrap(),
        )
    };
    vec![
        ("int", Arc::new(Int32Array::from(seeds.to_vec())), |it| it),
        ("long", Arc::new(Int64Array::from_iter(of().map(|it| Some(it? << 40)))), |it| it * (1u64 << 40) as f64),
        ("few", Arc::new(Int64Array::from_iter(of().map(|it| Some(it? % 7)))), |it| it % 7.0),
        ("unsigned", Arc::new(UInt32Array::from_iter(of().map(|it| Some(it? as u32)))), |it| (it as i32 as u32).into()),
        ("float", Arc::new(Float32Array::from_iter(of().map(|it| Some(it? as f32 / 4.0)))), |it| it / 4.0),
        ("double", Arc::new(Float64Array::from_iter(of().map(|it| Some(it? as f64 / 3.0)))), |it| it / 3.0),
        ("flag", Arc::new(BooleanArray::from_iter(of().map(|it| Some(it? > 1000)))), |it| f64::from(it > 1000.0)),
        ("date", Arc::new(Date32Array::from(seeds.to_vec())), |it| it * DAY_MILLIS as f64),
        ("millis", Arc::new(TimestampMillisecondArray::from_iter(of())), |it| it),
        ("short_decimal", decimals(9), |it| it / 100.0),
        ("long_decimal", decimals(30), |it| it / 100.0),
        ("text", Arc::new(StringArray::from_iter(of().map(|it| Some(format!("w{}", it?))))), |it| it),
    ]
}

fn check(profile: &Profile, mut numbers: Vec<f64>, case: &str) {
    numbers.sort_by(f64::total_cmp);
    let count = numbers.len() as f64;
    let distinct = numbers.chunk_by(|a, b| a == b).count() as f64;
    assert_eq!(profile.count() as f64, count, "{case}");
    assert!((profile.distinct() as f64 / distinct - 1.0).abs() <= DISTINCT_ERROR, "{case}: {}", profile.distinct());
    if profile.kind() != ValueKind::Text {
        assert_eq!(profile.quantiles(&[0.0, 1.0]).unwrap(), [numbers[0], numbers[numbers.len() - 1]], "{case}");
        for number in numbers.iter().step_by(numbers.len() / 10) {
            let rank = numbers.partition_point(|other| other <= number) as f64 / count;
            assert!((profile.rank(*number).unwrap() - rank).abs() <= RANK_ERROR, "{case}: the rank of {number}");
        }
    }
}

#[tokio::test]
async fn every_type_is_right_in_every_encoding_whether_files_or_rows_give_the_period() {
    let plain = || WriterProperties::builder().set_data_page_row_count_limit(1000).set_write_batch_size(250);
    let second = || plain().set_writer_version(WriterVersion::PARQUET_2_0).set_compression(Compression::SNAPPY);
    let layouts = [
        plain(),
        plain().set_dictionary_enabled(false).set_max_row_group_row_count(Some(2500)),
        plain().set_dictionary_page_size_limit(2000),
        second(),
        second().set_dictionary_enabled(false).set_column_encoding("float".into(), Encoding::BYTE_STREAM_SPLIT),
    ];
    let seeds = seeds(9000);
    let typed = typed(&seeds);
    for (number, layout) in layouts.into_iter().enumerate() {
        for days in [1, 3] {
            let mut folder = Folder::new().await;
            let day_of = |row: usize| (row % 7 % days) as i64;
            let mut columns: Vec<_> = typed.iter().map(|(name, array, _)| (*name, array.clone())).collect();
            let times = (0..seeds.len()).map(|row| (FIRST_DAY / DAY_MILLIS + day_of(row)) as i32);
            columns.push(("day", Arc::new(Date32Array::from_iter_values(times))));
            folder.write_with(
                if days == 1 { "ds=2025-08-01/a.parquet" } else { "a.parquet" },
                &columns,
                layout.clone(),
            );
            folder.scan.time_column = (days > 1).then(|| "day".into());
            assert_eq!(folder.profile(&[]).await.profiled.len(), days);
            for day in 0..days as i64 {
                for (name, _, meaning) in &typed {
                    let rows = seeds.iter().enumerate().filter(|(row, _)| day_of(*row) == day);
                    let numbers = rows.filter_map(|(_, seed)| Some(meaning((*seed)?.into()) + 0.0)).collect();
                    check(
                        &folder.of(name, day).await.unwrap(),
                        numbers,
                        &format!("{name}, layout {number}, {day}/{days}"),
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn files_of_narrower_types_or_without_a_column_merge_with_the_others() {
    let folder = Folder::new().await;
    let ints: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let floats: ArrayRef = Arc::new(Float32Array::from(vec![0.5, f32::NAN]));
    let doubles: ArrayRef = Arc::new(Float64Array::from(vec![0.5, f64::NAN]));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>([Some([Some(1.0)]), None]));
    folder.write("ds=2025-08-01/a.parquet", &[("n", ints), ("x", floats)]);
    folder.write("ds=2025-08-01/b.parquet", &[("n", longs(&[2, 3])), ("x", doubles), ("list", lists)]);
    folder.write("ds=2025-08-02/a.parquet", &[("n", longs(&[9]))]);
    assert_eq!(folder.profile(&[]).await.columns, 2);
    let figures = |profile: Profile| (profile.count(), profile.distinct(), profile.nans());
    assert_eq!(folder.of("n", 0).await.map(figures), Some((4, 3, 0)));
    assert_eq!(folder.of("x", 0).await.map(figures), Some((4, 2, 2)));
    assert_eq!(folder.of("x", 1).await.map(figures), Some((0, 0, 0)));
    assert!(folder.of("list", 0).await.is_none());
}

#[tokio::test]
async fn only_new_and_changed_periods_are_read_and_a_plain_collection_withdraws_the_changed() {
    let folder = Folder::new().await;
    folder.write("ds=2025-08-01/a.parquet", &[("n", longs(&[1, 2, 9]))]);
    folder.write("ds=2025-08-02/a.parquet", &[("n", longs(&[1, 2, 9]))]);
    let read = |report: ProfileReport| (report.profiled, report.unchanged, report.files);
    assert_eq!(read(folder.profile(&[]).await), (vec![FIRST_DAY, FIRST_DAY + DAY_MILLIS], 0, 2));
    assert_eq!(read(folder.profile(&[]).await), (vec![], 2, 0));
    folder.write("ds=2025-08-03/a.parquet", &[("n", longs(&[5]))]);
    assert_eq!(read(folder.profile(&[]).await), (vec![FIRST_DAY + 2 * DAY_MILLIS], 2, 1));

    // The same rows, nulls, minimum and maximum.
    fs::remove_file(folder.dir.path().join("ds=2025-08-01/a.parquet")).unwrap();
    folder.write("ds=2025-08-01/b.parquet", &[("n", longs(&[1, 8, 9]))]);
    // A new column changes every period's counts, but none of the other periods' rows.
    folder.write("ds=2025-08-04/a.parquet", &[("n", longs(&[5])), ("added", longs(&[5]))]);
    assert_eq!(folder.collect(None).await, Ok(None));
    assert!(folder.of("n", 0).await.is_none() && folder.of("n", 1).await.is_some());
    folder.profile(&[]).await;
    assert_eq!(folder.of("n", 0).await.unwrap().quantile(0.5), Some(8.0));
    assert_eq!(folder.of("added", 1).await.unwrap().count(), 0);
}

#[tokio::test]
async fn strings_are_in_profiles_only_while_their_column_is_named() {
    let folder = Folder::new().await;
    let words = |words: [&str; 3]| Arc::new(StringArray::from(words.to_vec())) as ArrayRef;
    let columns = [("country", words(["Norway", "Norway", "Peru"])), ("email", words(["private"; 3]))];
    folder.write("ds=2025-08-01/a.parquet", &columns);
    folder.profile(&[]).await;
    assert!(!folder.holds("Norway").await);

    assert_eq!(folder.profile(&["country"]).await.frequent_values, ["country"]);
    let commonest = folder.of("country", 0).await.unwrap().frequent_values().unwrap().remove(0);
    assert_eq!((commonest.value.as_str(), commonest.count), ("Norway", 2));
    assert!(folder.holds("Norway").await && !folder.holds("private").await);

    let report = folder.profile(&[]).await;
    assert!(report.files == 0 && report.frequent_values.is_empty(), "{report:?}");
    assert!(!folder.holds("Norway").await);
    assert_eq!(folder.of("country", 0).await.unwrap().distinct(), 2);
}

#[tokio::test]
async fn a_damaged_page_is_named_or_harmless_and_leaves_no_profile() {
    let mut rng = fastrand::Rng::with_seed(2);
    let columns: Vec<_> = typed(&seeds(1500)[650..]).into_iter().map(|(name, array, _)| (name, array)).collect();
    let mut refused = 0;
    for round in 0..150 {
        let folder = Folder::new().await;
        let column = &columns[round % columns.len()];
        let layout = WriterProperties::builder().set_dictionary_enabled(rng.bool());
        folder.write_with("ds=2025-08-01/a.parquet", std::slice::from_ref(column), layout);
        let path = folder.dir.path().join("ds=2025-08-01/a.parquet");
        let mut bytes = fs::read(&path).unwrap();
        (0..2).for_each(|_| bytes[rng.usize(4..60)] = rng.u8(..));
        fs::write(path, bytes).unwrap();
        if let Err(error) = folder.collect(Some(ProfileOptions::default())).await {
            assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("a.parquet"), "{error}");
            assert_eq!(Reader::new(&folder.store).profile_stamps(&["t"]).await.remove(0).unwrap().profiled, []);
            refused += 1;
        }
    }
    assert!(refused > 30, "{refused}");
}

/// Follows each table's history, mostly with profiles. Whatever passes as current must fit the live rows, whose counts
/// and ranges are checked against those that the table's writer found.
async fn replay(folder: &Path) -> usize {
    let mut compared = 0;
    for table in tables_in(folder) {
        let store = Store::in_memory(Arc::new(SystemClock)).await.unwrap();
        for (step, version) in versions(&table).iter().enumerate() {
            let settings = TableSettings { profile: Some(step % 3 != 1), ..TableSettings::default() };
            let name = Some("t".into());
            let scan = version.options(Depth::Counts);
            let options = CollectOptions { name, replace: true, scan, profile: None, settings };
            let collection = Table::open(&version.metadata).await.unwrap().collect(&store, &options).await.unwrap();
            let is_whole = collection.profile.is_some_and(|report| report.notes.is_empty());
            let truth = version.check_at(&version.metadata, Depth::ExactRanges).await.stats;
            let unstored: BTreeSet<_> =
                collection.periods.too_old.iter().chain(&collection.periods.too_far_ahead).collect();
            let ids: Vec<_> = truth.columns.iter().map(|column| column.id).collect();
            for (at, found) in Reader::new(&store).profiles("t", &ids, None, None).await.unwrap().iter().enumerate() {
                let column = &truth.columns[at];
                let is_nested = ["list", "map", "array", "variant"]
                    .iter()
                    .any(|it| column.data_type.as_ref().unwrap().contains(it));
                for period in truth.periods.iter().filter(|period| !unstored.contains(&period.start)) {
                    let place = format!("{}: {} at {}", version.metadata, column.name, period.start);
                    let Some(profile) = found.period(period.start).unwrap() else {
                        assert!(!is_whole || is_nested || period.rows == Some(0), "{place} has no profile");
                        continue;
                    };
                    let range = &period.ranges[at];
                    let values = period.rows.unwrap() - period.nulls[at].unwrap();
                    assert_eq!((profile.count(), Some(profile.nans())), (values, range.nans), "{place}");
                    for (found, bound) in [(profile.min(), range.min()), (profile.max(), range.max())] {
                        let found = found.and_then(|it| it.as_f64());
                        let expected = bound.and_then(|it| number(&it.value));
                        let is_near = found.zip(expected).is_some_and(|(a, b)| (a / b - 1.0).abs() < 1e-15);
                        assert!(found == expected || is_near, "{place}: {found:?}, not {expected:?}");
                    }
                    compared += 1;
                }
            }
        }
    }
    compared
}

fn number(scalar: &Scalar) -> Option<f64> {
    match *scalar {
        Scalar::Integer(micros, Unit::Micros | Unit::Time) => Some(micros as f64 / 1e3),
        Scalar::Integer(nanos, Unit::Nanos) => Some(nanos as f64 / 1e6),
        _ => scalar.as_f64().or(scalar.as_millis().map(|millis| millis as f64)),
    }
}

#[tokio::test]
#[ignore = "needs PyIceberg: cargo xtask test"]
async fn profiles_fit_the_live_rows_of_every_iceberg_case_and_history() {
    assert!(replay(&cases().unwrap()).await > 1000);
    assert!(replay(&histories(6, 25).unwrap()).await > 1000);
}

#[tokio::test]
#[ignore = "needs PyArrow and deltalake: cargo xtask test"]
async fn profiles_fit_the_live_rows_of_parquet_folders_and_delta_tables() {
    for tables in [folders(), delta_tables(), delta_histories(4, 15)] {
        assert!(replay(&tables.unwrap()).await > 20);
    }
}

mod long {
    #[tokio::test]
    #[ignore = "needs Spark: cargo xtask test --long"]
    async fn profiles_fit_the_live_rows_of_sparks_tables() {
        assert!(super::replay(&test_servers::tables::spark_tables().unwrap()).await > 100);
        assert!(super::replay(&test_servers::tables::spark_delta_and_folders().unwrap()).await > 100);
    }
}
