//! Writes a store like the newest committed one. Until its format is released, `FEATWATCH_REWRITE_STORE=1` replaces that.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs};

use featwatch::checks::{Acceptance, Checker, Config, Silence, Silences};
use featwatch::coverage::{IngestOptions, KafkaSource, Query, Stream};
use featwatch::kvstore::backend::StoreUrl;
use featwatch::kvstore::{DAY_MILLIS, ListRequest, ManualClock, PutRequest, StoreOptions};
use featwatch::stats::TableSettings;
use featwatch::tables::profile::ProfileOptions;
use featwatch::tables::{CollectOptions, ScanOptions, Table, write_sample_table};
use featwatch::{DEFAULT_STATS_DATASET, KVStore, KVStoreExt, Store};
use serde_json::json;

use super::{ANSWERS, FILE, FORMATS, LARGE_BYTES, RELEASED, committed, folder_of, holding, store_folder};
use crate::coverage::kafka::produce;
use crate::sandbox::Sandbox;

/// 2025-08-01T01:00:00Z.
const NOW: i64 = 1_754_010_000_000;
const QUESTIONS: [&str; 18] = [
    "show iceberg",
    "show iceberg --replaced 1",
    "show iceberg --column churn_score",
    "schema iceberg",
    "show folder --column country",
    "show folder --column churn_score",
    "show folder --replaced 1",
    "schema folder",
    "settings folder",
    "settings clicks",
    "show delta",
    "coverage streams",
    "coverage features --stream clicks",
    "coverage query --stream clicks --no-cache --feature half&rare|!usual some|!most leader0&!follower0|leader13&!follower13",
    "coverage query --stream served --feature half half&usual",
    "coverage query --stream logged --feature half half&usual",
    "incidents --all",
    "silence list",
];

/// The features are of the shapes that call for each coding of a bitmap.
pub(super) fn samples(numbers: Range<u64>) -> String {
    let sample = |number: u64| {
        let coins = (1..=3).fold(number, |bits, _| (bits ^ bits >> 31 ^ 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)) >> 32;
        let has = |is: bool| is.then_some(1);
        let coin = |nth: u64| coins >> nth & 1 == 1;
        let mut sample = json!({
            "ts": NOW - (number % 5 / 4) as i64 * DAY_MILLIS, "experiment": "a", "label": has(coin(30)).or(Some(0)),
            "half": has(coin(31)), "rare": has(number % 97 == 5), "usual": has(number % 89 != 7),
            "some": has(coin(20) && coin(21) && coin(22) && coin(23)), "most": has(coin(24) || coin(25) || coin(26) || coin(27)),
        });
        for nth in 0..14 {
            sample[format!("leader{nth}")] = json!(has(coin(nth)));
            sample[format!("follower{nth}")] = json!(has(coin(nth) && number % 101 != nth));
        }
        sample
    };
    numbers.map(|number| format!("{}\n", sample(number))).collect()
}

async fn write_tables(sandbox: &Sandbox, store: &dyn KVStore) {
    let collect = async |folder: &str, name: &str| {
        let options = CollectOptions { name: Some(name.into()), replace: true, ..CollectOptions::default() };
        Table::open(sandbox.path(folder).to_str().unwrap()).await.unwrap().collect(store, &options).await.unwrap();
    };
    for folder in ["replaced", "iceberg"] {
        write_sample_table(&sandbox.path(folder), NOW).unwrap();
        collect(folder, "iceberg").await;
    }

    let file = "ds=2025-07-31/00000.parquet";
    fs::create_dir_all(sandbox.path("files/ds=2025-07-31")).unwrap();
    let size = fs::copy(sandbox.path("iceberg/data").join(file), sandbox.path("files").join(file)).unwrap();
    let copy = fs::File::options().write(true).open(sandbox.path("files").join(file)).unwrap();
    copy.set_modified(UNIX_EPOCH + Duration::from_millis(NOW as u64)).unwrap();
    let profile = ProfileOptions { frequent_values: Some(featwatch::stats::Patterns::of(["country"])) };
    // The change of time column sets the first collection's snapshot aside.
    for time_column in ["none", "ds"] {
        let scan = ScanOptions { time_column: Some(time_column.into()), ..ScanOptions::default() };
        let profile = Some(profile.clone());
        let named = |column: &str| Some(vec![column.to_owned()]);
        let settings = TableSettings { key: named("user_id"), slices: named("country"), ..TableSettings::default() };
        let options =
            CollectOptions { name: Some("folder".into()), scan, profile, settings, ..CollectOptions::default() };
        Table::open(sandbox.path("files").to_str().unwrap()).await.unwrap().collect(store, &options).await.unwrap();
    }

    let field = |name| json!({"name": name, "type": "string", "nullable": true, "metadata": {}});
    let schema = json!({"type": "struct", "fields": [field("ds"), field("country")]}).to_string();
    let actions = [
        json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}),
        json!({"metaData": {"id": "delta", "format": {"provider": "parquet", "options": {}}, "schemaString": schema,
                            "partitionColumns": ["ds"], "configuration": {}}}),
        json!({"add": {"path": file, "partitionValues": {"ds": "2025-07-31"}, "size": size, "modificationTime": NOW,
                       "dataChange": true}}),
    ];
    fs::create_dir(sandbox.path("files/_delta_log")).unwrap();
    let commit = actions.map(|action| format!("{action}\n")).concat();
    fs::write(sandbox.path("files/_delta_log/00000000000000000000.json"), commit).unwrap();
    collect("files", "delta").await;
}

async fn write_streams(sandbox: &Sandbox, store: &Arc<dyn KVStore>) {
    let clicks = Stream::new(store.clone(), "clicks").unwrap();
    for numbers in [0..1500, 1500..1600] {
        let mut ingest = clicks.ingest(IngestOptions::default()).unwrap();
        ingest.reader("samples", Cursor::new(samples(numbers))).await.unwrap();
        ingest.finish().await.unwrap();
    }
    clicks.query(&Query { cache_from_records: Some(0), ..Query::parse(["half & rare"]).unwrap() }).await.unwrap();

    // Two files of one hour, so that the stream notes which has which records.
    fs::create_dir(sandbox.path("logs")).unwrap();
    for (name, numbers) in [("a.jsonl", 0..40), ("b.jsonl", 40..100)] {
        fs::write(sandbox.path("logs").join(name), samples(numbers)).unwrap();
    }
    let mut ingest = Stream::new(store.clone(), "logged").unwrap().ingest(IngestOptions::default()).unwrap();
    ingest.file(&sandbox.path("logs")).await.unwrap();
    assert_eq!(ingest.finish().await.unwrap().records, 100);

    let mut source = KafkaSource::parse(&produce("served", &samples(0..20))).unwrap();
    source.until_end = true;
    let options = IngestOptions { keep_millis: Some(DAY_MILLIS / 2), ..IngestOptions::default() };
    let mut ingest = Stream::new(store.clone(), "served").unwrap().ingest(options).unwrap();
    ingest.kafka(source, std::future::pending()).await.unwrap();
    assert_eq!(ingest.finish().await.unwrap().records, 20);
}

async fn write_store(sandbox: &Sandbox) {
    sandbox.ok(&["store", "set", "--retention", "100y"]);
    let url = StoreUrl::parse(store_folder(sandbox).to_str().unwrap()).unwrap();
    let options = StoreOptions { clock: Arc::new(ManualClock::at(NOW)), ..StoreOptions::default() };
    let store = Store::open(featwatch::connect(&url, DEFAULT_STATS_DATASET).await.unwrap(), options).await.unwrap();
    let store: Arc<dyn KVStore> = Arc::new(store);
    write_tables(sandbox, &*store).await;
    write_streams(sandbox, &store).await;

    // Nothing listens there, so the incident's message stays in the store.
    let nowhere = format!("http://127.0.0.1:{}/", test_servers::free_port().unwrap());
    let config = json!({
        "tables": [
            {"name": "*", "automatic": {"ignore": "debug_*"}},
            {"name": "folder", "owner": "growth", "rules": [{"null_rate": {"columns": "country", "min": 0.5}}]},
        ],
        "streams": [{"name": "clicks", "rules": [{"coverage": "half & usual", "min": 0.1}]}],
        "alerts": [{"webhook": {"url": nowhere}}],
    });
    let config = Config::parse(&config.to_string()).unwrap();
    Checker::new(&store, &config).run(&[]).await.unwrap();
    let acceptance = Acceptance { column: Some("country".into()), at: None, reason: "known".into() };
    Checker::new(&store, &config).accept("folder", &acceptance).await.unwrap();
    Silences::add(&*store, &Silence::new("served".into(), None, NOW + 30_000 * DAY_MILLIS, None)).await.unwrap();

    let large = PutRequest::new("notes", "large", "x".repeat(LARGE_BYTES));
    store.put(large.clone().at(NOW)).await.unwrap();
    store.put(large).await.unwrap();
}

/// Each dataset and key, less its ids and numbers.
async fn kinds(sandbox: &Sandbox) -> BTreeSet<(String, String)> {
    let store = featwatch::open(store_folder(sandbox).to_str().unwrap()).await.unwrap();
    let mut kinds = BTreeSet::new();
    for dataset in store.datasets().await.unwrap() {
        for key in store.list_all(ListRequest::new(&dataset, "")).await.unwrap() {
            let key = String::from_utf8_lossy(&key).replace(|c| matches!(c, '0'..='9' | 'a'..='f'), "");
            kinds.insert((dataset.clone(), key));
        }
    }
    kinds
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: cargo xtask test --long"]
async fn the_committed_store_has_every_kind_of_value_that_is_written_today() {
    let sandbox = Sandbox::new();
    write_store(&sandbox).await;
    let newest = FORMATS[FORMATS.len() - 1];
    if env::var_os("FEATWATCH_REWRITE_STORE").is_some() {
        assert!(RELEASED.iter().all(|(format, _)| *format != newest), "format {newest} is released");
        fs::create_dir_all(folder_of(newest)).unwrap();
        let answer = |question: &str| {
            let args: Vec<_> = question.split(' ').collect();
            json!([args, sandbox.json(&args)]).to_string()
        };
        fs::write(folder_of(newest).join(ANSWERS), format!("[\n{}\n]\n", QUESTIONS.map(answer).join(",\n"))).unwrap();
        fs::copy(store_folder(&sandbox).join(FILE), folder_of(newest).join(FILE)).unwrap();
    }
    assert_eq!(kinds(&holding(&committed(newest, FILE))).await, kinds(&sandbox).await);
}
