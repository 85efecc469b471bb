//! A batch job that writes a table and calls the hook, and a service that reads the statistics back.
//!
//! Run it with `cargo run -p featwatch --example batch_job`.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use featwatch::hook::{Hook, Job, Outcome};
use featwatch::kvstore::{Clock, SystemClock};
use featwatch::stats::{Query, Reader};
use featwatch::tables::{SAMPLE_SPIKE_COLUMN, write_sample_table};
use featwatch::{Api, DEFAULT_STATS_DATASET, StoreApi};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let api = Arc::new(StoreApi::new(folder.path().join("store").display().to_string()));
    let hook = Hook::new(api.clone()).with_deadline(Duration::from_secs(60));

    // The job's own work.
    let table = folder.path().join("user_features");
    write_sample_table(&table, SystemClock.now_millis())?;

    let job = Job {
        output_table: Some(table.display().to_string()),
        table_stats_dataset: Some(DEFAULT_STATS_DATASET.to_owned()),
        ..Job::default()
    };
    let outcome = hook.job_finished_async(job).await;
    println!("{outcome}");
    if let Outcome::Collected(collection) = &outcome {
        collection.notes().iter().for_each(|note| println!("{note}"));
    }

    let store = api.gen_metrics_kv_store(DEFAULT_STATS_DATASET).await?;
    let stats = Reader::new(&*store).read("user_features", Query::default()).await?.ok_or("nothing was stored")?;
    let column = stats.column_index(SAMPLE_SPIKE_COLUMN).ok_or("the column is gone")?;
    for period in stats.periods.iter().rev().take(3) {
        let rate = period.null_rate(column).map_or("unknown".to_owned(), |rate| format!("{:.1}%", rate * 100.0));
        println!("{}: {SAMPLE_SPIKE_COLUMN} is {rate} null", period.grain.label(period.start));
    }
    Ok(())
}
