//! The stored form of everything that checks keep, all of it in one dataset.
//!
//! Users' stores hold these types, so a released one never changes. [`stats_core::envelope`] shows how a record grows.

mod figures;
mod incidents;
mod progress;
mod record;
mod settings;

pub(crate) use record::{DATASET, Record, SILENCES_KEY, StateKind};
pub(crate) use settings::{StoredLayer, StoredSettings};
