//! Apache Iceberg, format versions 1 to 3.
//!
//! A table's *metadata file* has its schemas, partition specs and snapshots. The current snapshot's *manifest list*
//! names its *manifests*. Each manifest has an entry for each of some data files or delete files, with the file's
//! partition and its *metrics*, which are the counts and bounds of each column. Entries are passed on as they are
//! decoded, and none is kept.

mod current;
mod delete_content;
mod delete_index;
mod entry;
mod history;
mod listing;
mod locate;
mod manifest;
mod manifest_list;
mod metadata;
mod metrics;
mod partition;
mod samples;
mod schema;
mod snapshots;
mod table;

pub(crate) use current::is_metadata;
pub use delete_index::DeleteIndex;
pub(crate) use listing::IcebergListing;
pub(crate) use metadata::Metadata;
pub use metadata::NAME_MAPPING;
pub(crate) use table::IcebergTable;
