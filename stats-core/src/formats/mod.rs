//! The stored form of each record about a table.
//!
//! Users' stores hold these types, so a released one never changes. The public types are free to: a change to one of
//! them stops this module from compiling until it has a new version of the record. [`crate::envelope`] shows how.

mod common;
pub(crate) mod period;
pub(crate) mod profiles;
pub(crate) mod progress;
pub(crate) mod ranges;
pub(crate) mod table;

pub use common::{ColumnV1, GrainV1};
pub use ranges::ranges_digest;
