//! The bounded table of series. A series is one feature in one context.
//!
//! OpenTelemetry's SDK limits how many series one instrument keeps apart. So the series of an environment are divided
//! into *pages* of that size, and each page gets instruments of its own.

use std::sync::Arc;

use foldhash::HashMap;

use crate::context::{Tags, metric_prefix};

/// How many (context, feature) pairs are kept apart, unless [`Builder::max_series`](crate::Builder::max_series) says
/// otherwise.
pub const DEFAULT_MAX_SERIES: usize = 100_000;
/// How many environments may have metrics. Each one adds two metric names.
pub const MAX_ENVIRONMENTS: usize = 64;
/// The longest feature name or tag value.
pub const MAX_NAME_BYTES: usize = 512;

/// The SDK's default cardinality limit per instrument.
const PAGE_SERIES: usize = 2_000;

/// A series' place in the table of totals.
pub(crate) type SeriesId = usize;

#[derive(Clone, Debug)]
pub(crate) struct FeatureSeries {
    pub(crate) id: SeriesId,
    pub(crate) tags: Arc<Tags>,
    pub(crate) feature: Arc<str>,
}

/// Series of one environment, at most as many as one instrument keeps apart.
#[derive(Clone, Debug)]
pub(crate) struct SeriesPage {
    pub(crate) prefix: String,
    pub(crate) series: Vec<FeatureSeries>,
}

#[derive(Debug)]
pub(crate) struct SeriesTable {
    limit: usize,
    len: usize,
    ids: HashMap<Arc<Tags>, HashMap<Arc<str>, SeriesId>>,
    /// The page that each metric prefix is filling.
    open_pages: HashMap<String, usize>,
    pub(crate) pages: Vec<SeriesPage>,
}

impl SeriesTable {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, len: 0, ids: HashMap::default(), open_pages: HashMap::default(), pages: Vec::new() }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.len >= self.limit
    }

    pub(crate) fn find(&self, tags: &Tags, feature: &str) -> Option<SeriesId> {
        self.ids.get(tags)?.get(feature).copied()
    }

    /// The series of this pair, added if it is new; `None` past a limit.
    pub(crate) fn admit(&mut self, tags: &Arc<Tags>, feature: &str) -> Option<SeriesId> {
        if let found @ Some(_) = self.find(tags, feature) {
            return found;
        }
        let context = tags.as_context();
        if self.is_full() || feature.len().max(context.longest_part()) > MAX_NAME_BYTES {
            return None;
        }
        let page = self.page_with_room(metric_prefix(context.environment))?;
        let series = FeatureSeries { id: self.len, tags: Arc::clone(tags), feature: feature.into() };
        self.ids.entry(Arc::clone(tags)).or_default().insert(Arc::clone(&series.feature), series.id);
        self.pages[page].series.push(series);
        self.len += 1;
        Some(self.len - 1)
    }

    fn page_with_room(&mut self, prefix: String) -> Option<usize> {
        match self.open_pages.get(&prefix) {
            Some(&page) if self.pages[page].series.len() < PAGE_SERIES => return Some(page),
            None if self.open_pages.len() == MAX_ENVIRONMENTS => return None,
            _ => {}
        }
        self.open_pages.insert(prefix.clone(), self.pages.len());
        self.pages.push(SeriesPage { prefix, series: Vec::new() });
        Some(self.pages.len() - 1)
    }
}
