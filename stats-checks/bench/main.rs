//! The detector's error rates on synthetic tables, and the time of a check. Run by `cargo xtask bench checks`.

#[path = "../tests/checks/chronon.rs"]
mod chronon;
#[path = "../tests/checks/simulation.rs"]
mod simulation;

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use kvstore_api::backend::StoreUrl;
use kvstore_api::{DAY_MILLIS, KVStore, ManualClock, Result, Store, StoreOptions};
use simulation::{Fault, START, false_alarms, healthy};
use stats_checks::{Checker, Config};
use stats_core::{Grain, Query, Reader};

const TRIALS: u64 = 200;
const DAYS: usize = 90;

fn accuracy() {
    for (grain, tables) in [(Grain::Day, 200), (Grain::Hour, 8)] {
        println!("\nBy {:<11}caught   at once   median delay (periods)", grain.to_string());
        for fault in Fault::ALL {
            let mut delays: Vec<_> = (0..TRIALS).filter_map(|seed| fault.delay(seed, grain)).collect();
            delays.sort_unstable();
            // A lone bad period that is missed is never caught.
            delays.retain(|&delay| delay == 0 || matches!(fault, Fault::NullStep | Fault::NullRamp));
            let percent = |count: usize| 100.0 * count as f64 / TRIALS as f64;
            let (caught, at_once) = (percent(delays.len()), percent(delays.partition_point(|&delay| delay == 0)));
            println!("{:<12}{caught:>7.1}%{at_once:>9.1}%{:>8}", format!("{fault:?}"), delays[delays.len() / 2]);
        }
        println!(
            "{:.2} false alarms per table-month at 500 columns, over {tables} tables",
            false_alarms(grain, tables)
        );
    }
}

async fn seconds<T>(work: impl Future<Output = Result<T>>) -> Result<f64> {
    let start = Instant::now();
    black_box(work.await?);
    Ok(start.elapsed().as_secs_f64())
}

/// Reads in the same batches as a check does.
async fn read_all(store: &dyn KVStore) -> Result<()> {
    let reader = Reader::new(store);
    let names = reader.tables().await?;
    let mut batches = stream::iter(names.chunks(8)).map(|names| reader.read_many(names, Query::default())).buffered(4);
    while let Some(tables) = batches.next().await {
        black_box(tables.into_iter().collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}

async fn speed(tables: u64) -> Result<()> {
    let folder = tempfile::tempdir().map_err(kvstore_api::Error::invalid)?;
    let clock = Arc::new(ManualClock::at(START + DAYS as i64 * DAY_MILLIS - 1));
    let url = StoreUrl::parse(&folder.path().to_string_lossy())?;
    let backend = kvstore_embedded::EmbeddedBackend::connect(&url, "bench").await?;
    let options = StoreOptions { clock: clock.clone(), ..StoreOptions::default() };
    let store: Arc<dyn KVStore> = Arc::new(Store::open(Arc::new(backend), options).await?);
    let mut later = Vec::new();
    for seed in 0..tables {
        let mut stats = healthy(seed, Grain::Day, 200, DAYS + 3);
        let periods = stats.periods.split_off(DAYS);
        chronon::write(&*store, &stats).await;
        later.push(stats_core::TableStats { periods, ..stats });
    }
    clock.advance(1);
    read_all(&*store).await?;

    println!("\n{tables} tables of 200 columns and {DAYS} days, embedded store");
    let config = Config::default();
    let compare = async |name: &str| {
        let (read, check) = (seconds(read_all(&*store)).await?, seconds(Checker::new(&store, &config).run(&[])).await?);
        println!("{name:<20} read and decode {read:.3} s, check {check:.3} s: {:.2}x", check / read);
        Ok::<_, kvstore_api::Error>(())
    };
    compare("first check").await?;
    for day in 0..3 {
        clock.advance(DAY_MILLIS);
        for stats in &later {
            chronon::write(
                &*store,
                &stats_core::TableStats { periods: vec![stats.periods[day].clone()], ..stats.clone() },
            )
            .await;
        }
        compare("a new day in each").await?;
        compare("nothing new").await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let wants = |part: &str| arguments.first().is_none_or(|chosen| chosen == part);
    if wants("accuracy") {
        accuracy();
    }
    if wants("speed") {
        speed(arguments.get(1).map_or(Ok(1000), |tables| tables.parse()).map_err(kvstore_api::Error::invalid)?).await?;
    }
    Ok(())
}
