//! A segment is an immutable set of records of one experiment and hour, held as one bitmap for each feature.
//!
//! The order of the records carries no meaning, so they are sorted to make the bitmaps small: first by label, then so
//! that features which come and go together form long runs (`arrange`). Each bitmap is then coded on its own
//! (`bitmap`), and the coded bitmaps are dealt out to pages, which are the stored values (`page`).

mod arrange;
mod bitmap;
mod coding;
mod matrix;
mod nonzero_bytes;
mod owners;
mod page;
mod positions;
mod size;

pub(crate) use self::bitmap::{CodedBitmap, Marking, Packing};
pub(crate) use self::coding::{Segment, decode_into};
pub(crate) use self::matrix::{FeatureBitmaps, RecordRows};
pub(crate) use self::owners::{CodedOwners, Owners};
pub(crate) use self::page::{ReadPages, page_of};
pub(crate) use self::size::{MAX_RECORDS, capacity, footprint};
