//! When incidents open and resolve, and which are silenced. Nothing here reads a store or a clock.

mod model;
mod observation;
mod silence;
mod state;

pub use model::{Event, Finding, Incident};
pub(crate) use observation::Observation;
pub use silence::{Silence, Silences};
pub(crate) use state::{AlertState, Lease, Notice};
