//! The encodings that several records share.
//!
//! Each `remote` definition fixes the encoding of the working type that it names. An enum is stored by the position of
//! its variant, so a new one goes at the end.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::incident::Event;
use crate::result::{Check, Status, Test};
use crate::subject::{Subject, SubjectKind};

pub(super) fn converted<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

#[derive(Serialize, Deserialize)]
struct TestFields {
    #[serde(with = "CheckV1")]
    check: Check,
    column: Option<Arc<str>>,
    /// The experiment or the slice. The check tells which.
    part: Option<Arc<str>>,
    rule: Option<Arc<str>>,
}

pub(super) struct TestV1;

impl TestV1 {
    pub(super) fn serialize<S: Serializer>(test: &Test, serializer: S) -> Result<S::Ok, S::Error> {
        let Test { check, column, experiment, rule, slice } = test.clone();
        TestFields { check, column, part: experiment.or(slice), rule }.serialize(serializer)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Test, D::Error> {
        let TestFields { check, column, part, rule } = TestFields::deserialize(deserializer)?;
        let (experiment, slice) = if check.is_by_slice() { (None, part) } else { (part, None) };
        Ok(Test { check, column, experiment, rule, slice })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Subject")]
pub(super) struct SubjectV1 {
    #[serde(with = "SubjectKindV1")]
    kind: SubjectKind,
    name: Arc<str>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SubjectKind")]
pub(super) enum SubjectKindV1 {
    Table,
    Stream,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Event")]
pub(super) enum EventV1 {
    Opened,
    Escalated,
    Resolved,
    Updated,
    Explained,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status")]
pub(super) enum StatusV1 {
    Pass,
    Unknown,
    Warn,
    Fail,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Check")]
pub(super) enum CheckV1 {
    Freshness,
    MissingPartition,
    Schema,
    RowCount,
    NullRate,
    Minimum,
    Maximum,
    Metric,
    Coverage,
    Drift,
    Distinct,
    Quantile,
    Source,
    Statistics,
    Values,
    RepeatedPartition,
    FilledNulls,
    Nans,
    Infinities,
    Zeros,
    Negatives,
    Empty,
    NullLike,
    NullElements,
    TypicalSize,
    TopShare,
    LowerCase,
    UpperCase,
    Digits,
    NonAscii,
    Padding,
    Length,
    Unseen,
    BeyondRange,
    Mean,
    Deviation,
    Centroid,
    DuplicateKeys,
    NewKeys,
    LostKeys,
    ChangedValues,
    SliceRows,
    SliceMissing,
    SliceSize,
}
