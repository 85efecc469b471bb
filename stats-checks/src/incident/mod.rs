//! When incidents open, grow and end, and who must hear of it. Nothing here reads a store or a clock.
//!
//! A run's results are weighed against the open findings in a `review`. The `state` takes that in, and the `outbox`
//! turns its news into messages. People have their say through a `decision` or a `silence`.

mod decision;
mod finding;
mod model;
mod outbox;
mod review;
mod silence;
mod state;

pub(crate) use decision::{Decision, Decisions};
pub(crate) use finding::Evidence;
pub use finding::{Ending, Finding};
pub use model::{Event, Incident, Silenced};
pub(crate) use outbox::{Audience, ChannelId, Lease, Notice, Outbox, Told};
pub(crate) use review::{Observation, Review};
pub use silence::{Silence, Silences};
pub(crate) use state::{SourceFailure, SubjectState};
