use std::time::Instant;

use kvstore_api::{Clock, Error, KVStore, Result, SystemClock, async_trait};
use stats_core::{Query, Reader};
use tempfile::TempDir;

use super::*;
use crate::StoreApi;

fn job_with_table() -> (TempDir, Job) {
    let dir = TempDir::new().unwrap();
    stats_tables::write_sample_table(&dir.path().join("features"), SystemClock.now_millis()).unwrap();
    let output_table = Some(dir.path().join("features").display().to_string());
    (dir, Job { output_table, table_stats_dataset: Some("team_stats".into()), ..Job::default() })
}

/// An API that does something other than give a store.
struct Misbehaving(fn() -> Error);

#[async_trait]
impl Api for Misbehaving {
    async fn gen_metrics_kv_store(&self, _: &str) -> Result<Arc<dyn KVStore>> {
        Err(self.0())
    }
}

#[tokio::test]
async fn a_finished_job_has_its_statistics_in_its_own_dataset() {
    let (dir, job) = job_with_table();
    let api = Arc::new(StoreApi::new(dir.path().join("store").display().to_string()));
    let outcome = Hook::new(api.clone()).job_finished_async(job).await;
    assert!(matches!(&outcome, Outcome::Collected(done) if done.periods.written.len() == 42), "{outcome}");
    for (dataset, periods) in [("team_stats", Some(42)), ("other_stats", None)] {
        let store = api.gen_metrics_kv_store(dataset).await.unwrap();
        let stats = Reader::new(&*store).read("features", Query::default()).await.unwrap();
        assert_eq!(stats.map(|stats| stats.periods.len()), periods);
    }
}

#[test]
fn sensors_and_jobs_without_a_dataset_are_skipped_untouched() {
    let hook = Hook::new(Arc::new(Misbehaving(|| panic!("must not be asked"))));
    let (_dir, job) = job_with_table();
    let sensor = Job { output_table: None, ..job.clone() };
    assert_eq!(hook.job_finished(sensor), Outcome::Skipped { reason: Skip::NoOutput });
    let opted_out = Job { table_stats_dataset: Some(String::new()), ..job };
    assert_eq!(hook.job_finished(opted_out), Outcome::Skipped { reason: Skip::NoStatsDataset });
}

#[test]
fn errors_and_panics_are_reported_not_raised() {
    let (dir, job) = job_with_table();
    let outcome = |api, job: &Job| Hook::new(Arc::new(Misbehaving(api))).job_finished(job.clone()).to_string();
    assert!(outcome(|| Error::unavailable("the store is down"), &job).contains("the store is down"));
    assert!(outcome(|| panic!("a driver's bug"), &job).contains("panicked"));
    let missing = Job { output_table: Some("/no/such/table".into()), ..job };
    let api = Arc::new(StoreApi::new(dir.path().join("store").display().to_string()));
    assert!(Hook::new(api).job_finished(missing).to_string().contains("/no/such/table"));
}

#[test]
fn the_deadline_holds_even_when_the_store_blocks_its_thread() {
    let stuck = || {
        std::thread::sleep(Duration::from_secs(10));
        Error::unavailable("too late")
    };
    let hook = Hook::new(Arc::new(Misbehaving(stuck)));
    let (_dir, job) = job_with_table();
    let started = Instant::now();
    assert_eq!(hook.with_deadline(Duration::from_millis(300)).job_finished(job), Outcome::TimedOut);
    assert!(started.elapsed() < Duration::from_secs(9));
}
