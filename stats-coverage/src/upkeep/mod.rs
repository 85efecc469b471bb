//! Keeping a stream small and fast. Ingests do this by themselves.

mod compact;
mod delete;
mod maintain;
mod sweep;

pub use self::compact::Compaction;
pub use self::delete::Deletion;
