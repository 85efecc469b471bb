//! Keeping a stream small and fast. Ingests do this by themselves.

mod compact;
mod delete;
mod expiry;
mod maintain;
mod names;
mod remove;
mod sweep;

pub use self::compact::Compaction;
pub use self::delete::Deletion;
pub(crate) use self::names::CROWDED_FROM;
pub(crate) use self::remove::{Removal, Removed};
