//! The names that one ingest has met. It gives each feature a bit, and enforces the limits on names.

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::limits::{MAX_EXPERIMENTS, MAX_FEATURES};
use crate::names;

#[derive(Debug)]
pub(super) struct Dictionary(Mutex<KnownFeatures>);

#[derive(Debug)]
struct KnownFeatures {
    features: Vec<String>,
    bits: HashMap<String, usize>,
}

/// The experiments that one source has in each hour.
#[derive(Debug, Default)]
pub(super) struct Experiments(Mutex<HashMap<i64, HashSet<String>>>);

pub(super) fn too_many_features() -> String {
    format!("the stream would have more than {MAX_FEATURES} features")
}

impl Dictionary {
    /// Starts from the features that the stream already has, so that they count towards the limit.
    pub(super) fn new(features: Vec<String>) -> Self {
        let bits = features.iter().cloned().zip(0..).collect();
        Self(Mutex::new(KnownFeatures { features, bits }))
    }

    /// The bit of each name. If one is refused, none is added.
    pub(super) fn bits_of(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>, String> {
        let names = names.iter().map(|name| names::checked("feature", name.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let KnownFeatures { features, bits } = &mut *self.0.lock();
        let new: HashSet<&String> = names.iter().filter(|name| !bits.contains_key(*name)).collect();
        if features.len() + new.len() > MAX_FEATURES {
            return Err(too_many_features());
        }
        let bit = |name| {
            *bits.entry(name).or_insert_with_key(|name: &String| {
                features.push(name.clone());
                features.len() - 1
            })
        };
        Ok(names.into_iter().map(bit).collect())
    }

    pub(super) fn features(&self) -> Vec<String> {
        self.0.lock().features.clone()
    }
}

impl Experiments {
    pub(super) fn admit(&self, hour: i64, name: &str) -> Result<(), String> {
        let mut known = self.0.lock();
        let experiments = known.entry(hour).or_default();
        if !experiments.contains(name) {
            if experiments.len() == MAX_EXPERIMENTS {
                return Err(format!("the hour would have more than {MAX_EXPERIMENTS} experiments"));
            }
            experiments.insert(name.to_owned());
        }
        Ok(())
    }
}
