//! What a file's footer says about a column, as far as it can be trusted.

use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use stats_core::Extent;

use super::file::rows;
use super::{Conversion, ParquetFile, Source};
use crate::field::{Kind, Raw};
use crate::figures::Figures;

impl ParquetFile {
    pub fn footer_figures(&self, source: &Source, kind: Kind) -> Figures {
        let mut total = Figures::EMPTY;
        // The Java writer is known to count a null list among its leaves' nulls; others do not all.
        let by_java = self.metadata.file_metadata().created_by().is_some_and(|name| name.starts_with("parquet-mr"));
        let all_defined =
            |leaf: &ColumnChunkMetaData| by_java && leaf.statistics().and_then(Statistics::null_count_opt) == Some(0);
        for (_, group) in self.row_groups() {
            let rows = rows(group);
            let figures = match source {
                Source::Constant(value) => Figures::constant(value.as_ref(), kind, rows),
                Source::Values { leaf, conversion } => of_values(group.column(*leaf), *conversion, rows),
                Source::Presence { leaf, value, .. } if all_defined(group.column(*leaf)) => {
                    Figures::constant(Some(value), kind, rows)
                }
                Source::Presence { leaf, level, value } => match undefined(group.column(*leaf), *level, rows) {
                    Some(nulls) => Figures { nulls: Some(nulls), ..Figures::constant(Some(value), kind, rows - nulls) },
                    None => Figures::UNKNOWN,
                },
            };
            total.merge(&figures.completed(kind, rows));
        }
        total
    }
}

fn of_values(chunk: &ColumnChunkMetaData, conversion: Conversion, rows: u64) -> Figures {
    let mut figures = Figures::UNKNOWN;
    figures.nulls = undefined(chunk, chunk.column_descr().max_def_level(), rows);
    figures.range.nans = chunk.statistics().and_then(Statistics::nan_count_opt).filter(|nans| *nans <= rows);
    if let Some(extent) = chunk.statistics().and_then(|statistics| extent(statistics, conversion)) {
        figures.range.extent = extent;
    }
    figures
}

/// The number of rows in which a leaf is defined to less than `level`.
fn undefined(chunk: &ColumnChunkMetaData, level: i16, rows: u64) -> Option<u64> {
    let leaf = chunk.column_descr();
    let count = if level == 0 {
        Some(0)
    } else if level == leaf.max_def_level() && leaf.max_rep_level() == 0 {
        chunk.statistics()?.null_count_opt().filter(|_| u64::try_from(chunk.num_values()) == Ok(rows))
    } else {
        // A leaf's null count also takes in empty lists and null elements. Only the histogram tells them apart.
        let counts = chunk.definition_level_histogram()?.values();
        let sum =
            |counts: &[i64]| counts.iter().try_fold(0u64, |sum, count| sum.checked_add((*count).try_into().ok()?));
        let complete =
            counts.len() == leaf.max_def_level() as usize + 1 && sum(counts) == chunk.num_values().try_into().ok();
        sum(counts.get(..level as usize).filter(|_| complete)?)
    };
    count.filter(|count| *count <= rows)
}

fn extent(statistics: &Statistics, conversion: Conversion) -> Option<Extent> {
    fn ends<'a, T>(values: &'a ValueStatistics<T>, raw: impl Fn(&'a T) -> Raw<'a>) -> Option<[Raw<'a>; 2]> {
        Some([raw(values.min_opt()?), raw(values.max_opt()?)])
    }
    let [min, max] = match statistics {
        Statistics::Boolean(values) => ends(values, |value| Raw::Integer((*value).into())),
        Statistics::Int32(values) => ends(values, |value| Raw::Integer((*value).into())),
        Statistics::Int64(values) => ends(values, |value| Raw::Integer(*value)),
        Statistics::Float(values) => ends(values, |value| Raw::Float((*value).into())),
        Statistics::Double(values) => ends(values, |value| Raw::Float(*value)),
        Statistics::ByteArray(values) => ends(values, |value| Raw::Bytes(value.data())),
        Statistics::FixedLenByteArray(values) => ends(values, |value| Raw::Bytes(value.data())),
        // Writers disagree on the order of these.
        Statistics::Int96(_) => None,
    }?;
    // The fields that older writers filled were compared as signed bytes and numbers.
    if statistics.is_min_max_deprecated() && (conversion.is_unsigned() || matches!(min, Raw::Bytes(_))) && min != max {
        return None;
    }
    let (min, max) = (conversion.scalar(min)?, conversion.scalar(max)?);
    let order = min.compare(&max).filter(|order| order.is_le())?;
    let whole = order.is_eq() || !matches!(conversion.kind, Kind::Bytes(_));
    let mut extent = Extent::Empty;
    extent.include((&min, whole || statistics.min_is_exact()), (&max, whole || statistics.max_is_exact()));
    Some(extent)
}
