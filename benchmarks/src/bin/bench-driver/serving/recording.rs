//! What counting one served feature costs.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use anyhow::Result;
use featwatch::serving::Metrics;
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::{ManualReader, SdkMeterProvider};

use super::responses::{CONTEXT, FEATURES, Response, attributes, names, responses};
use crate::measure::print_header;

/// Nanoseconds per feature on the slowest thread, in the best of five rounds.
fn nanos_per_feature(threads: usize, responses: &[Response], record: impl Fn(&Response) + Sync) -> f64 {
    let round = |_| {
        let barrier = Barrier::new(threads);
        let work = || {
            responses.iter().for_each(&record);
            barrier.wait();
            let start = Instant::now();
            let mut passes = 0;
            while start.elapsed() < Duration::from_millis(150) {
                responses.iter().for_each(|response| record(black_box(response)));
                passes += 1;
            }
            start.elapsed().as_nanos() as f64 / (passes * responses.len() * FEATURES) as f64
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).fold(0.0, f64::max)
        })
    };
    (0..5).map(round).fold(f64::INFINITY, f64::min)
}

pub(super) fn measure(threads: usize) -> Result<()> {
    let ordered = responses(false);
    let shuffled = responses(true);
    let provider = SdkMeterProvider::builder().with_reader(ManualReader::builder().build()).build();
    let meter = provider.meter("peer");
    let [served, nulls] = ["count", "null_count"].map(|name| meter.u64_counter(name).build());
    let tags: Vec<_> = names().iter().map(|name| attributes(name, "ranking_v1")).collect();
    let bound: foldhash::HashMap<_, _> =
        names().into_iter().zip(&tags).map(|(name, tags)| (name, (served.bind(tags), nulls.bind(tags)))).collect();
    let metrics = Metrics::builder().enabled(true).provider(provider.clone()).start()?;
    let list = metrics.register(&CONTEXT, names());
    let disabled = Metrics::default();

    let add = nanos_per_feature(threads, &ordered, |response| {
        for (tags, &null) in tags.iter().zip(&response.nulls) {
            served.add(1, tags);
            if null {
                nulls.add(1, tags);
            }
        }
    });
    let bound_by_name = |response: &Response| {
        for (name, null) in response.features() {
            let (served, nulls) = &bound[name];
            served.add(1);
            if null {
                nulls.add(1);
            }
        }
    };
    let bind = nanos_per_feature(threads, &ordered, bound_by_name);
    let by_name = |response: &Response| metrics.record(&CONTEXT, response.features());
    let rows = [
        ("SDK Counter::add", add),
        ("SDK bound instruments", bind),
        ("SDK bound, shuffled names", nanos_per_feature(threads, &shuffled, bound_by_name)),
        ("record", nanos_per_feature(threads, &ordered, by_name)),
        ("record, shuffled names", nanos_per_feature(threads, &shuffled, by_name)),
        (
            "registered list",
            nanos_per_feature(threads, &ordered, |response| list.record(&response.nulls).expect("one flag each")),
        ),
        (
            "disabled",
            nanos_per_feature(threads, &ordered, |response| black_box(&disabled).record(&CONTEXT, response.features())),
        ),
    ];
    let columns = ["Call", "ns a feature", "Times faster than add", "Than bound"];
    print_header(&format!("Threads: {threads}"), &columns);
    for (name, nanos) in rows {
        println!("| {name} | {nanos:.3} | {:.1} | {:.1} |", add / nanos, bind / nanos);
    }
    Ok(())
}
