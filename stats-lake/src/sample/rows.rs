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

/// The spike takes all the values of this device.
const SPIKE_DEVICE: &str = "android";
const DEVICES: &[&str] = &[SPIKE_DEVICE, SPIKE_DEVICE, SPIKE_DEVICE, "ios", "ios", "web", "web"];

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
    ("device", Values::Label(DEVICES), 0.03),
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
    let mut is_broken = vec![false; rows];
    for (name, values, null_rate) in COLUMNS {
        let is_present = |is_broken: &bool| rng.f64() >= null_rate && !(*is_broken && name == SAMPLE_SPIKE_COLUMN);
        let levels: Vec<i16> = is_broken.iter().map(is_present).map(i16::from).collect();
        let Some(column) = group.next_column()? else { break };
        match values {
            Values::Day => fill::<ByteArrayType>(column, &levels, |_| ds.into()),
            Values::Label(labels) => fill::<ByteArrayType>(column, &levels, |row| {
                let label = labels[rng.usize(..labels.len())];
                is_broken[row] |= spike && label == SPIKE_DEVICE;
                ByteArray::from(label)
            }),
            Values::Count(most) => fill::<Int64Type>(column, &levels, |_| rng.i64(0..=most)),
            Values::Measure(most) => {
                fill::<DoubleType>(column, &levels, |_| (1.0 + rng.f64().powi(2) * most * 99.0).round() / 100.0)
            }
        }?;
    }
    group.close()?;
    writer.close()
}

fn fill<T: DataType>(
    mut column: SerializedColumnWriter,
    levels: &[i16],
    value: impl FnMut(usize) -> T::T,
) -> Result<()> {
    let values: Vec<_> = (0..levels.len()).filter(|row| levels[*row] == 1).map(value).collect();
    column.typed::<T>().write_batch(&values, Some(levels), None)?;
    column.close()
}
