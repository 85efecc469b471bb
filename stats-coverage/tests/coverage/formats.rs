//! What counts as a record, a feature and presence in each format.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::*;
use arrow_schema::{DataType, Field};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use stats_coverage::limits::{MAX_EXPERIMENTS, MAX_FEATURES, MAX_RECORD_BYTES};
use stats_coverage::{Fields, NO_EXPERIMENT, TimeRange};

use crate::harness::{HOURS, Harness, START, assert_says};
use crate::model::{FEATURES, Record, csv, json_lines, records};

pub(crate) async fn assert_covered(harness: &Harness, expected: &[(&str, u64)]) {
    let (_, features) = harness.stream.feature_totals(TimeRange::default()).await.unwrap();
    assert_eq!(features.iter().map(|(name, counts)| (name.as_str(), counts.all())).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn json_gives_dotted_names_and_only_null_and_nan_are_absent() {
    let harness = Harness::new().await;
    let lines = r#"
        {"ts": 1754006400, "zero": 0, "no": false, "empty": "", "nan": NaN, "list": [null], "null": null}
        {"TS": "2025-08-01T02:00:00+02:00", "user": {"age": 3, "home": {"city": "Oslo"}, "id": null}, "zero": -0.0e1}
        {"ts": "1754006400000", "user": null, "user.age": 4, "no": 1, "no": null, "caf\u00e9": 1}
        {"features": ["zero", "cafe\u0301", "a name that is longer than sixteen bytes"], "ts": 1754006400.5}
        {"features": [], "ts": 1754006400, "a name that is LONGER than sixteen bytes": 1}"#;
    assert_eq!(harness.added(lines).await, 5);
    let long = [("a name that is LONGER than sixteen bytes", 1), ("a name that is longer than sixteen bytes", 1)];
    let flat = [("café", 2), ("empty", 1), ("list", 1), ("nan", 0), ("no", 1), ("null", 0)];
    let nested = [("user", 1), ("user.age", 2), ("user.home", 1), ("user.home.city", 1), ("user.id", 0), ("zero", 3)];
    assert_covered(&harness, &[&long[..], &flat, &nested].concat()).await;
    assert_eq!(harness.stream.experiments(TimeRange::default()).await.unwrap(), [NO_EXPERIMENT]);
}

#[tokio::test]
async fn field_names_are_configurable() {
    let mut harness = Harness::new().await;
    harness.options.fields = Fields {
        time: "meta.at".into(),
        experiment: "arm".into(),
        label: "clicked".into(),
        feature_list: "has".into(),
    };
    harness.added(r#"{"meta": {"at": 1754006400}, "arm": 7, "clicked": true, "has": ["x"], "label": "red"}"#).await;
    assert_covered(&harness, &[("label", 1), ("meta", 1), ("x", 1)]).await;
    let row = &harness.stream.feature_table(TimeRange::default(), &[]).await.unwrap().rows[0];
    assert_eq!((row.experiment.as_str(), row.hour, row.total.positive), ("7", START, 1));
    harness.added(r#"{"meta": {"at": 1754006400}, "arm": 7, "click": true}"#).await;
    assert_eq!(harness.messages().matches("no record has a value in the field \"clicked\"").count(), 1);
    assert_says(&harness.refusal("meta.at,arm,x\n1754006400,a,1\n").await, "no column \"clicked\"");
}

#[tokio::test]
async fn files_as_people_save_them_give_the_same_counts() {
    let all = records(1, 40, HOURS);
    let table = csv(&all);
    let lines = json_lines(&all);
    let (header, rows) = table.split_once('\n').unwrap();
    let quoted = table.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect::<String>();
    for variant in [
        format!("\u{feff}{table}"),
        format!("\u{feff}{}", lines.replace('\n', "\r\n \r\n")),
        format!("Samples, August\n\n{table}\n,,,\n"),
        format!("{}\n{rows}", header.to_uppercase()),
        lines.replace('\n', "\r"),
        table.replace('\n', "\r"),
        table.replace('\n', ",\r\n"),
        table.replace(',', ";"),
        table.replace(',', "\t"),
        table.replace(',', ", "),
        quoted.replace("\"17\"", "\"a, \"\"b\"\"\nc\""),
    ] {
        let harness = Harness::new().await;
        harness.added(&variant).await;
        harness.assert_holds(&all).await;
    }
}

#[tokio::test]
async fn experiments_that_look_alike_stay_apart_and_are_pointed_out() {
    let harness = Harness::new().await;
    let rows = ["adult", " adult ", "ADULT", "adult.", "young"].map(|name| format!("{START},{name},1\n"));
    harness.added(format!("ts,experiment,label\n{}", rows.concat())).await;
    assert_eq!(harness.stream.experiments(TimeRange::default()).await.unwrap(), ["ADULT", "adult", "adult.", "young"]);
    assert_eq!(harness.messages().matches("count as two experiments").count(), 2);
}

#[tokio::test]
async fn quoted_line_breaks_survive_being_cut_into_pieces() {
    let harness = Harness::new().await;
    let text = format!("ts,a,b\n{}{START},1\n", format!("{START},\"x\n{START},y,\",5\" disk\n").repeat(20_000));
    assert_says(&harness.refusal(text + "\n").await, "malformed records: 1, listed");
    assert_says(&harness.messages(), "line 40002: the row has 2 cells and the header has 3");
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause() {
    let record = |fields: &str| format!("{{\"ts\":{START},{fields}}}\n").into_bytes();
    let wide: Vec<_> = (0..=MAX_FEATURES).map(|feature| format!("\"f{feature}\":1")).collect();
    let experiments = (0..=MAX_EXPERIMENTS).flat_map(|number| record(&format!("\"experiment\":{number}"))).collect();
    let cases: [(Vec<u8>, &str); 18] = [
        (record("\"a\":tru"), "line 1: bad JSON at byte 25: expected a value"),
        (record("\"a\":1} {\"b\":1"), "text follows the object"),
        (record("\"label\":[1]"), "the label is an object or an array"),
        (record(&format!("\"a\":{}{}", "[".repeat(32), "]".repeat(32))), "nested more than 32 deep"),
        (record(&format!("\"{}\":1", "n".repeat(257))), "longer than 256 bytes"),
        (record(&format!("\"a\":\"{}\"", "x".repeat(2 * MAX_RECORD_BYTES))), "line 1: the record is longer than 4 MiB"),
        (record(&wide.join(",")), "more than 20000 features"),
        (experiments, "line 1001: the hour would have more than 1000 experiments"),
        (b"ts,a\n45870.5,1\n".into(), "1970-01-01 12:44 UTC must be a placeholder"),
        (b"{\"a\":1}\n".into(), "no time in the field \"ts\""),
        (b"{\"ts\":1854006400000}\n".into(), "more than 31 days ahead"),
        (b"{\"ts\":1754006400,\"a\":\"\xe9\"}\n".into(), "not UTF-8"),
        (b"[{\"ts\":1754006400}]".into(), "one JSON array"),
        (b"\xff\xfet\0s\0".into(), "UTF-16"),
        (b"time,a\n1754006400,1\n".into(), "no header with the column \"ts\""),
        (b"ts,a,a\n1754006400,1,1\n".into(), "the column \"a\" twice"),
        (b"ts,a\n01/08/2025 10:00,1\n".into(), "line 2: the time \"01/08/2025 10:00\" is not"),
        (b"PAR1 and then nothing".into(), "cannot read"),
    ];
    for (contents, cause) in cases {
        let harness = Harness::new().await;
        assert_says(&harness.refusal(contents).await, cause);
        assert_eq!(harness.size().await.0, 0, "{cause}");
    }
}

pub(crate) fn parquet(columns: Vec<(String, ArrayRef)>, properties: WriterProperties) -> Vec<u8> {
    let with_nullability = |(name, array): (String, ArrayRef)| (name, array.clone(), array.is_nullable());
    let batch = RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(with_nullability)).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub(crate) fn flat_columns(all: &[Record]) -> Vec<(String, ArrayRef)> {
    let mut columns: Vec<(String, ArrayRef)> = vec![
        ("ts".into(), Arc::new(TimestampMicrosecondArray::from_iter_values(all.iter().map(|record| record.ts * 1000)))),
        ("experiment".into(), Arc::new(StringArray::from_iter_values(all.iter().map(|record| &record.experiment)))),
        ("label".into(), Arc::new(BooleanArray::from_iter(all.iter().map(|record| record.label)))),
    ];
    for name in (0..FEATURES).map(|feature| format!("f{feature}")) {
        let values = Int32Array::from_iter(all.iter().map(|record| record.features.contains(&name).then_some(0)));
        columns.push((name, Arc::new(values)));
    }
    columns
}

#[tokio::test]
async fn parquet_agrees_for_every_page_format() {
    let all = records(2, 2500, HOURS);
    for (version, compression, page_rows) in [
        (WriterVersion::PARQUET_1_0, Compression::SNAPPY, 77),
        (WriterVersion::PARQUET_1_0, Compression::ZSTD(Default::default()), 300),
        (WriterVersion::PARQUET_2_0, Compression::ZSTD(Default::default()), 1001),
    ] {
        let properties = WriterProperties::builder().set_writer_version(version).set_compression(compression);
        let properties = properties.set_data_page_row_count_limit(page_rows).set_write_batch_size(page_rows);
        let file = parquet(flat_columns(&all), properties.set_max_row_group_row_count(Some(2222)).build());
        let harness = Harness::new().await;
        assert_eq!((harness.added(&file).await, harness.added(&file).await), (2500, 0));
        harness.assert_holds(&all).await;
    }
}

#[tokio::test]
async fn a_parquet_row_group_larger_than_a_piece_keeps_its_rows_aligned() {
    let rows = 0..300_000_i64;
    let every =
        |step| Arc::new(Int64Array::from_iter(rows.clone().map(|row| (row % step == 0).then_some(1)))) as ArrayRef;
    let times = Arc::new(Int64Array::from_iter_values(rows.clone().map(|_| START)));
    let columns =
        [("ts", times as ArrayRef), ("label", every(5)), ("a", every(3)), ("b", every(1000)), ("c", every(1))];
    let harness = Harness::new().await;
    harness.added(parquet(columns.map(|(name, array)| (name.into(), array)).into(), Default::default())).await;
    let row = &harness.stream.query(&stats_coverage::Query::parse(["a&c&!b"]).unwrap()).await.unwrap()[0];
    assert_eq!((row.covered.unwrap().all(), row.covered.unwrap().positive), (99_900, 19_900));
}

#[tokio::test]
async fn parquet_structs_lists_and_maps_are_named_as_in_json() {
    let times = || ("ts".to_owned(), Arc::new(StringArray::from(vec!["2025-08-01T00:00:00Z"; 3])) as ArrayRef);
    let ages: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None, Some(3)]));
    let user = StructArray::new(
        vec![Field::new("age", DataType::Int32, true)].into(),
        vec![ages],
        Some(vec![true, true, false].into()),
    );
    let mut names = ListBuilder::new(StringBuilder::new());
    names.extend([Some(vec![Some("x"), Some("y")]), None, Some(vec![Some("x"), None])]);
    let names: ArrayRef = Arc::new(names.finish());
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for (key, value) in [("p", Some(1)), ("q", None), ("p", Some(2))] {
        map.keys().append_value(key);
        map.values().append_option(value);
        map.append(true).unwrap();
    }

    let harness = Harness::new().await;
    let columns =
        vec![times(), ("user".into(), Arc::new(user)), ("features".into(), names.clone()), ("tags".into(), names)];
    harness.added(parquet(columns, Default::default())).await;
    let with_map = parquet(vec![times(), ("features".into(), Arc::new(map.finish()))], Default::default());
    harness.ingest("other", with_map).await.unwrap();
    let expected =
        [("features.p", 2), ("features.q", 0), ("tags", 2), ("user", 2), ("user.age", 1), ("x", 2), ("y", 1)];
    assert_covered(&harness, &expected).await;
}

#[tokio::test]
async fn no_damage_to_a_file_crashes_an_ingest() {
    let mut harness = Harness::new().await;
    let all = records(3, 20, HOURS);
    let mut random = fastrand::Rng::with_seed(3);
    harness.options.skip_bad = true;
    harness.options.as_new = true;
    let few_columns = flat_columns(&all)[..6].to_vec();
    let mut added = 0;
    for file in [json_lines(&all).into_bytes(), csv(&all).into_bytes(), parquet(few_columns, Default::default())] {
        for _ in 0..60 {
            let mut damaged = file.clone();
            (0..3).for_each(|_| damaged[random.usize(..file.len() - 1)] = random.u8(..));
            let mut ingest = harness.stream.ingest(harness.options.clone()).unwrap();
            match ingest.reader("damaged", std::io::Cursor::new(damaged)).await {
                Ok(()) => added += ingest.finish().await.unwrap().records,
                Err(error) => assert!(!error.is_outage(), "{error}"),
            }
        }
    }
    assert!(added > 1000 && harness.stream.info().await.unwrap().records == added);
}

#[tokio::test]
async fn long_experiment_ids_and_nan_labels_mean_the_same_in_json_and_parquet() {
    let ids = [u64::MAX - 1, u64::MAX];
    let decimals = Decimal128Array::from_iter_values(ids.map(i128::from)).with_precision_and_scale(38, 0).unwrap();
    let with_ids = |ids: ArrayRef| {
        let times = Int64Array::from(vec![START; 2]);
        let labels = Float64Array::from(vec![f64::NAN; 2]);
        let columns = [("ts", Arc::new(times) as ArrayRef), ("experiment", ids), ("label", Arc::new(labels))];
        parquet(columns.map(|(name, array)| (name.to_owned(), array)).into(), WriterProperties::default())
    };
    let json = ids.map(|id| format!("{{\"ts\":{START},\"experiment\":{id},\"label\":NaN}}\n")).concat();
    for contents in
        [json.into_bytes(), with_ids(Arc::new(UInt64Array::from(ids.to_vec()))), with_ids(Arc::new(decimals))]
    {
        let harness = Harness::new().await;
        harness.added(contents).await;
        assert_eq!(harness.stream.experiments(TimeRange::default()).await.unwrap(), ids.map(|id| id.to_string()));
        assert_eq!(harness.stream.feature_totals(TimeRange::default()).await.unwrap().0.unlabelled, 2);
    }
}
