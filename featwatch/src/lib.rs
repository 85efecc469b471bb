//! What a program embeds: a store by URL, the statistics crates, and a hook for batch jobs.

mod api;
pub mod chronon;
#[cfg(feature = "tables")]
pub mod hook;
mod open;

pub use api::{Api, StoreApi};
pub use kvstore_api::{self as kvstore, KVStore, KVStoreExt, Store};
pub use open::{DEFAULT_STATS_DATASET, connect, open, open_dataset};
#[cfg(feature = "checks")]
pub use stats_checks as checks;
pub use stats_core::{self as stats, Error, ErrorKind, Hint, Result, time, wording};
#[cfg(feature = "coverage")]
pub use stats_coverage as coverage;
#[cfg(feature = "serving")]
pub use stats_serving as serving;
pub use stats_sketches as sketches;
#[cfg(feature = "tables")]
pub use stats_tables as tables;
