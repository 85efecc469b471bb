//! What a database must supply. [`Store`](crate::Store) turns any [`Backend`] into a `KVStore`.
//!
//! A backend's table holds three separate things:
//!
//! - *Rows of timed cells.* A row is one month of one key.
//! - *Plain values*, which have no timestamp of the caller's and never expire. Each has a version, and changes only by
//!   a conditional [`Swap`].
//! - A sorted *index* for each dataset, through which the store lists keys without scanning the table.
//!
//! [`MemoryBackend`] is the shortest example.

mod contract;
#[cfg(feature = "google")]
mod google;
mod memory;
mod rows;
pub(crate) mod steps;
#[cfg(feature = "tls")]
mod tls;
mod url;

pub use self::contract::{Backend, Batch, Limits};
#[cfg(feature = "google")]
pub use self::google::GoogleLogin;
pub use self::memory::MemoryBackend;
pub use self::rows::{IndexEntry, IndexScan, Plain, Row, RowRead, Span, Swap, Terms, Write};
pub use self::steps::step;
pub use self::url::{StoreUrl, TlsFiles, UrlOptions};
