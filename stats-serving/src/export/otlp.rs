//! Pushing over OTLP from a thread of its own.
//!
//! Each group of a page's instruments has its own provider, and so travels in its own request. One request with 50,000
//! series would be several times the 4 MiB that gRPC receivers accept.
//!
//! Totals stay in the registry, so nothing piles up while the collector is dead.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{MetricExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{InstrumentKind, ManualReader, Pipeline, SdkMeterProvider, Temporality};
use parking_lot::Mutex;
use uuid::Uuid;

use super::Exporter;
use super::instruments::{self, InstrumentGroup};
use crate::Error;
use crate::environment::{millis, parsed};
use crate::registry::Registry;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

type Outcomes = Receiver<Result<(), Error>>;

/// Dropping the sender asks for the last export, whose outcome then arrives.
#[derive(Debug)]
pub(crate) struct Otlp(Mutex<Option<(Sender<()>, Outcomes)>>);

impl Otlp {
    pub(crate) fn start(registry: Arc<Registry>) -> Result<Self, Error> {
        let interval = millis("OTEL_METRIC_EXPORT_INTERVAL")?.unwrap_or(DEFAULT_INTERVAL);
        let (stop, stopped) = mpsc::channel();
        let (report, outcomes) = mpsc::channel();
        std::thread::Builder::new()
            .name("featwatch-metrics".into())
            .spawn(move || {
                let outcome = run(registry, interval, &stopped, || drop(report.send(Ok(()))));
                let _ = report.send(outcome);
            })
            .map_err(Error::export)?;
        outcomes.recv().map_err(Error::export)??;
        Ok(Self(Mutex::new(Some((stop, outcomes)))))
    }
}

impl Exporter for Otlp {
    fn shutdown(&self) -> Result<(), Error> {
        let Some((stop, outcomes)) = self.0.lock().take() else { return Ok(()) };
        drop(stop);
        outcomes.recv_timeout(SHUTDOWN_TIMEOUT).map_err(|_| Error::export("the collector did not answer in time"))?
    }
}

fn run(registry: Arc<Registry>, interval: Duration, stopped: &Receiver<()>, ready: impl FnOnce()) -> Result<(), Error> {
    // The gRPC client needs a runtime to work for it, while the blocking HTTP client must not run inside one.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(Error::export)?;
    let _entered = runtime.enter();
    let mut pusher = Pusher::new(exporter()?, registry);
    ready();
    while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        if let Err(error) = pusher.push() {
            tracing::warn!("cannot export feature metrics: {error}");
        }
    }
    pusher.push().map_err(Error::export)
}

/// The exporter falls back to its default when it cannot read a setting. A mistake is refused here instead.
fn exporter() -> Result<MetricExporter, Error> {
    // Without the exporter's feature for JSON, `http/json` is sent as protobuf, which goes to the same address.
    let protocol = setting("PROTOCOL", "http/protobuf or grpc", one_of(&["http/protobuf", "http/json", "grpc"]))?;
    setting("TIMEOUT", "milliseconds", |text| text.parse::<u64>().ok())?;
    setting("TEMPORALITY_PREFERENCE", "cumulative, delta or lowmemory", one_of(&["cumulative", "delta", "lowmemory"]))?;
    let is_insecure = setting("INSECURE", "true or false", |text| text.parse().ok())?;
    let is_tls = setting("ENDPOINT", "a URL", |endpoint| {
        Some(if endpoint.contains("://") { endpoint.starts_with("https:") } else { is_insecure != Some(true) })
    })?;
    // Left to itself, the gRPC exporter speaks TLS but trusts no certificate.
    if protocol == Some("grpc") && is_tls == Some(true) {
        MetricExporter::builder().with_tonic().with_tls_config(ClientTlsConfig::new().with_native_roots()).build()
    } else {
        MetricExporter::builder().build()
    }
    .map_err(Error::export)
}

/// The setting for metrics, or else the one for all signals.
fn setting<T>(name: &str, expected: &'static str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Error> {
    match parsed(&format!("OTEL_EXPORTER_OTLP_METRICS_{name}"), expected, &parse)? {
        None => parsed(&format!("OTEL_EXPORTER_OTLP_{name}"), expected, parse),
        own => Ok(own),
    }
}

fn one_of(words: &[&'static str]) -> impl Fn(&str) -> Option<&'static str> {
    |text| words.iter().copied().find(|word| *word == text)
}

struct Pusher {
    exporter: MetricExporter,
    registry: Arc<Registry>,
    requests: Vec<ExportRequest>,
    pages: usize,
}

impl Pusher {
    fn new(exporter: MetricExporter, registry: Arc<Registry>) -> Self {
        let losses = ExportRequest::new(exporter.temporality(), |meter| instruments::register_losses(meter, &registry));
        Self { exporter, registry, requests: vec![losses], pages: 0 }
    }

    fn push(&mut self) -> OTelSdkResult {
        let Self { exporter, registry, requests, pages } = self;
        while *pages < registry.totals.page_count() {
            let request = |part: InstrumentGroup| {
                ExportRequest::new(exporter.temporality(), |meter| part.register(meter, registry, *pages, false))
            };
            requests.extend(InstrumentGroup::all(registry).map(request));
            *pages += 1;
        }
        let mut outcome = Ok(());
        for request in requests {
            // After a failure, an empty request asks whether the collector is there. A dead one then does not cost a
            // timeout for each page, and no more deltas are taken that it cannot receive.
            if outcome.is_err() || request.unsent.is_some() {
                export(exporter, &ResourceMetrics::default())?;
            }
            outcome = outcome.and(request.send(exporter));
        }
        outcome
    }
}

fn export(exporter: &MetricExporter, metrics: &ResourceMetrics) -> OTelSdkResult {
    futures::executor::block_on(exporter.export(metrics))
}

/// The instruments that travel in one request.
struct ExportRequest {
    reader: SharedReader,
    /// Deltas that did not arrive. They get one more try, so that a refusal cannot block the page for good.
    unsent: Option<ResourceMetrics>,
    _provider: SdkMeterProvider,
}

impl ExportRequest {
    fn new(temporality: Temporality, register: impl FnOnce(&Meter)) -> Self {
        let reader = SharedReader(Arc::new(ManualReader::builder().with_temporality(temporality).build()));
        let provider = SdkMeterProvider::builder().with_resource(resource()).with_reader(reader.clone()).build();
        register(&provider.meter(instruments::SCOPE));
        Self { reader, unsent: None, _provider: provider }
    }

    fn send(&mut self, exporter: &MetricExporter) -> OTelSdkResult {
        self.unsent.take().iter().try_for_each(|unsent| export(exporter, unsent))?;
        let mut metrics = ResourceMetrics::default();
        self.reader.collect(&mut metrics)?;
        if metrics.scope_metrics().next().is_none() {
            return Ok(());
        }
        let outcome = export(exporter, &metrics);
        self.unsent = (outcome.is_err() && exporter.temporality() == Temporality::Delta).then_some(metrics);
        outcome
    }
}

/// Replicas must not push the same series. So each process has an id, unless its environment gives it one.
fn resource() -> Resource {
    const INSTANCE: Key = Key::from_static_str("service.instance.id");
    static OWN_ID: LazyLock<String> = LazyLock::new(|| Uuid::new_v4().to_string());
    let configured = Resource::builder().build();
    match configured.get(&INSTANCE) {
        Some(_) => configured,
        None => Resource::builder().with_attribute(KeyValue::new(INSTANCE, OWN_ID.as_str())).build(),
    }
}

/// A provider takes its reader by value; this lets us keep a handle.
#[derive(Clone, Debug)]
struct SharedReader(Arc<ManualReader>);

impl MetricReader for SharedReader {
    fn register_pipeline(&self, pipeline: Weak<Pipeline>) {
        self.0.register_pipeline(pipeline);
    }

    fn collect(&self, metrics: &mut ResourceMetrics) -> OTelSdkResult {
        self.0.collect(metrics)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn temporality(&self, kind: InstrumentKind) -> Temporality {
        self.0.temporality(kind)
    }
}
