//! The library's side of `coverage/compare.py`. It fills large embedded stores, and times queries without the start of
//! a process.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use featwatch::coverage::{Label, Query, Samples, Stream};
use featwatch::kvstore::HOUR_MILLIS;
use serde_json::{Value, json};

use crate::measure::{median, millis, time};

const USAGE: &str = "usage: load STORE BITS FEATURES END_MS HOURS EXPERIMENTS | time STORE EXPRESSION...";
const RUNS: usize = 7;

pub(crate) async fn run(args: &[&str]) -> Result<()> {
    let [command, store, args @ ..] = args else { bail!(USAGE) };
    let stream = Stream::new(Arc::new(featwatch::open(store).await?), "s")?;
    let output = match (*command, args) {
        ("load", [bits, features, end, hours, experiments]) => {
            let samples = read_samples(bits, features.parse()?)?;
            load(&stream, samples, end.parse()?, hours.parse()?, experiments.parse()?).await?
        }
        ("time", expressions) => time_query(&stream, Query::parse(expressions)?).await?,
        _ => bail!(USAGE),
    };
    println!("{output}");
    Ok(())
}

/// Reads a file in which each record is a byte for its label and a bit for each feature.
fn read_samples(path: &str, features: usize) -> Result<Samples> {
    let mut samples = Samples::new((0..features).map(|feature| format!("f{feature:03}")).collect());
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
    for record in std::fs::read(path)?.chunks_exact(1 + features.div_ceil(8)) {
        let label = [Label::Negative, Label::Positive, Label::Unlabelled][usize::from(record[0])];
        samples.push(label, &record[1..].chunks(8).map(word).collect::<Vec<_>>());
    }
    Ok(samples)
}

/// Encodes the samples once, and stores a copy of them for every experiment and hour.
async fn load(stream: &Stream, samples: Samples, end: i64, hours: i64, experiments: usize) -> Result<Value> {
    let samples = stream.encode(samples).await?;
    let names: Vec<_> = (0..experiments).map(|number| format!("exp{number}")).collect();
    for hour in (1..=hours).rev().map(|ago| end - ago * HOUR_MILLIS) {
        stream.append(&names.iter().map(|name| (hour, name.as_str(), &samples)).collect::<Vec<_>>()).await?;
    }
    Ok(serde_json::to_value(stream.info().await?)?)
}

/// Times a query with the cache of answers off and on, and returns the medians with the answer.
async fn time_query(stream: &Stream, cached: Query) -> Result<Value> {
    let uncached = Query { cache_from_records: None, ..cached.clone() };
    let rows = stream.query(&uncached).await?;
    let median_millis = async |query: &Query| {
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let mut answer = Vec::new();
            times.push(time(async { stream.query(query).await.map(|found| answer = found) }).await?);
            ensure!(answer == rows, "the answer changed between runs");
        }
        Ok(millis(median(times)))
    };
    let new_ms = median_millis(&uncached).await?;
    let repeated_ms = median_millis(&cached).await?;
    Ok(json!({"new_ms": new_ms, "repeated_ms": repeated_ms, "rows": rows}))
}
