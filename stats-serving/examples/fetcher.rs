//! A simulated feature server.
//!
//! `fetcher 127.0.0.1:9464` enables metrics and serves `/metrics` there. With no address the environment decides
//! (`FEATWATCH_METRICS_ENABLED`, `OTEL_*`). `--responses N` stops after N responses instead of running on.

use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Map, Value, json};
use stats_serving::{Context, Metrics};

/// Responses between pauses. A multiple of every period in `fetch`, so that the rates come out exact.
const BURST: u64 = 100;

/// `last_click` is null in 25% of responses, `home_city` in 5% and `user_age` never. One lookup of `fraud_score` in
/// ten fails, which leaves an `_exception` key in its place, and `legacy_rank` always fails.
fn fetch(request: u64) -> Map<String, Value> {
    let null_every = |period, value| if request.is_multiple_of(period) { Value::Null } else { value };
    let fraud = if request.is_multiple_of(10) {
        ("fraud_score_exception", json!("timed out"))
    } else {
        ("fraud_score", json!(0.02))
    };
    [
        ("user_age", json!(18 + request % 60)),
        ("last_click", null_every(4, json!("shoes"))),
        ("home_city", null_every(20, json!("Lyon"))),
        fraud,
        ("legacy_rank_exception", json!("no such table")),
    ]
    .into_iter()
    .map(|(name, value)| (name.to_owned(), value))
    .collect()
}

fn serve() -> Result<(), Box<dyn std::error::Error>> {
    const USAGE: &str = "usage: fetcher [HOST:PORT] [--responses N]";
    let mut builder = Metrics::builder();
    let mut responses = u64::MAX;
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--responses" => responses = arguments.next().and_then(|count| count.parse().ok()).ok_or(USAGE)?,
            option if option.starts_with('-') => return Err(USAGE.into()),
            address => builder = builder.enabled(true).prometheus(address),
        }
    }
    let metrics = builder.start()?;
    match metrics.local_addr() {
        Some(address) => println!("serving http://{address}/metrics"),
        None if metrics.is_enabled() => println!("metrics are on"),
        None => println!("metrics are off; give an address or set FEATWATCH_METRICS_ENABLED=true"),
    }

    let context = Context::join("search/ranking.v1").group_by("user.profile").team("search").production(true);
    for request in 1..=responses {
        metrics.record_json(&context, &fetch(request));
        if request.is_multiple_of(BURST) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(metrics.shutdown()?)
}

fn main() -> ExitCode {
    serve().map_or_else(
        |error| {
            eprintln!("fetcher: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
