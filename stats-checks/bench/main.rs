//! The detector's error rates on synthetic tables, and the time of a check. Run by `cargo xtask bench checks`.

#[path = "../tests/checks/chronon.rs"]
mod chronon;
#[path = "../tests/checks/shapes.rs"]
mod shapes;
#[path = "../tests/checks/simulation.rs"]
mod simulation;

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use kvstore_api::backend::StoreUrl;
use kvstore_api::{DAY_MILLIS, KVStore, ManualClock, Store, StoreOptions};
use shapes::Shape;
use simulation::{Fault, START, false_alarms, healthy};
use stats_checks::{Checker, Config, Status};
use stats_core::{Error, Grain, Query, Reader, Result, TableStats};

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

/// Each column is judged alone, under the thresholds for 500.
async fn drift_accuracy() {
    const COLUMNS: u64 = 50;
    const DAYS: usize = 60;
    const FAULTY_DAY: usize = 30;
    println!("\nDrift         false alarms in column-days   caught: +0.5   +1   +2   halved   a third stuck at 0");
    let faults: [fn(usize, f64) -> f64; 5] = [
        |_, value| value + 0.5,
        |_, value| value + 1.0,
        |_, value| value + 2.0,
        |_, value| value / 2.0,
        |row, value| if row % 3 == 0 { 0.0 } else { value },
    ];
    for shape in Shape::HEALTHY {
        let (mut alarms, mut judged, mut caught) = (0, 0, faults.map(|_| 0));
        for seed in 0..COLUMNS {
            let results = shape.backtest(seed, 0..DAYS, 500, |_, _| ()).await;
            alarms += results.iter().filter(|result| result.is_problem()).count();
            judged += results.iter().filter(|result| result.status != Status::Unknown).count();
            for (fault, caught) in faults.iter().zip(&mut caught) {
                let fault = |day, values: &mut Vec<f64>| {
                    let values = values.iter_mut().enumerate().filter(|_| day == FAULTY_DAY);
                    values.for_each(|(row, value)| *value = fault(row, *value));
                };
                let results = shape.backtest(seed, FAULTY_DAY..FAULTY_DAY + 1, 500, fault).await;
                *caught += 100 / COLUMNS * u64::from(results[0].is_problem());
            }
        }
        println!("{:<14}{alarms:>12} in {judged:<20}{caught:>4?}%", format!("{shape:?}"));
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

struct Bench {
    store: Arc<dyn KVStore>,
    clock: Arc<ManualClock>,
    _folder: tempfile::TempDir,
}

impl Bench {
    /// An empty embedded store, at the last moment of day `days`.
    async fn new(days: usize) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(Error::invalid)?;
        let clock = Arc::new(ManualClock::at(START + days as i64 * DAY_MILLIS - 1));
        let url = StoreUrl::parse(&folder.path().to_string_lossy())?;
        let backend = kvstore_embedded::EmbeddedBackend::connect(&url, "bench").await?;
        let options = StoreOptions { clock: clock.clone(), ..StoreOptions::default() };
        Ok(Self { store: Arc::new(Store::open(Arc::new(backend), options).await?), clock, _folder: folder })
    }

    async fn check(&self) -> Result<f64> {
        seconds(Checker::new(&self.store, &Config::default()).run(&[])).await
    }
}

async fn speed(tables: u64, columns: usize) -> Result<()> {
    let (bench, mut later) = (Bench::new(DAYS).await?, Vec::new());
    let Bench { store, clock, .. } = &bench;
    for seed in 0..tables {
        let mut stats = healthy(seed, Grain::Day, columns, DAYS + 3);
        let periods = stats.periods.split_off(DAYS);
        chronon::write(&**store, &stats).await;
        later.push(TableStats { periods, ..stats });
    }
    clock.advance(1);
    read_all(&**store).await?;

    println!("\n{tables} tables of {columns} columns and {DAYS} days, embedded store");
    let compare = async |name: &str| {
        let (read, check) = (seconds(read_all(&**store)).await?, bench.check().await?);
        println!("{name:<20} read and decode {read:.3} s, check {check:.3} s: {:.2}x", check / read);
        Ok::<_, Error>(())
    };
    compare("first check").await?;
    for day in 0..3 {
        clock.advance(DAY_MILLIS);
        for stats in &later {
            chronon::write(&**store, &TableStats { periods: vec![stats.periods[day].clone()], ..stats.clone() }).await;
        }
        compare("a new day in each").await?;
        compare("nothing new").await?;
    }
    Ok(())
}

/// One column in twenty is an id, which takes the check through all its steps.
async fn drift_speed(columns: usize) -> Result<()> {
    const DAYS: usize = 36;
    let (bench, stats) = (Bench::new(DAYS).await?, healthy(1, Grain::Day, columns, DAYS + 1));
    let add_day = async |day: usize| {
        let period = stats.periods[day].clone();
        chronon::write(&*bench.store, &TableStats { periods: vec![period], ..stats.clone() }).await;
        let steady = shapes::profile_of(&shapes::normal(day as u64, 100_000, 0.0, 1.0));
        let ids = shapes::profile_of(&(0..100_000).map(|row| (day * 100_000 + row) as f64).collect::<Vec<_>>());
        let profiles = (0..columns).map(|index| if index % 20 == 0 { ids.clone() } else { steady.clone() });
        shapes::store(&*bench.store, &stats.name, stats.periods[day].start, 1, profiles).await;
    };
    for day in 0..DAYS {
        add_day(day).await;
    }
    bench.clock.advance(1);
    println!("\nA table of {columns} profiled columns, with 100,000 distinct values a day in each");
    println!("first check          {:.3} s", bench.check().await?);
    bench.clock.advance(DAY_MILLIS);
    add_day(DAYS).await;
    println!("a new day            {:.3} s", bench.check().await?);
    println!("nothing new          {:.3} s", bench.check().await?);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let wants = |part: &str| arguments.first().is_none_or(|chosen| chosen == part);
    let number = |at: usize, default| arguments.get(at).map_or(Ok(default), |it| it.parse()).map_err(Error::invalid);
    if wants("accuracy") {
        accuracy();
    }
    if wants("drift-accuracy") {
        drift_accuracy().await;
    }
    if wants("speed") {
        speed(number(1, 1000)? as u64, number(2, 200)?).await?;
    }
    if wants("drift-speed") {
        drift_speed(number(1, 200)?).await?;
    }
    Ok(())
}
