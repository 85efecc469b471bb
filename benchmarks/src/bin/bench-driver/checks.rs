//! The detector's error rates on synthetic tables, and the time of a check.

use std::hint::black_box;
use std::sync::Arc;

use anyhow::{Result, bail};
use featwatch::checks::{Checker, Config, Status};
use featwatch::kvstore::backend::StoreUrl;
use featwatch::kvstore::{DAY_MILLIS, KVStore, ManualClock, Store, StoreOptions};
use featwatch::stats::{Grain, Query, Reader, TableStats};
use futures::{StreamExt, stream};
use test_tables::chronon;
use test_tables::shapes::{self, Shape};
use test_tables::simulation::{Fault, START, false_alarms, healthy};

use crate::measure::{print_header, time};

const PARTS: [&str; 4] = ["accuracy", "drift-accuracy", "speed", "drift-speed"];
const TRIALS: u64 = 200;
const DAYS: usize = 90;

/// The arguments are `accuracy`, `drift-accuracy`, `speed [TABLES [COLUMNS]]` or `drift-speed [COLUMNS]`. By default it
/// runs all four.
pub(crate) async fn run(args: &[&str]) -> Result<()> {
    let number = |position: usize, default: usize| args.get(position).map_or(Ok(default), |text| text.parse());
    for part in args.get(..1).unwrap_or(&PARTS) {
        match *part {
            "accuracy" => accuracy(),
            "drift-accuracy" => drift_accuracy().await,
            "speed" => speed(number(1, 1000)? as u64, number(2, 200)?).await?,
            "drift-speed" => drift_speed(number(1, 200)?).await?,
            _ => bail!("there is no part {part}; choose from {}", PARTS.join(", ")),
        }
    }
    Ok(())
}

fn accuracy() {
    for (grain, tables) in [(Grain::Day, 200), (Grain::Hour, 8)] {
        print_header(&format!("Faults by {grain}"), &["Fault", "Caught", "At once", "Median delay in periods"]);
        for fault in Fault::ALL {
            let mut delays: Vec<_> = (0..TRIALS).filter_map(|seed| fault.delay(seed, grain)).collect();
            delays.sort_unstable();
            // A lone bad period that is missed is never caught.
            delays.retain(|&delay| delay == 0 || matches!(fault, Fault::NullStep | Fault::NullRamp));
            let percent = |count: usize| 100.0 * count as f64 / TRIALS as f64;
            let caught = percent(delays.len());
            let at_once = percent(delays.partition_point(|&delay| delay == 0));
            println!("| {fault:?} | {caught:.1}% | {at_once:.1}% | {} |", delays[delays.len() / 2]);
        }
        println!(
            "\n{:.2} false alarms per table-month at 500 columns, over {tables} tables",
            false_alarms(grain, tables)
        );
    }
}

/// Each column is judged alone, under the thresholds for 500.
async fn drift_accuracy() {
    const COLUMNS: u64 = 50;
    const DAYS: usize = 60;
    const FAULTY_DAY: usize = 30;
    let columns = ["Column", "False alarms in column-days", "Caught: +0.5", "+1", "+2", "Halved", "A third stuck at 0"];
    print_header("Drift", &columns);
    let faults: [fn(usize, f64) -> f64; 5] = [
        |_, value| value + 0.5,
        |_, value| value + 1.0,
        |_, value| value + 2.0,
        |_, value| value / 2.0,
        |row, value| if row % 3 == 0 { 0.0 } else { value },
    ];
    for shape in Shape::HEALTHY {
        let mut alarms = 0;
        let mut judged = 0;
        let mut caught = faults.map(|_| 0);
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
        let caught = caught.map(|percent| format!("{percent}%")).join(" | ");
        println!("| {shape:?} | {alarms} in {judged} | {caught} |");
    }
}

/// Reads in the same batches as a check does.
async fn read_all(store: &dyn KVStore) -> Result<()> {
    let reader = Reader::new(store);
    let names = reader.tables().await?;
    let mut batches = stream::iter(names.chunks(8)).map(|names| reader.read_many(names, Query::default())).buffered(4);
    while let Some(tables) = batches.next().await {
        black_box(tables.into_iter().collect::<Result<Vec<_>, _>>()?);
    }
    Ok(())
}

/// An embedded store whose clock the benchmark moves.
struct ClockedStore {
    store: Arc<dyn KVStore>,
    clock: Arc<ManualClock>,
    _folder: tempfile::TempDir,
}

impl ClockedStore {
    /// An empty embedded store, at the last moment of day `days`.
    async fn new(days: usize) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let clock = Arc::new(ManualClock::at(START + days as i64 * DAY_MILLIS - 1));
        let url = StoreUrl::parse(&folder.path().to_string_lossy())?;
        let backend = featwatch::connect(&url, "bench").await?;
        let options = StoreOptions { clock: clock.clone(), ..StoreOptions::default() };
        Ok(Self { store: Arc::new(Store::open(backend, options).await?), clock, _folder: folder })
    }

    /// The seconds that it takes to check every table.
    async fn check(&self) -> Result<f64> {
        Ok(time(Checker::new(&self.store, &Config::default()).run(&[])).await?.as_secs_f64())
    }
}

async fn speed(tables: u64, columns: usize) -> Result<()> {
    let clocked = ClockedStore::new(DAYS).await?;
    let mut later = Vec::new();
    let ClockedStore { store, clock, .. } = &clocked;
    for seed in 0..tables {
        let mut stats = healthy(seed, Grain::Day, columns, DAYS + 3);
        let periods = stats.periods.split_off(DAYS);
        chronon::write(&**store, &stats).await;
        later.push(TableStats { periods, ..stats });
    }
    clock.advance(1);
    read_all(&**store).await?;

    let title = format!("Seconds for {tables} tables of {columns} columns and {DAYS} days");
    print_header(&title, &["Run", "Read and decode", "Check", "Ratio"]);
    let compare = async |name: &str| {
        let read = time(read_all(&**store)).await?.as_secs_f64();
        let check = clocked.check().await?;
        println!("| {name} | {read:.3} | {check:.3} | {:.2} |", check / read);
        anyhow::Ok(())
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
    let clocked = ClockedStore::new(DAYS).await?;
    let stats = healthy(1, Grain::Day, columns, DAYS + 1);
    let add_day = async |day: usize| {
        let period = stats.periods[day].clone();
        chronon::write(&*clocked.store, &TableStats { periods: vec![period], ..stats.clone() }).await;
        let steady = shapes::profile_of(&shapes::normal(day as u64, 100_000, 0.0, 1.0));
        let ids = shapes::profile_of(&(0..100_000).map(|row| (day * 100_000 + row) as f64).collect::<Vec<_>>());
        let profiles = (0..columns).map(|index| if index % 20 == 0 { ids.clone() } else { steady.clone() });
        shapes::store(&*clocked.store, &stats.name, stats.periods[day].start, 1, profiles).await;
    };
    for day in 0..DAYS {
        add_day(day).await;
    }
    clocked.clock.advance(1);
    let title = format!("A table of {columns} profiled columns, with 100,000 distinct values a day in each");
    print_header(&title, &["Run", "Seconds"]);
    println!("| first check | {:.3} |", clocked.check().await?);
    clocked.clock.advance(DAY_MILLIS);
    add_day(DAYS).await;
    println!("| a new day | {:.3} |", clocked.check().await?);
    println!("| nothing new | {:.3} |", clocked.check().await?);
    Ok(())
}
