//! The handle that a feature server records through.

use std::net::SocketAddr;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::export::Exporter;
use crate::registry::{Counts, Registry};
use crate::{Builder, Context, Error, FeatureList};

/// Counts served features. Clones share their counts; the default value is disabled.
///
/// When disabled, each recording method costs one branch and does not read its arguments.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Option<Arc<Enabled>>);

#[derive(Debug)]
struct Enabled {
    registry: Arc<Registry>,
    exporter: Box<dyn Exporter>,
}

impl Drop for Enabled {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure; `Metrics::shutdown` is for those who want to know.
        let _ = self.exporter.shutdown();
    }
}

impl Metrics {
    /// Starts a set-up. Whatever is not set in code comes from the environment.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn enabled(registry: Arc<Registry>, exporter: Box<dyn Exporter>) -> Self {
        Self(Some(Arc::new(Enabled { registry, exporter })))
    }

    /// Whether anything is counted.
    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    /// Counts one response, given as pairs of a name and whether its value is null. Names that end in `_exception`
    /// are left out. The iterator must not itself record.
    #[inline]
    pub fn record<N: AsRef<str>>(&self, context: &Context<'_>, features: impl IntoIterator<Item = (N, bool)>) {
        self.count(context, || features.into_iter().map(|(name, null)| (name, Counts::one(null))));
    }

    /// Counts one response in which each key is a feature. Only JSON `null` is null.
    #[inline]
    pub fn record_json(&self, context: &Context<'_>, response: &Map<String, Value>) {
        self.record(context, response.iter().map(|(name, value)| (name, value.is_null())));
    }

    /// Counts one response per row, with each column as a feature.
    #[cfg(feature = "arrow")]
    pub fn record_batch(&self, context: &Context<'_>, batch: &arrow_array::RecordBatch) {
        self.count(context, || {
            batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
                (field.name(), Counts { served: column.len() as u64, nulls: column.logical_null_count() as u64 })
            })
        });
    }

    #[inline]
    fn count<N: AsRef<str>, I: Iterator<Item = (N, Counts)>>(
        &self,
        context: &Context<'_>,
        features: impl FnOnce() -> I,
    ) {
        let Some(enabled) = &self.0 else { return };
        let registry = &enabled.registry;
        let added = registry.tallies.get_or_default().0.lock().record(registry, context, features());
        // Only once the tally is unlocked: a running collection holds the SDK's lock and waits for the tally.
        if added {
            enabled.exporter.series_added();
        }
    }

    /// Fixes the names of a context's responses, so that recording needs only their null flags. The series are
    /// exported, as zeros, from now on.
    pub fn register(&self, context: &Context<'_>, names: impl IntoIterator<Item: AsRef<str>>) -> FeatureList {
        let Some(enabled) = &self.0 else { return FeatureList::DISABLED };
        let list = FeatureList::new(&enabled.registry, context, names.into_iter());
        enabled.exporter.series_added();
        list
    }

    /// The current counts in Prometheus' text format, for a server that has a `/metrics` route of its own.
    pub fn prometheus_text(&self) -> String {
        self.0.as_ref().map(|enabled| crate::export::text::render(&enabled.registry)).unwrap_or_default()
    }

    /// Where the Prometheus endpoint listens, if there is one.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.0.as_ref()?.exporter.local_addr()
    }

    /// Sends the final counts over OTLP, waiting at most 10 seconds, or closes the Prometheus endpoint. Dropping the
    /// last clone does the same. An application's own provider is flushed by its own `shutdown`.
    ///
    /// # Errors
    /// [`Error::Export`] if the final counts did not reach the collector.
    pub fn shutdown(&self) -> Result<(), Error> {
        self.0.as_ref().map_or(Ok(()), |enabled| enabled.exporter.shutdown())
    }
}
