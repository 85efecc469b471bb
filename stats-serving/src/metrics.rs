//! The handle that a feature server records through.

use std::net::SocketAddr;
use std::sync::Arc;

use crate::export::Exporter;
use crate::registry::Registry;
use crate::sampling::SampleWorker;
use crate::series::SeriesId;
use crate::totals::ServedCounts;
use crate::{Context, Error, FeatureList, Value};

/// Counts served features. Clones share their counts; the default value is disabled.
///
/// When disabled, each recording method costs one branch and does not read its arguments.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Option<Arc<Enabled>>);

#[derive(Debug)]
struct Enabled {
    registry: Arc<Registry>,
    worker: Option<SampleWorker>,
    exporter: Box<dyn Exporter>,
}

impl Enabled {
    #[inline]
    fn count<N: AsRef<str>, V>(
        &self,
        context: &Context<'_>,
        features: impl Iterator<Item = (N, ServedCounts, V)>,
        each: impl FnMut(SeriesId, V),
    ) {
        let added =
            self.registry.tallies.get_or_default().0.lock().record(&self.registry.totals, context, features, each);
        // This must wait until the tally is unlocked. A running collection holds the SDK's lock and waits for the
        // tally, so the two would deadlock.
        if added {
            self.exporter.series_added();
        }
    }

    fn shutdown(&self) -> Result<(), Error> {
        self.worker.iter().for_each(SampleWorker::finish);
        self.exporter.shutdown()
    }
}

impl Drop for Enabled {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure; `Metrics::shutdown` is for those who want to know.
        let _ = self.shutdown();
    }
}

impl Metrics {
    pub(crate) fn enabled(registry: Arc<Registry>, worker: Option<SampleWorker>, exporter: Box<dyn Exporter>) -> Self {
        Self(Some(Arc::new(Enabled { registry, worker, exporter })))
    }

    /// Whether anything is counted.
    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    /// Counts one response, given as pairs of a name and whether its value is null. Names that end in `_exception`
    /// are left out. The iterator must not itself record.
    #[inline]
    pub fn record<N: AsRef<str>>(&self, context: &Context<'_>, features: impl IntoIterator<Item = (N, bool)>) {
        let Some(enabled) = &self.0 else { return };
        enabled.count(
            context,
            features.into_iter().map(|(name, null)| (name, ServedCounts::one(null), ())),
            |_, ()| (),
        );
    }

    /// As [`Self::record`], given the values themselves, which are [sampled](crate::Builder::sample_rate).
    #[inline]
    pub fn record_values<'v, N: AsRef<str>, V: Into<Value<'v>>>(
        &self,
        context: &Context<'_>,
        features: impl IntoIterator<Item = (N, V)>,
    ) {
        let Some(enabled) = &self.0 else { return };
        let features = features.into_iter().map(|(name, value)| {
            let value: Value<'_> = value.into();
            (name, ServedCounts::one(value.is_null()), value)
        });
        match enabled.registry.draw().and_then(|sampler| Some((sampler, sampler.begin(1, features.size_hint().0)?))) {
            None => enabled.count(context, features, |_, _| ()),
            Some((sampler, mut sample)) => {
                enabled.count(context, features, |series, value| sample.push(series, value));
                sampler.send(sample);
            }
        }
    }

    /// As [`Self::record_values`], for a response in which each key is a feature. Only JSON `null` is null.
    #[inline]
    pub fn record_json(&self, context: &Context<'_>, response: &serde_json::Map<String, serde_json::Value>) {
        self.record_values(context, response);
    }

    /// As [`Self::record_values`] for each row, with each column as a feature.
    #[cfg(feature = "arrow")]
    pub fn record_batch(&self, context: &Context<'_>, batch: &arrow_array::RecordBatch) {
        let Some(enabled) = &self.0 else { return };
        let features = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
            (
                field.name(),
                ServedCounts { served: column.len() as u64, nulls: column.logical_null_count() as u64 },
                column,
            )
        });
        let sampling = enabled.registry.sampler.as_deref().and_then(|sampler| {
            let rows: Vec<_> = (0..batch.num_rows()).filter(|_| sampler.draw()).collect();
            let values = Some(rows.len() * batch.num_columns()).filter(|values| *values > 0)?;
            Some((sampler, sampler.begin(rows.len(), values)?, rows))
        });
        let Some((sampler, mut sample, rows)) = sampling else { return enabled.count(context, features, |_, _| ()) };
        enabled.count(context, features, |series, column| {
            rows.iter().for_each(|&row| sample.push(series, crate::arrow::value_at(column, row)));
        });
        sampler.send(sample);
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

    /// Ends the sampling window, then sends the final figures over OTLP, waiting at most 10 seconds, or closes the
    /// Prometheus endpoint. Dropping the last clone does the same. An application's own provider is flushed by its own
    /// `shutdown`.
    ///
    /// # Errors
    /// [`Error::Export`] if the final counts did not reach the collector.
    pub fn shutdown(&self) -> Result<(), Error> {
        self.0.as_ref().map_or(Ok(()), |enabled| enabled.shutdown())
    }
}
