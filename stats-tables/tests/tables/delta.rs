//! Delta tables from the `deltalake` package.

use std::fs;
use std::sync::Arc;

use kvstore_api::{Store, SystemClock};
use serde_json::json;
use stats_core::{ErrorKind, Query, Reader, Result};
use stats_tables::{CollectOptions, Depth, Inspection, ScanOptions, Table};
use tempfile::TempDir;
use test_servers::tables::delta_tables;

use crate::expected::{check_all, copy_folder, files_below, versions};

#[tokio::test]
#[ignore = "needs deltalake: cargo xtask test"]
async fn every_case_is_exact() {
    assert_eq!(check_all(&delta_tables().unwrap()).await, 10);
}

#[tokio::test]
#[ignore = "needs deltalake: cargo xtask test"]
async fn footers_are_read_only_for_what_the_log_lacks() {
    for (case, report, note) in [
        ("plain", "Read a Delta log of 6 files; data files: 6 from the log.", ""),
        ("wide", "6 from Parquet footers.", "delta.dataSkippingNumIndexedCols=64, new files would"),
    ] {
        let version = versions(&delta_tables().unwrap().join(case)).remove(0);
        let scan = version.check_at(&version.metadata, Depth::Counts).await.scan;
        let notes = scan.notes.join("\n");
        assert!(scan.to_string().ends_with(report) && scan.snapshot_id == Some(1), "{scan}");
        assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{notes}");
    }
}

/// Inspects a copy of a table after `change` has had its way with the text of each commit. `None` removes it.
async fn changed(change: impl Fn(usize, String) -> Option<String>) -> Result<Inspection> {
    let table = TempDir::new().unwrap();
    copy_folder(&delta_tables().unwrap().join("plain/table"), table.path());
    for (version, commit) in files_below(&table.path().join("_delta_log")).iter().enumerate() {
        match change(version, fs::read_to_string(commit).unwrap()) {
            Some(text) => fs::write(commit, text).unwrap(),
            None => fs::remove_file(commit).unwrap(),
        }
    }
    Table::open(table.path().to_str().unwrap()).await?.inspect(&ScanOptions::default()).await
}

#[tokio::test]
#[ignore = "needs deltalake: cargo xtask test"]
async fn a_damaged_log_is_refused_and_damaged_statistics_are_done_without() {
    let future = r#""minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["x"],"writerFeatures":["x"]"#;
    for refused in [
        changed(|version, text| (version > 0).then_some(text)).await,
        changed(|version, text| Some(text[..text.len() - version * 40].to_owned())).await,
        changed(|_, text| Some(text.replace(r#""minReaderVersion":1,"minWriterVersion":2"#, future))).await,
    ] {
        let error = refused.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("the Delta log of"), "{error}");
    }
    let counts = |found: &Inspection| found.stats.periods.iter().map(|p| (p.rows, p.nulls.clone())).collect::<Vec<_>>();
    let whole = changed(|_, text| Some(text)).await.unwrap();
    for (from, to) in [(r#""stats":"{"#, r#""stats":"{{"#), (r#""stats":"#, r#""other":"#), ("nullCount", "other")] {
        let found = changed(|_, text| Some(text.replace(from, to))).await.unwrap();
        assert_eq!((counts(&found), found.scan.files.footers), (counts(&whole), 6), "{to}");
    }
}

#[tokio::test]
#[ignore = "needs deltalake: cargo xtask test"]
async fn a_geometry_or_geography_column_has_null_counts_and_no_extremes() {
    let old = r#""minReaderVersion":1,"minWriterVersion":2"#;
    let new =
        r#""minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["geospatial"],"writerFeatures":["geospatial"]"#;
    let label = |kind| format!(r#"\"label\",\"type\":\"{kind}\""#);
    let as_text = changed(|_, text| Some(text)).await.unwrap().stats;
    for kind in ["geometry(OGC:CRS84)", "geography(OGC:CRS84, spherical)"] {
        let found = changed(|_, text| Some(text.replace(old, new).replace(&label("string"), &label(kind))))
            .await
            .unwrap()
            .stats;
        assert!(kind.starts_with(found.columns[3].data_type.as_deref().unwrap()));
        for (period, expected) in found.periods.iter().zip(&as_text.periods) {
            assert_eq!((period.rows, &period.nulls), (expected.rows, &expected.nulls));
            assert!(period.ranges[0].min().is_some() && period.ranges[3].min().is_none());
        }
    }
}

#[tokio::test]
async fn an_emptied_table_that_is_partitioned_by_text_gets_a_point_of_no_rows() {
    let table = TempDir::new().unwrap();
    let store = Store::in_memory(Arc::new(SystemClock)).await.unwrap();
    let field = |name| json!({"name": name, "type": "string", "nullable": true, "metadata": {}});
    let schema = json!({"type": "struct", "fields": [field("city"), field("country")]}).to_string();
    let stats = json!({"numRecords": 5, "nullCount": {"city": 5}}).to_string();
    let first = [
        json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}),
        json!({"metaData": {"id": "a", "format": {"provider": "parquet", "options": {}}, "schemaString": schema,
            "partitionColumns": ["country"], "configuration": {}}}),
        json!({"add": {"path": "f", "partitionValues": {"country": "NO"}, "size": 1, "modificationTime": 1,
            "dataChange": true, "stats": stats}}),
    ];
    let second = [json!({"remove": {"path": "f", "dataChange": true}})];
    fs::create_dir(table.path().join("_delta_log")).unwrap();
    for (version, (actions, rows)) in [(&first[..], 5), (&second[..], 0)].into_iter().enumerate() {
        let commit: Vec<_> = actions.iter().map(ToString::to_string).collect();
        fs::write(table.path().join(format!("_delta_log/{version:020}.json")), commit.join("\n")).unwrap();
        let table = Table::open(table.path().to_str().unwrap()).await.unwrap();
        table.collect(&store, &CollectOptions::default()).await.unwrap();
        let stored = Reader::new(&store).read(table.name(), Query::default()).await.unwrap().unwrap();
        assert_eq!(stored.periods.last().unwrap().rows, Some(rows));
    }
}
