//! Pushing over OTLP from a thread of its own.
//!
//! Each page has its own provider and so travels in its own request: 50,000 series in one would be several times the
//! 4 MiB that gRPC receivers accept. Nothing is queued, so a dead collector costs no memory.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::Duration;

use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{MetricExporter, WithTonicConfig};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{InstrumentKind, ManualReader, Pipeline, SdkMeterProvider, Temporality};
use parking_lot::Mutex;

use super::{Exporter, instruments};
use crate::Error;
use crate::builder::{parsed, variable};
use crate::registry::Registry;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

type Outcomes = Receiver<Result<(), Error>>;

/// Dropping the sender asks for the last export, whose outcome then arrives.
#[derive(Debug)]
pub(crate) struct Otlp(Mutex<Option<(Sender<()>, Outcomes)>>);

impl Otlp {
    pub(crate) fn start(registry: Arc<Registry>) -> Result<Self, Error> {
        let millis = parsed("OTEL_METRIC_EXPORT_INTERVAL", "milliseconds above 0", |text| {
            text.parse().ok().filter(|&millis| millis > 0)
        })?;
        let interval = millis.map_or(DEFAULT_INTERVAL, Duration::from_millis);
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

fn exporter() -> Result<MetricExporter, Error> {
    let setting = |name: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_METRICS_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
            .unwrap_or_default()
            .to_lowercase()
    };
    // Left to itself, the gRPC exporter speaks TLS but trusts no certificate.
    if setting("PROTOCOL") == "grpc" && setting("ENDPOINT").starts_with("https:") {
        MetricExporter::builder().with_tonic().with_tls_config(ClientTlsConfig::new().with_native_roots()).build()
    } else {
        MetricExporter::builder().build()
    }
    .map_err(Error::export)
}

struct Pusher {
    exporter: MetricExporter,
    registry: Arc<Registry>,
    dropped: Batch,
    pages: Vec<Batch>,
}

impl Pusher {
    fn new(exporter: MetricExporter, registry: Arc<Registry>) -> Self {
        let dropped = Batch::new(exporter.temporality(), |meter| instruments::register_dropped(meter, &registry));
        Self { exporter, registry, dropped, pages: Vec::new() }
    }

    fn push(&mut self) -> OTelSdkResult {
        // The small request goes first, so that a dead collector costs one timeout and not one per page.
        self.dropped.send(&self.exporter)?;
        for page in self.pages.len()..self.registry.page_count() {
            let register = |meter: &Meter| instruments::register_page(meter, &self.registry, page);
            self.pages.push(Batch::new(self.exporter.temporality(), register));
        }
        let mut outcome = Ok(());
        for page in &self.pages {
            outcome = outcome.and(page.send(&self.exporter));
        }
        outcome
    }
}

/// The instruments that travel in one request.
struct Batch {
    reader: SharedReader,
    _provider: SdkMeterProvider,
}

impl Batch {
    fn new(temporality: Temporality, register: impl FnOnce(&Meter)) -> Self {
        let reader = SharedReader(Arc::new(ManualReader::builder().with_temporality(temporality).build()));
        let provider = SdkMeterProvider::builder().with_reader(reader.clone()).build();
        register(&provider.meter(instruments::SCOPE));
        Self { reader, _provider: provider }
    }

    fn send(&self, exporter: &MetricExporter) -> OTelSdkResult {
        let mut metrics = ResourceMetrics::default();
        self.reader.collect(&mut metrics)?;
        futures::executor::block_on(exporter.export(&metrics))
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
