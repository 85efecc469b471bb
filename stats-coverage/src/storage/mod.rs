//! A stream in a `KVStore`: a tree of immutable objects under one root that changes by compare-and-swap.

mod catalog;
mod commit;
mod contents;
pub(crate) mod objects;
mod snapshot;
mod staging;

#[cfg(feature = "kafka")]
pub(crate) use self::catalog::KafkaMark;
pub(crate) use self::catalog::{Cell, FileMark, HourEntry, Manifest, Root, StoredSegment, seconds};
pub(crate) use self::contents::{read_counters, read_pages};
pub(crate) use self::objects::{Life, Object};
pub(crate) use self::snapshot::{Parts, Snapshot, lost};
pub(crate) use self::staging::{Staging, Upload};

/// The dataset of the streams' roots.
pub(crate) const ROOTS: &str = "COVERAGE";
/// What follows a stream's name in the key of its root.
pub(crate) const ROOT_SUFFIX: &str = "#root";
