//! What a folder's names and logs say about its files.

use std::sync::Arc;

use arrow_array::Int64Array;
use stats_coverage::{NO_EXPERIMENT, Query, Result};

use crate::formats::parquet;
use crate::harness::{Harness, START, assert_says};

/// The records that ingesting a folder adds.
async fn ingest(harness: &Harness, folder: &str) -> Result<u64> {
    Ok(harness.mirror(folder).await?.records)
}

#[tokio::test]
async fn folders_give_their_fields_to_records_that_lack_them() {
    let mut harness = Harness::new().await;
    harness.options.fields.experiment = "arm".into();
    let table = parquet(vec![("ts".into(), Arc::new(Int64Array::from(vec![START; 3])))], Default::default());
    harness.write("in/ARM=a%2Fb/label=1/city=Oslo/0.parquet", table);
    harness.write("in/arm=c/label=0/city=__HIVE_DEFAULT_PARTITION__/0.csv", format!("ts\n{START}\n"));
    harness.write("in/arm=c/label=0/city=Rome/0.json", format!("{{\"ts\":{START},\"arm\":\"own\",\"label\":1}}\n"));
    harness.write("in/arm=__HIVE_DEFAULT_PARTITION__/0.json", format!("{{\"ts\":{START}}}\n"));
    assert_eq!(ingest(&harness, "in").await.unwrap(), 6);
    let rows = harness.stream.query(&Query::parse(["city"]).unwrap()).await.unwrap();
    let found = rows.iter().map(|row| (&*row.experiment, row.total.negative, row.covered.unwrap().positive));
    assert_eq!(Vec::from_iter(found), [(NO_EXPERIMENT, 0, 0), ("a/b", 0, 3), ("c", 1, 0), ("own", 0, 1)]);

    harness.write("other/arm=a/label=click/0.csv", format!("ts,x\n{START},1\n"));
    assert_says(&ingest(&harness, "other").await.unwrap_err().to_string(), "0.csv: the label \"click\" is not");
}

#[tokio::test]
async fn of_a_spark_streams_files_only_the_committed_ones_count() {
    for (folder, expected) in [("in", 3), ("in/stream", 2), ("in/stream/ds=1", 1)] {
        let harness = Harness::new().await;
        for (number, name) in ["stream/ds=1/failed", "stream/ds=1/a b", "stream/ds=2/c", "apart"].iter().enumerate() {
            harness.write(&format!("in/{name}.json"), format!("{{\"ts\":{}}}\n", START + number as i64));
        }
        let entry = |name| format!("\n{{\"path\":\"s3://moved/{name}.json\",\"action\":\"add\"}}");
        let log = ["ds=1/a%20b", "ds=2/c", "ds=0/deleted"].map(entry).concat();
        harness.write("in/stream/_spark_metadata/0", format!("v1{log}"));
        assert_eq!(ingest(&harness, folder).await.unwrap(), expected, "{folder}");
    }
}
