//! One day of the sample table: made-up features, as a Parquet file and its metrics.

use std::fs::File;
use std::sync::Arc;

use fastrand::Rng;
use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::SAMPLE_SPIKE_COLUMN;

const SPIKE_NULL_RATE: f64 = 0.43;

#[derive(Clone, Copy)]
pub(super) enum Values {
    Day,
    Count(i64),
    Measure(f64),
    Label(&'static [&'static str]),
}

/// Each column's name, values and usual null rate. Its field id is its position plus one.
pub(super) const COLUMNS: [(&str, Values, f64); 9] = [
    ("ds", Values::Day, 0.0),
    ("user_id", Values::Count(5_000_000), 0.0),
    ("country", Values::Label(&["BR", "DE", "IN", "JP", "US"]), 0.004),
    ("device", Values::Label(&["android", "ios", "web"]), 0.03),
    ("sessions_7d", Values::Count(60), 0.0),
    ("clicks_7d", Values::Count(900), 0.01),
    (SAMPLE_SPIKE_COLUMN, Values::Measure(400.0), 0.02),
    ("days_since_purchase", Values::Count(365), 0.18),
    ("churn_score", Values::Measure(1.0), 0.06),
];

impl Values {
    pub(super) fn iceberg_type(self) -> &'static str {
        match self {
            Self::Day | Self::Label(_) => "string",
            Self::Count(_) => "long",
            Self::Measure(_) => "double",
        }
    }
}

fn schema() -> Result<Type> {
    let column = |(id, (name, values, _)): (i32, (&str, Values, f64))| {
        let (physical, logical) = match values {
            Values::Day | Values::Label(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Values::Count(_) => (Physical::INT64, None),
            Values::Measure(_) => (Physical::DOUBLE, None),
        };
        let builder = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        builder.with_repetition(Repetition::OPTIONAL).with_id(Some(id)).build().map(Arc::new)
    };
    Type::group_type_builder("table").with_fields((1..).zip(COLUMNS).map(column).collect::<Result<_>>()?).build()
}

/// Writes one row group. The footer's statistics are the file's metrics.
pub(super) fn write(file: File, ds: &str, rows: usize, spike: bool, rng: &mut Rng) -> Result<ParquetMetaData> {
    let mut writer = SerializedFileWriter::new(file, schema()?.into(), Arc::default())?;
    let mut group = writer.next_row_group()?;
    for (name, values, usual) in COLUMNS {
        let null_rate = if spike && name == SAMPLE_SPIKE_COLUMN { SPIKE_NULL_RATE } else { usual };
        let levels: Vec<i16> = (0..rows).map(|_| (rng.f64() >= null_rate).into()).collect();
        let Some(column) = group.next_column()? else { break };
        match values {
            Values::Day => fill::<ByteArrayType>(column, &levels, || ds.into()),
            Values::Label(labels) => {
                fill::<ByteArrayType>(column, &levels, || ByteArray::from(labels[rng.usize(..labels.len())]))
            }
            Values::Count(most) => fill::<Int64Type>(column, &levels, || rng.i64(0..=most)),
            Values::Measure(most) => {
                fill::<DoubleType>(column, &levels, || (1.0 + rng.f64().powi(2) * most * 99.0).round() / 100.0)
            }
        }?;
    }
    group.close()?;
    writer.close()
}

fn fill<T: DataType>(
    mut column: SerializedColumnWriter,
    levels: &[i16],
    mut value: impl FnMut() -> T::T,
) -> Result<()> {
    let values: Vec<_> = levels.iter().filter(|level| **level == 1).map(|_| value()).collect();
    column.typed::<T>().write_batch(&values, Some(levels), None)?;
    column.close()
}
