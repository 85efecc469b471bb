//! Incidents in the store, and how people hear of them.

mod delivery;
mod payload;
mod stored;

pub(crate) use delivery::Notifier;
pub(crate) use stored::unsettled_subjects;
pub use stored::{incidents, incidents_of};
