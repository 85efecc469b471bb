//! Times recording and exporting beside the OpenTelemetry SDK. Run by `cargo xtask bench serving`.

#[path = "../tests/serving/receiver.rs"]
#[expect(dead_code, reason = "shared with the tests, which read what it received")]
mod receiver;

use std::hint::black_box;
use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::metrics::MeterProvider;
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::metrics::{Instrument, ManualReader, SdkMeterProvider, Stream};
use stats_serving::{Context, Metrics, Value};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FEATURES: usize = 200;
const CONTEXT: Context<'static> = Context::join("ranking_v1").group_by("user_profile").team("search").production(true);

struct Response {
    names: Vec<String>,
    nulls: Vec<bool>,
    values: Vec<Value<'static>>,
}

impl Response {
    fn features(&self) -> impl Iterator<Item = (&str, bool)> {
        self.names.iter().map(String::as_str).zip(self.nulls.iter().copied())
    }
}

/// Names of 13 to 47 bytes, in no pattern.
fn names() -> Vec<String> {
    let stems = ["item_ctr_", "user_purchases_sum_", "merchant_profile_refund_amount_average_30d_"];
    let mut random = fastrand::Rng::with_seed(1);
    (0..FEATURES).map(|n| format!("{}{n:04}", stems[random.usize(..stems.len())])).collect()
}

/// Responses that own their names, as if just decoded, with a tenth of the values null and a fifth text.
fn responses(shuffled: bool) -> Vec<Response> {
    let mut random = fastrand::Rng::with_seed(2);
    let response = |_| {
        let mut names = names();
        if shuffled {
            random.shuffle(&mut names);
        }
        let value = |feature: usize| match feature % 5 {
            _ if random.u8(..10) == 0 => Value::Null,
            0 => Value::from(&*format!("category_{}", random.u16(..)).leak()),
            1 => Value::Integer(random.i64(..1000)),
            _ => Value::Float(random.f64()),
        };
        let values: Vec<_> = (0..FEATURES).map(value).collect();
        Response { names, nulls: values.iter().map(|value| *value == Value::Null).collect(), values }
    };
    (0..32).map(response).collect()
}

fn attributes(feature: &str, join: &str) -> [KeyValue; 6] {
    // Static strings are the SDK's cheapest values.
    let leak = |text: &str| -> &'static str { text.to_owned().leak() };
    [
        KeyValue::new("environment", "join.fetch"),
        KeyValue::new("feature", leak(feature)),
        KeyValue::new("group_by", "user_profile"),
        KeyValue::new("join", leak(join)),
        KeyValue::new("production", "true"),
        KeyValue::new("team", "search"),
    ]
}

/// Nanoseconds per feature on the slowest thread, in the best of five rounds.
fn time(threads: usize, responses: &[Response], record: impl Fn(&Response) + Sync) -> f64 {
    let round = |_| {
        let barrier = Barrier::new(threads);
        let work = || {
            responses.iter().for_each(&record);
            barrier.wait();
            let (start, mut passes) = (Instant::now(), 0);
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

fn recording(threads: usize) -> Result<()> {
    let (ordered, shuffled) = (responses(false), responses(true));
    let provider = SdkMeterProvider::builder().with_reader(ManualReader::builder().build()).build();
    let meter = provider.meter("peer");
    let [served, nulls] = ["count", "null_count"].map(|name| meter.u64_counter(name).build());
    let tags: Vec<_> = names().iter().map(|name| attributes(name, "ranking_v1")).collect();
    let bound: foldhash::HashMap<_, _> =
        names().into_iter().zip(&tags).map(|(name, tags)| (name, (served.bind(tags), nulls.bind(tags)))).collect();
    let metrics = Metrics::builder().enabled(true).provider(provider.clone()).start()?;
    let list = metrics.register(&CONTEXT, names());
    let disabled = Metrics::default();

    let add = time(threads, &ordered, |response| {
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
    let bind = time(threads, &ordered, bound_by_name);
    let by_name = |response: &Response| metrics.record(&CONTEXT, response.features());
    let rows = [
        ("SDK Counter::add", add),
        ("SDK bound instruments", bind),
        ("SDK bound, shuffled names", time(threads, &shuffled, bound_by_name)),
        ("record", time(threads, &ordered, by_name)),
        ("record, shuffled names", time(threads, &shuffled, by_name)),
        ("registered list", time(threads, &ordered, |response| list.record(&response.nulls).expect("one flag each"))),
        ("disabled", time(threads, &ordered, |response| black_box(&disabled).record(&CONTEXT, response.features()))),
    ];
    println!("\n{threads} thread(s)               ns/feature   vs add vs bound");
    for (name, nanos) in rows {
        println!("{name:<26}{nanos:>10.3}{:>8.1}x{:>8.1}x", add / nanos, bind / nanos);
    }
    Ok(())
}

/// What sampling adds to a response on the thread that serves it. Responses come at a rate that the worker can follow,
/// since a dropped sample would cost less.
fn sampling() -> Result<()> {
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
        format!("{:>8.0}{:>8.0}", nanos.iter().sum::<f64>() / RESPONSES as f64, nanos[RESPONSES * 999 / 1000])
    };
    println!("\nns per response of {FEATURES} values, 20,000 a second     mean   p99.9  dropped");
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
            println!("{name:<48}{times}{:>9}", dropped.unwrap_or("-"));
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
    println!("{:<48}{times}", "SDK bound histograms, every number");

    let metrics = Metrics::builder().enabled(true).no_exporter().sample_rate(1.0).start()?;
    let (list, mut random) = (metrics.register(&CONTEXT, names()), fastrand::Rng::with_seed(3));
    let values: Vec<_> = (0..4000 * FEATURES).map(|_| Value::Float(random.f64())).collect();
    let start = Instant::now();
    values.chunks(FEATURES).try_for_each(|response| list.record_values(response))?;
    metrics.shutdown()?;
    println!("The worker takes {:.0} ns per distinct number.", start.elapsed().as_nanos() as f64 / values.len() as f64);
    Ok(())
}

fn joins() -> impl Iterator<Item = String> {
    (0..50_000 / FEATURES).map(|n| format!("join_{n}"))
}

fn filled(builder: stats_serving::Builder) -> Result<Metrics> {
    let metrics = builder.enabled(true).start()?;
    let response = &responses(false)[0];
    for join in joins() {
        metrics.record(
            &Context::join(&join).group_by("user_profile").team("search").production(true),
            response.features(),
        );
    }
    Ok(metrics)
}

fn report<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    println!("{name:<42}{:>6.0} ms", start.elapsed().as_secs_f64() * 1e3);
    result
}

fn exporting() -> Result<()> {
    println!("\nExporting 50,000 series (two counters each)");
    let metrics = filled(Metrics::builder().prometheus("127.0.0.1:0"))?;
    let url = format!("http://{}/metrics", metrics.local_addr().ok_or("no endpoint")?);
    let client = reqwest::blocking::Client::builder().no_proxy().build()?;
    report("Prometheus scrape", || client.get(url).send()?.bytes())?;

    let metrics = filled(Metrics::builder().otlp())?;
    report("OTLP over HTTP", || metrics.shutdown())?;

    let provider = SdkMeterProvider::builder()
        .with_periodic_exporter(MetricExporter::builder().build()?)
        .with_view(|_: &Instrument| Stream::builder().with_cardinality_limit(60_000).build().ok())
        .build();
    let counters = ["count", "null_count"].map(|name| provider.meter("peer").u64_counter(name).build());
    for join in joins() {
        for tags in names().iter().map(|name| attributes(name, &join)) {
            counters.iter().for_each(|counter| counter.add(1, &tags));
        }
    }
    Ok(report("OTLP over HTTP, the SDK's own counters", || provider.shutdown())?)
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "export") {
        return exporting();
    }
    recording(1)?;
    recording(2)?;
    sampling()?;
    // The exporters read their address from the environment, so they run in a child.
    let receiver = receiver::Receiver::discarding();
    let mut child = Command::new(std::env::current_exe()?);
    let status = child.arg("export").env_clear().env("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url()).status()?;
    if status.success() { Ok(()) } else { Err("the export benchmark failed".into()) }
}
