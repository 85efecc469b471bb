//! Collecting tables. The command, the schedule, the hook and the jar all come through [`crate::Service::collect_table`].

mod locate;
mod propose;
mod tables;
mod turns;

pub(crate) use locate::Located;
pub use locate::TableRef;
pub use propose::{Proposal, propose};
pub use tables::{Collected, NotCollected, inspect};
pub(crate) use turns::Turns;
