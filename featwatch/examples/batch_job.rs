//! A batch job that writes a table and calls the hook.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use featwatch::StoreApi;
use featwatch::hook::{Hook, Job, Outcome};
use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let [store_url, table_location] =
        ["store", "user_features"].map(|name| folder.path().join(name).display().to_string());

    // The job's own work.
    write_sample_table(table_location.as_ref(), SystemClock.now_millis())?;

    let api = Arc::new(StoreApi::new(store_url));
    let hook = Hook::new(api).with_deadline(Duration::from_secs(120));

    let outcome = hook.job_finished(Job {
        output_table: Some(table_location),
        table_stats_dataset: Some("data_quality_metrics".into()),
        ..Job::default()
    });
    println!("{outcome}");

    assert!(matches!(outcome, Outcome::Collected(_)));
    Ok(())
}
