//! The statistics of a table, their encodings, and typed reading and writing over any [`KVStore`].
//!
//! [`Reader`] gives [`TableStats`]: one [`Period`] per hour, day, month or year. It needs only what Chronon writes,
//! the null counts and the schema mapping, and adds featwatch's own metrics where they exist. [`Writer`] stores them.
//! Column profiles are kept beside them: see [`Reader::profiles`] and [`ProfileWriter`].
//!
//! [`KVStore`]: kvstore_api::KVStore

mod cells;
mod grain;
mod json;
mod keys;
mod model;
mod profiles;
mod range;
mod reader;
mod record;
mod scalar;
mod schema;
mod tile_stats;
mod writer;

pub use cells::{decode_versioned, encode_versioned};
pub use grain::Grain;
pub use model::{Period, TableStats, add};
pub use profiles::{ColumnProfiles, EncodedProfile, PeriodProfiles, ProfileIndex, ProfileWriter};
pub use range::{Bound, Extent, ValueRange};
pub use reader::{Query, Reader};
pub use record::{TableDescription, TableRecord};
pub use scalar::{Notation, Scalar, Unit};
pub use schema::{Change, Column, SchemaChange, SchemaVersion, decode_schema, encode_schema};
pub use stats_sketches as sketches;
pub use tile_stats::{NullCounts, TileStats};
pub use writer::{Update, WriteReport, Writer};
