//! The statistics of a table, their encodings, and typed reading and writing over any [`KVStore`].
//!
//! [`Reader`] gives [`TableStats`]: one [`Period`] per hour, day, month or year. It needs only what Chronon writes,
//! the null counts and the schema mapping, and adds featwatch's own metrics where they exist. [`Writer`] stores them.
//! Column profiles are kept beside them: see [`Reader::profiles`] and [`ProfileWriter`].
//!
//! The crate also holds what every floor above the store shares: the [`Error`], the [`envelope`] of stored records, the
//! grammar of [`time`], the matching of [`names`], and the [`wording`] of numbers.
//!
//! [`KVStore`]: kvstore_api::KVStore

mod cells;
pub mod cpu;
mod decoding;
pub mod envelope;
mod error;
pub mod formats;
mod grain;
mod hint;
mod json;
mod keys;
mod model;
pub mod names;
pub mod patterns;
mod profiles;
mod range;
mod reader;
mod record;
mod scalar;
mod schema;
mod settings;
mod text_extremes;
mod tile_stats;
pub mod time;
pub mod wording;
mod writer;
mod zones;

pub use envelope::Envelope;
pub use error::{Error, ErrorKind, Result, all_succeeded};
pub use formats::profiles::RowTraits;
pub use grain::Grain;
pub use hint::Hint;
pub use model::{Period, TableStats};
pub use patterns::Patterns;
pub use profiles::{
    ColumnProfiles, EncodedProfile, PeriodProfiles, PeriodTraits, ProfileIndex, ProfileStamps, ProfileWriter,
};
pub use range::{Bound, Extent, ValueRange, add};
pub use reader::{Query, Reader};
pub use record::{PartitionSigns, SetAside, SetAsideCause, TableDescription, TableRecord, UnfinishedPeriod};
pub use scalar::{Notation, Scalar, Unit};
pub use schema::{Change, Column, SchemaChange, SchemaVersion, are_ids_reused, decode_schema, encode_schema};
pub use settings::{GrainSetting, Source, TableSettings};
pub use stats_sketches as sketches;
pub use text_extremes::TEXT_EXTREME_BYTES;
pub use tile_stats::{NullCounts, TileStats};
pub use writer::{RecordEditor, Update, WriteReport, Writer, delete_table, redact_table, set_periods_aside};
