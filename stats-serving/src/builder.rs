//! Set-up from code and from the environment.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::metrics::MeterProvider;

use crate::environment::{flag, millis, parsed, variable};
use crate::export::{self, Exporter};
use crate::registry::Registry;
use crate::sampling::{SampleWorker, Sampler};
use crate::{DEFAULT_MAX_SERIES, Error, Metrics};

const DEFAULT_SAMPLE_WINDOW: Duration = Duration::from_secs(60);

/// Sets up [`Metrics`]. Unless a destination is chosen here, `OTEL_METRICS_EXPORTER` chooses it.
#[derive(Debug, Default)]
#[must_use]
pub struct Builder {
    enabled: Option<bool>,
    max_series: Option<usize>,
    sample_rate: Option<f64>,
    sample_window: Option<Duration>,
    destination: Option<Destination>,
}

enum Destination {
    Provider(Box<dyn MeterProvider + Send + Sync>),
    Otlp,
    Prometheus(String),
    Nowhere,
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Provider(_) => "provider",
            Self::Otlp => "otlp",
            Self::Prometheus(address) => address,
            Self::Nowhere => "none",
        })
    }
}

impl Metrics {
    /// Starts a set-up. Whatever is not set in code comes from the environment.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Turns counting on or off, whatever `FEATWATCH_METRICS_ENABLED` and `OTEL_SDK_DISABLED` say.
    pub fn enabled(self, enabled: bool) -> Self {
        Self { enabled: Some(enabled), ..self }
    }

    /// How many (context, feature) pairs to keep apart, in place of `FEATWATCH_METRICS_MAX_SERIES`. Values of further
    /// pairs are counted in `featwatch.serving.dropped_count`.
    pub fn max_series(self, max_series: usize) -> Self {
        Self { max_series: Some(max_series), ..self }
    }

    /// The share of responses, from 0 to 1, whose values give each feature's minimum, maximum, percentiles and distinct
    /// count, in place of `FEATWATCH_METRICS_SAMPLE_RATE`. The default is none.
    pub fn sample_rate(self, rate: f64) -> Self {
        Self { sample_rate: Some(rate), ..self }
    }

    /// The stretch of time that those figures describe, in place of `FEATWATCH_METRICS_SAMPLE_WINDOW`. The default is
    /// a minute.
    pub fn sample_window(self, window: Duration) -> Self {
        Self { sample_window: Some(window), ..self }
    }

    /// Reports through the application's own provider, which needs no view or other set-up.
    pub fn provider(self, provider: impl MeterProvider + Send + Sync + 'static) -> Self {
        self.to(Destination::Provider(Box::new(provider)))
    }

    /// Pushes over OTLP, as the standard `OTEL_*` variables say.
    pub fn otlp(self) -> Self {
        self.to(Destination::Otlp)
    }

    /// Serves `/metrics` at `HOST:PORT`.
    pub fn prometheus(self, address: impl ToString) -> Self {
        self.to(Destination::Prometheus(address.to_string()))
    }

    /// Only counts, for an application that serves [`Metrics::prometheus_text`] itself.
    pub fn no_exporter(self) -> Self {
        self.to(Destination::Nowhere)
    }

    fn to(self, destination: Destination) -> Self {
        Self { destination: Some(destination), ..self }
    }

    /// Starts the exporter, if metrics are enabled. It may be called inside or outside an async runtime.
    ///
    /// # Errors
    /// If a setting is malformed or the exporter cannot start. A collector that is down is no error.
    pub fn start(self) -> Result<Metrics, Error> {
        let enabled = match self.enabled {
            Some(enabled) => enabled,
            None => flag("FEATWATCH_METRICS_ENABLED")? && !flag("OTEL_SDK_DISABLED")?,
        };
        if !enabled {
            return Ok(Metrics::default());
        }
        let max_series = match self.max_series {
            Some(max_series) => Some(max_series),
            None => parsed("FEATWATCH_METRICS_MAX_SERIES", "a number of series", |text| text.parse().ok())?,
        };
        let (sampler, worker) = self.start_sampling()?.unzip();
        let registry = Arc::new(Registry::new(max_series.unwrap_or(DEFAULT_MAX_SERIES), sampler));
        let exporter = self.destination.map_or_else(Destination::from_env, Ok)?.start(Arc::clone(&registry))?;
        Ok(Metrics::enabled(registry, worker, exporter))
    }

    fn start_sampling(&self) -> Result<Option<(Arc<Sampler>, SampleWorker)>, Error> {
        let share = |rate: f64| (0.0..=1.0).contains(&rate).then_some(rate);
        let rate = match self.sample_rate {
            Some(rate) => Some(share(rate).ok_or(Error::Setting("the sample rate must be from 0 to 1"))?),
            None => parsed("FEATWATCH_METRICS_SAMPLE_RATE", "a share from 0 to 1", |text| share(text.parse().ok()?))?,
        };
        let Some(rate) = rate.filter(|rate| *rate > 0.0) else { return Ok(None) };
        let window = match self.sample_window {
            Some(Duration::ZERO) => return Err(Error::Setting("the sample window must be above 0")),
            Some(window) => window,
            None => millis("FEATWATCH_METRICS_SAMPLE_WINDOW")?.unwrap_or(DEFAULT_SAMPLE_WINDOW),
        };
        let (sampler, queue) = Sampler::new(rate);
        let sampler = Arc::new(sampler);
        Ok(Some((Arc::clone(&sampler), SampleWorker::start(sampler, queue, window)?)))
    }
}

impl Destination {
    fn from_env() -> Result<Self, Error> {
        let chosen = parsed("OTEL_METRICS_EXPORTER", "otlp, prometheus or none", |text| match text {
            "otlp" => Some(Self::Otlp),
            "none" => Some(Self::Nowhere),
            "prometheus" => {
                let host = variable("OTEL_EXPORTER_PROMETHEUS_HOST").unwrap_or_else(|| "localhost".into());
                let port = variable("OTEL_EXPORTER_PROMETHEUS_PORT").unwrap_or_else(|| "9464".into());
                let bare_ipv6 = host.parse::<std::net::Ipv6Addr>().is_ok();
                Some(Self::Prometheus(if bare_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") }))
            }
            _ => None,
        })?;
        Ok(chosen.unwrap_or(Self::Otlp))
    }

    fn start(self, registry: Arc<Registry>) -> Result<Box<dyn Exporter>, Error> {
        Ok(match self {
            Self::Provider(provider) => Box::new(export::provider::OwnProvider::new(provider, registry)),
            Self::Nowhere => Box::new(export::Nowhere),
            #[cfg(feature = "otlp")]
            Self::Otlp => Box::new(export::otlp::Otlp::start(registry)?),
            #[cfg(not(feature = "otlp"))]
            Self::Otlp => return Err(Error::NotCompiled("otlp")),
            #[cfg(feature = "prometheus")]
            Self::Prometheus(address) => Box::new(export::endpoint::PrometheusEndpoint::start(address, registry)?),
            #[cfg(not(feature = "prometheus"))]
            Self::Prometheus(_) => return Err(Error::NotCompiled("prometheus")),
        })
    }
}
