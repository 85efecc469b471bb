//! A stream in a `KVStore`: a tree of immutable objects under one root, which changes by compare-and-swap.
//!
//! ```text
//! root ─┬─ the list of feature names
//!       ├─ up to 256 lists of ingested files
//!       └─ for each hour ─┬─ a ledger of its files
//!                         └─ a manifest ── a bucket for each experiment ─┬─ counters
//!                                                                        └─ segments: pages and owners
//! ```
//!
//! To change a stream, a writer *stages* new objects under fresh ids, where no reader looks. It then *publishes* them
//! by swapping the root for one that names them. The objects that the new root no longer names are *retired*, and
//! deleted. A reader that misses a retired object starts again from the newer root.

mod catalog;
mod commit;
mod contents;
mod ledger;
mod marks;
pub(crate) mod merge_policy;
pub(crate) mod objects;
mod retention;
mod roots;
mod snapshot;
mod staging;

pub use self::catalog::Overlap;
pub(crate) use self::catalog::{HourBucket, HourEntry, KafkaMark, Manifest, OwnersRef, Root, SegmentRef, seconds};
pub(crate) use self::commit::{ATTEMPTS, make_way, overcrowded};
pub(crate) use self::contents::{
    read_counters, read_owners, read_pages, read_rows, refuse_newer_contents, refuse_newer_lists,
};
pub(crate) use self::ledger::{Ledger, Share};
pub(crate) use self::marks::{FileId, FileMark, Hours, Place, Prefix, Recipe};
pub(crate) use self::objects::{Generation, ObjectRef};
pub(crate) use self::snapshot::{FREE_NAME, ReadSet, StreamSnapshot, lost};
pub(crate) use self::staging::{Staging, Upload};
