//! Reporting through the application's own `MeterProvider`.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use opentelemetry::metrics::MeterProvider;
use opentelemetry::{InstrumentationScope, KeyValue};

use super::Exporter;
use super::instruments::{self, InstrumentGroup};
use crate::registry::Registry;

/// Gives each page an instrumentation scope of its own. The SDK's cardinality limit applies per scope, and only a
/// view, fixed when the provider was built, could raise it.
pub(crate) struct OwnProvider {
    provider: Box<dyn MeterProvider + Send + Sync>,
    registry: Arc<Registry>,
    published: AtomicUsize,
}

impl OwnProvider {
    pub(crate) fn new(provider: Box<dyn MeterProvider + Send + Sync>, registry: Arc<Registry>) -> Self {
        instruments::register_losses(&provider.meter(instruments::SCOPE), &registry);
        Self { provider, registry, published: AtomicUsize::new(0) }
    }
}

impl Exporter for OwnProvider {
    fn series_added(&self) {
        let pages = self.registry.totals.page_count();
        for page in self.published.fetch_max(pages, Relaxed)..pages {
            let scope = InstrumentationScope::builder(instruments::SCOPE)
                .with_attributes([KeyValue::new("page", page.to_string())])
                .build();
            let meter = self.provider.meter_with_scope(scope);
            InstrumentGroup::all(&self.registry).for_each(|part| part.register(&meter, &self.registry, page, true));
        }
    }
}

impl fmt::Debug for OwnProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnProvider").field("published", &self.published).finish_non_exhaustive()
    }
}
