//! Getting records into a stream, exactly once.
//!
//! Every kind of source goes the same way. It is cut into *pieces* of whole records, which are parsed in parallel
//! (`parse`). The `intake` takes the parsed pieces in order, reports their malformed records and passes the rest on.
//! The `writer` turns those into segments, and publishes them in one commit.
//!
//! That commit also records how far the source has been read: a mark for a `file`, or offsets for `kafka`. If another
//! process has moved that position meanwhile, the commit is refused. This is what keeps a record from counting twice.

mod dictionary;
mod direct;
mod file;
mod folder_fields;
mod follow;
mod handle;
mod intake;
#[cfg(feature = "kafka")]
mod kafka;
mod options;
mod parse;
mod piece;
mod rejects;
mod shares;
mod spellings;
mod staged;
mod writer;

pub use self::direct::{EncodedSamples, Samples};
pub use self::handle::Ingest;
#[cfg(feature = "kafka")]
pub use self::kafka::KafkaSource;
pub use self::options::{Fields, IngestOptions, IngestReport, NO_EXPERIMENT, Notify};
pub use self::spellings::{Labels, Spellings};
