//! Incidents: when they open and resolve, and how people hear of it.

mod delivery;
mod incident;
mod payload;
mod silence;

pub(crate) use delivery::Notifier;
pub(crate) use incident::{AlertState, Observation, unsettled_subjects};
pub use incident::{Event, Finding, Incident, incidents, incidents_of};
pub use silence::{Silence, Silences};
