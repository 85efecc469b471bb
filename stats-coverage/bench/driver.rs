//! The benchmark's way into the library: it fills large embedded stores, and times queries with no process around them.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use kvstore_api::backend::StoreUrl;
use kvstore_api::{HOUR_MILLIS, Store, StoreOptions};
use kvstore_embedded::EmbeddedBackend;
use serde_json::{Value, json};
use stats_coverage::{Label, Query, Samples, Stream};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: load STORE BITS FEATURES END_MS HOURS EXPERIMENTS | time STORE EXPRESSION...";
const RUNS: usize = 7;

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [command, store, args @ ..] = &args[..] else { return Err(USAGE.into()) };
    let backend = EmbeddedBackend::connect(&StoreUrl::parse(store)?, "data_quality_metrics").await?;
    let stream = Stream::new(Arc::new(Store::open(Arc::new(backend), StoreOptions::default()).await?), "s")?;
    let output = match (command.as_str(), args) {
        ("load", [bits, features, end, hours, experiments]) => {
            let samples = read_samples(bits, features.parse()?)?;
            load(&stream, samples, end.parse()?, hours.parse()?, experiments.parse()?).await?
        }
        ("time", expressions) => time(&stream, Query::parse(expressions)?).await?,
        _ => return Err(USAGE.into()),
    };
    println!("{output}");
    Ok(())
}

/// Each record is a byte for its label and a bit for each feature.
fn read_samples(path: &str, features: usize) -> Result<Samples> {
    let mut samples = Samples::new((0..features).map(|feature| format!("f{feature:03}")).collect());
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
    for record in std::fs::read(path)?.chunks_exact(1 + features.div_ceil(8)) {
        let label = [Label::Negative, Label::Positive, Label::Unlabelled][usize::from(record[0])];
        samples.push(label, &record[1..].chunks(8).map(word).collect::<Vec<_>>());
    }
    Ok(samples)
}

/// Codes the samples once, and stores a copy of them for every experiment and hour.
async fn load(stream: &Stream, samples: Samples, end: i64, hours: i64, experiments: usize) -> Result<Value> {
    let samples = stream.encode(samples).await?;
    let names: Vec<_> = (0..experiments).map(|number| format!("exp{number}")).collect();
    for hour in (1..=hours).rev().map(|ago| end - ago * HOUR_MILLIS) {
        stream.append(&names.iter().map(|name| (hour, name.as_str(), &samples)).collect::<Vec<_>>()).await?;
    }
    Ok(serde_json::to_value(stream.info().await?)?)
}

async fn time(stream: &Stream, cached: Query) -> Result<Value> {
    let new = Query { cache_from_records: None, ..cached.clone() };
    let rows = stream.query(&new).await?;
    let mut medians = Vec::new();
    for query in [new, cached] {
        let mut millis = Vec::new();
        for _ in 0..RUNS {
            let start = Instant::now();
            let answer = stream.query(&query).await?;
            millis.push(start.elapsed().as_secs_f64() * 1000.0);
            if answer != rows {
                return Err("the answer changed between runs".into());
            }
        }
        millis.sort_by(f64::total_cmp);
        medians.push(millis[RUNS / 2]);
    }
    Ok(json!({"new_ms": medians[0], "repeated_ms": medians[1], "rows": rows}))
}
