//! What sampling the values of a response costs the thread that serves it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use featwatch::serving::{Metrics, Value};
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::{ManualReader, SdkMeterProvider};

use super::responses::{CONTEXT, FEATURES, Response, attributes, names, responses};
use crate::measure::print_header;

/// Responses come at a rate that the worker can follow, since a dropped sample would cost less.
pub(super) fn measure() -> Result<()> {
    const RESPONSES: usize = 20_000;
    const INTERVAL: Duration = Duration::from_micros(50);
    let responses = responses(false);
    let paced = |record: &dyn Fn(&Response)| {
        let start = Instant::now();
        let timed = |(number, response)| {
            while start.elapsed() < INTERVAL * number {}
            let before = Instant::now();
            record(black_box(response));
            before.elapsed().as_nanos() as f64
        };
        let mut nanos: Vec<_> = (0..).zip(responses.iter().cycle()).take(RESPONSES).map(timed).collect();
        nanos.sort_by(f64::total_cmp);
        format!("{:.0} | {:.0}", nanos.iter().sum::<f64>() / RESPONSES as f64, nanos[RESPONSES * 999 / 1000])
    };
    let title = format!("Nanoseconds for a response of {FEATURES} values, at 20,000 responses a second");
    print_header(&title, &["Call", "Mean", "p99.9", "Dropped"]);
    for rate in [0.0, 0.01, 0.1, 1.0] {
        for is_list in [false, true] {
            let metrics = Metrics::builder().enabled(true).no_exporter().sample_rate(rate).start()?;
            let list = metrics.register(&CONTEXT, names());
            let times = paced(&|Response { names, values, .. }| match is_list {
                true => list.record_values(values).expect("one value each"),
                false => metrics.record_values(&CONTEXT, names.iter().zip(values.iter().copied())),
            });
            let text = metrics.prometheus_text();
            let dropped = text.lines().find_map(|line| line.strip_prefix("featwatch_serving_dropped_sample_count "));
            let name = format!("{}, sampling {rate}", if is_list { "registered list" } else { "record_values" });
            println!("| {name} | {times} | {} |", dropped.unwrap_or("-"));
        }
    }
    let provider = SdkMeterProvider::builder().with_reader(ManualReader::builder().build()).build();
    let histogram = provider.meter("peer").f64_histogram("value").build();
    let bound: Vec<_> = names().iter().map(|name| histogram.bind(&attributes(name, "ranking_v1"))).collect();
    let times = paced(&|response| {
        for (histogram, value) in bound.iter().zip(&response.values) {
            match *value {
                Value::Float(number) => histogram.record(number),
                Value::Integer(number) => histogram.record(number as f64),
                _ => {}
            }
        }
    });
    println!("| SDK bound histograms, every number | {times} | |");

    let metrics = Metrics::builder().enabled(true).no_exporter().sample_rate(1.0).start()?;
    let list = metrics.register(&CONTEXT, names());
    let mut random = fastrand::Rng::with_seed(3);
    let values: Vec<_> = (0..4000 * FEATURES).map(|_| Value::Float(random.f64())).collect();
    let start = Instant::now();
    values.chunks(FEATURES).try_for_each(|response| list.record_values(response))?;
    metrics.shutdown()?;
    println!(
        "\nThe worker takes {:.0} ns per distinct number.",
        start.elapsed().as_nanos() as f64 / values.len() as f64
    );
    Ok(())
}
