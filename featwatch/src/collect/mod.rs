//! Collecting tables. The command, the schedule, the hook and the jar all come through [`crate::Service::collect_table`].

mod locate;
mod tables;
mod turns;

pub use locate::TableRef;
#[cfg(feature = "coverage")]
pub(crate) use locate::catalog_url;
pub(crate) use locate::{Located, connect_catalog};
pub use tables::{Collected, NotCollected, inspect};
pub(crate) use turns::Turns;
