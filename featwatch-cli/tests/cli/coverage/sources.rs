//! Tables as sources, against what their writers have noted of each version, and sources that the schedule ingests.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use featwatch::coverage::{IngestOptions, Labels, Stream, TimeRange};
use featwatch::kvstore::{DAY_MILLIS, Retention, Store, SystemClock};
use serde_json::Value;
use test_servers::tables::{cases, delta_histories, delta_tables, histories};

use super::samples::{assert_holds, lines};
use crate::sandbox::Sandbox;

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Makes `to` look like `from`. A file that stays is left untouched, unless it is part of a log.
fn replicate(from: &Path, to: &Path) {
    fs::remove_dir_all(to.join("_delta_log")).ok();
    fs::create_dir_all(to).unwrap();
    for entry in sorted_entries(from) {
        let target = to.join(entry.file_name().unwrap());
        if entry.is_dir() {
            replicate(&entry, &target);
        } else if !target.exists() {
            fs::copy(entry, target).unwrap();
        }
    }
}

/// Ingests each version of each table in turn, and returns how many it has compared.
async fn mirror_all(tables: &Path) -> usize {
    let mut compared = 0;
    for table in sorted_entries(tables) {
        let sandbox = Sandbox::new();
        let store = Store::in_memory(Arc::new(SystemClock)).await.unwrap();
        store.set_retention(Retention { ttl_millis: 7300 * DAY_MILLIS, max_cells: 744 }, &|_| {}).await.unwrap();
        let stream = Stream::new(Arc::new(store), "s").unwrap();
        for version in sorted_entries(&table.join("expected")) {
            let expected: Value = serde_json::from_slice(&fs::read(&version).unwrap()).unwrap();
            let partitions = expected["partitions"].as_array().unwrap();
            let mut location = PathBuf::from(expected["metadata"].as_str().unwrap());
            // The counts leave out the partition columns.
            let data = if location.is_dir() { location.clone() } else { table.join("data") };
            let is_key = |name: &str| {
                sorted_entries(&data).iter().any(|it| it.to_str().unwrap().contains(&format!("/{name}=2")))
            };
            let has_time = |name: &&str| is_key(name) || partitions.iter().all(|it| it["nulls"][*name] == 0);
            let time = ["ts", "ds"].into_iter().find(has_time).filter(|_| expected["undated_rows"] == 0);
            let is_unwritten = partitions.is_empty() && stream.info().await.is_err();
            let Some(time) = time.filter(|_| expected["partly_unknown"] != true && !is_unwritten) else { break };
            if location.is_dir() {
                replicate(&location, &sandbox.path("table"));
                location = sandbox.path("table");
            }
            let mut options = IngestOptions::default();
            options.fields.time = time.into();
            options.spellings.labels = Labels::new(vec!["any".into()], Vec::new(), None).unwrap();
            for is_repeated in [false, true] {
                let mut ingest = stream.ingest(options.clone()).unwrap();
                ingest.file(&location).await.unwrap_or_else(|error| panic!("{version:?}: {error}"));
                assert!(ingest.finish().await.unwrap().files == 0 || !is_repeated);
            }
            let (total, covered) = stream.feature_totals(TimeRange::default()).await.unwrap();
            let covered: HashMap<_, _> = covered.into_iter().map(|(name, counts)| (name, counts.all())).collect();
            let sum = |of: &dyn Fn(&Value) -> &Value| partitions.iter().filter_map(|it| of(it).as_u64()).sum::<u64>();
            let rows = sum(&|partition| &partition["rows"]);
            assert_eq!(total.all(), rows, "{version:?}");
            let columns = partitions.first().into_iter().flat_map(|first| first["nulls"].as_object().unwrap().keys());
            for column in columns.filter(|column| ![time, "label"].contains(&column.as_str())) {
                let absent = sum(&|it| &it["nulls"][column]) + sum(&|it| &it["ranges"][column]["nans"]);
                assert_eq!(covered.get(column).copied().unwrap_or(0), rows - absent, "{column} of {version:?}");
            }
            compared += 1;
        }
    }
    compared
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PyIceberg and deltalake: cargo xtask test"]
async fn a_stream_mirrors_every_version_of_a_table() {
    let written = [(cases(), 30), (delta_tables(), 5), (histories(6, 25), 100), (delta_histories(4, 15), 50)];
    for (tables, fewest) in written {
        let compared = mirror_all(&tables.unwrap()).await;
        assert!(compared >= fewest, "only {compared}");
    }
}

#[test]
fn a_folder_around_or_within_a_table_is_refused() {
    let sandbox = Sandbox::new();
    for folder in ["lake/t/_delta_log", "lake/t/ds=1"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        fs::write(sandbox.path(folder).join("0.json"), lines(0..1)).unwrap();
    }
    sandbox.fails(&["coverage", "ingest", "lake", "--stream", "s"], 2, "it holds a Delta table in t");
    sandbox.fails(&["coverage", "ingest", "lake/t/ds=1", "--stream", "s"], 2, "only a part of a Delta table");
}

#[test]
fn the_schedule_ingests_a_streams_source_and_reports_what_it_refuses() {
    let sandbox = Sandbox::new();
    let write =
        |name: &str, numbers| fs::write(sandbox.path(name), lines(numbers).replace("experiment", "arm")).unwrap();
    let config = "streams:\n  - {name: s, source: in, ingest: {experiment_field: arm}}\n";
    fs::write(sandbox.path("featwatch.yaml"), config).unwrap();
    fs::create_dir(sandbox.path("in")).unwrap();
    for count in [100, 150] {
        write("in/a.jsonl", 0..count);
        let outcome = sandbox.run(&["check", "--collect"]);
        assert!(outcome.code == Some(0) && outcome.stderr.contains("records to s."), "{outcome:#?}");
        assert_holds(&sandbox, 0..count);
    }
    fs::write(sandbox.path("in/b.jsonl"), "{broken\n").unwrap();
    sandbox.fails(&["check", "--collect"], 2, "cannot ingest s: nothing of");

    fs::write(sandbox.path("featwatch.yaml"), config.replace("experiment_field", "overlap")).unwrap();
    sandbox.fails(&["config", "validate"], 2, "expected replace or add at line 2");
}
