//! The stored form of everything that checks keep, all of it in one dataset.
//!
//! Users' stores hold these types, so a released one never changes. [`stats_core::envelope`] shows how a record grows.

mod channels;
mod common;
mod figures;
mod progress;
mod record;
mod settings;
mod silences;
mod state;
mod state_v1;

pub(crate) use channels::{KnownChannel, KnownChannels};
pub(crate) use record::{CHANNELS_KEY, DATASET, Record, SILENCES_KEY, StateKind};
pub(crate) use settings::{StoredLayer, StoredSettings};
