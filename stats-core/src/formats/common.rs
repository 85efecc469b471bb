//! The parts that records of several crates hold.

use serde::{Deserialize, Serialize};

use crate::grain::Grain;
use crate::schema::Column;

/// The stored form of a [`Grain`], for `#[serde(with = "GrainV1")]`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(remote = "Grain")]
#[expect(missing_docs, reason = "the variants are those of `Grain`")]
pub enum GrainV1 {
    Snapshot,
    Hour,
    Day,
    Month,
    Year,
}

/// The stored form of a [`Column`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnV1 {
    id: i32,
    name: String,
    #[serde(rename = "type")]
    data_type: Option<String>,
}

impl From<&Column> for ColumnV1 {
    fn from(column: &Column) -> Self {
        let Column { id, name, data_type } = column.clone();
        Self { id, name, data_type }
    }
}

impl From<ColumnV1> for Column {
    fn from(ColumnV1 { id, name, data_type }: ColumnV1) -> Self {
        Self { id, name, data_type }
    }
}
