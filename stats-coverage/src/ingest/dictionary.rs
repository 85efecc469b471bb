//! The names that one ingest has met. It gives each feature a bit, and enforces the limits on names.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::shares::FeatureHasher;
use crate::limits::{MAX_EXPERIMENTS, MAX_FEATURES};
use crate::names;

#[derive(Debug)]
pub(super) struct Dictionary(Mutex<KnownFeatures>);

#[derive(Debug)]
struct KnownFeatures {
    features: Vec<String>,
    bits: HashMap<String, usize>,
    /// It may lack the newest features.
    hasher: Arc<FeatureHasher>,
}

/// A record may always bring this many new members of objects, if the stream has room for them.
const FEW_MEMBERS: usize = 100;

/// The experiments that one source has in each hour.
#[derive(Debug, Default)]
pub(super) struct Experiments(Mutex<HashMap<i64, HashSet<String>>>);

pub(super) fn too_many_features() -> String {
    format!("the stream would have more than {MAX_FEATURES} features")
}

impl Dictionary {
    /// Starts from the features that the stream already has, so that they count towards the limit.
    pub(super) fn new<'a>(features: impl IntoIterator<Item = &'a String>) -> Self {
        let features: Vec<String> = features.into_iter().cloned().collect();
        let bits = features.iter().cloned().zip(0..).collect();
        Self(Mutex::new(KnownFeatures { features, bits, hasher: Arc::default() }))
    }

    /// Fails if the new `members` of one record's objects would take more than half of the room that is left.
    pub(super) fn refuse_map_of_ids(&self, members: impl Iterator<Item = impl AsRef<str>>) -> Result<(), String> {
        let known = self.0.lock();
        let new: Vec<_> = members.filter(|name| !known.bits.contains_key(name.as_ref())).collect();
        let room = MAX_FEATURES.saturating_sub(known.features.len());
        if new.len() <= FEW_MEMBERS.max(room / 2) || new.len() > room {
            return Ok(());
        }
        Err(format!(
            "the record's objects have {} new keys, such as {:?}, and would take most of the stream's room for features; \
             if they are ids, write them as an array",
            new.len(),
            names::excerpt(new[new.len() / 2].as_ref())
        ))
    }

    pub(super) fn len(&self) -> usize {
        self.0.lock().features.len()
    }

    /// One that knows all the features so far.
    pub(super) fn hasher(&self) -> Arc<FeatureHasher> {
        let mut known = self.0.lock();
        if known.hasher.features() < known.features.len() {
            known.hasher = FeatureHasher::new(&known.features).into();
        }
        known.hasher.clone()
    }

    /// The bit of each name. If one is refused, none is added.
    pub(super) fn bits_of(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>, String> {
        let names = names.iter().map(|name| names::checked("feature", name.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let KnownFeatures { features, bits, .. } = &mut *self.0.lock();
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
