//! The stored types that several records contain.

use serde::{Deserialize, Serialize};

use crate::counts::Counts;
use crate::storage::{FileId, ObjectRef, OwnersRef, SegmentRef};

/// Converts every item. The vector's memory is reused where the two types have one layout.
pub(super) fn convert<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CountsV1 {
    negative: u64,
    positive: u64,
    unlabelled: u64,
}

impl From<Counts> for CountsV1 {
    fn from(Counts { negative, positive, unlabelled }: Counts) -> Self {
        Self { negative, positive, unlabelled }
    }
}

impl From<CountsV1> for Counts {
    fn from(CountsV1 { negative, positive, unlabelled }: CountsV1) -> Self {
        Self { negative, positive, unlabelled }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ObjectV1 {
    created: u64,
    id: u64,
    hour: Option<u32>,
    parts: u32,
}

impl From<ObjectRef> for ObjectV1 {
    fn from(ObjectRef { created, id, hour, parts }: ObjectRef) -> Self {
        Self { created, id, hour, parts }
    }
}

impl From<ObjectV1> for ObjectRef {
    fn from(ObjectV1 { created, id, hour, parts }: ObjectV1) -> Self {
        Self { created, id, hour, parts }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct SegmentV1 {
    pages: ObjectV1,
    records: CountsV1,
    width: usize,
    bytes: usize,
}

impl From<SegmentRef> for SegmentV1 {
    fn from(SegmentRef { pages, records, width, bytes, owners: _ }: SegmentRef) -> Self {
        Self { pages: pages.into(), records: records.into(), width, bytes }
    }
}

impl From<SegmentV1> for SegmentRef {
    fn from(SegmentV1 { pages, records, width, bytes }: SegmentV1) -> Self {
        Self { pages: pages.into(), records: records.into(), width, bytes, owners: OwnersRef::One(FileId::NOBODY) }
    }
}
