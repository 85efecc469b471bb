//! How long it takes to export 50,000 series.

use std::env;
use std::process::Command;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use featwatch::serving::{Builder, Context, Metrics};
use opentelemetry::metrics::MeterProvider;
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use test_servers::tools;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::responses::{FEATURES, attributes, names, responses};
use crate::measure::{millis, print_header, time_blocking};

/// Starts an OTLP receiver, and runs [`measure`] in a child process. The exporters read their address from the
/// environment, which a process cannot safely change for itself.
pub(super) fn measure_in_child() -> Result<()> {
    // The receiver decodes nothing, so that a timing shows the sender's work.
    let discard = post(async |_: Bytes| ()).layer(DefaultBodyLimit::disable());
    let runtime = Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let url = format!("http://{}", listener.local_addr()?);
    runtime.spawn(async { axum::serve(listener, axum::Router::new().route("/v1/metrics", discard)).await });

    let mut child = Command::new(env::current_exe()?);
    tools::run(child.args(["serving", "export"]).env_clear().env("OTEL_EXPORTER_OTLP_ENDPOINT", url))
}

fn joins() -> impl Iterator<Item = String> {
    (0..50_000 / FEATURES).map(|n| format!("join_{n}"))
}

/// Metrics that have counted one response of each join.
fn filled(builder: Builder) -> Result<Metrics> {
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

fn report<T, E>(name: &str, export: impl FnOnce() -> Result<T, E>) -> Result<(), E> {
    println!("| {name} | {:.0} |", millis(time_blocking(export)?));
    Ok(())
}

pub(super) fn measure() -> Result<()> {
    print_header("Exporting 50,000 series of two counters each", &["Exporter", "ms"]);
    let metrics = filled(Metrics::builder().prometheus("127.0.0.1:0"))?;
    let url = format!("http://{}/metrics", metrics.local_addr().ok_or_else(|| anyhow::anyhow!("no endpoint"))?);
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
