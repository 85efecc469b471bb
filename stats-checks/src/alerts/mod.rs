//! Incidents in the store, and how people hear of them.

mod delivery;
mod directory;
mod payload;
mod receiver;
mod stored;
mod text;

pub(crate) use delivery::Notifier;
pub(crate) use stored::unsettled_subjects;
pub use stored::{incidents, incidents_of, note_collected};
