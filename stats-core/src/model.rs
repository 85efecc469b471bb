use crate::error::Result;
use crate::range::add;
use crate::{Column, Grain, TableRecord, ValueRange, names};

/// A table's statistics over time. It serializes as the `--json` output of `inspect` and `show`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableStats {
    /// The name that the table goes by.
    pub name: String,
    /// The monitored columns, under their current names. Each period's figures are in this order.
    pub columns: Vec<Column>,
    /// Oldest first.
    pub periods: Vec<Period>,
    /// What featwatch has recorded about the table. `None` if only another writer, such as Chronon, has stored it.
    pub record: Option<TableRecord>,
}

/// The statistics of one time period. `None` is a figure that is not known.
#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    /// Its first moment, in epoch milliseconds.
    pub start: i64,
    /// Its length. Where the writer recorded none, a day if all its periods start at midnight, else an hour.
    pub grain: Grain,
    /// Whether its rows have left the table. The figures are then the last ones collected.
    pub dropped: bool,
    /// The number of rows.
    pub rows: Option<u64>,
    /// The number of nulls in each column.
    pub nulls: Vec<Option<u64>>,
    /// The range of each column. Empty unless ranges were asked for.
    pub ranges: Vec<ValueRange>,
}

impl TableStats {
    /// The position of a column in [`Self::columns`] and in each period's figures.
    pub fn column_index(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// The column with this field id, which may be one that the table is partitioned by.
    pub fn column_of_id(&self, id: i32) -> Option<&Column> {
        self.record.iter().flat_map(|record| &record.schema).chain(&self.columns).find(|column| column.id == id)
    }

    /// The position of the column that a user means by `typed`, as [`names::find`] decides.
    pub fn find_column(&self, typed: &str) -> Result<usize> {
        let known = self.columns.iter().map(|column| column.name.as_str());
        names::find(typed, known.clone())
            .ok_or_else(|| names::unknown("monitored column", typed, known).context(&self.name))
    }

    /// Leaves out the row index that pandas may have saved with the columns.
    pub fn hide_pandas_index(&mut self) {
        while let Some(index) = self.columns.iter().position(|column| Column::is_pandas_index(&column.name)) {
            self.columns.remove(index);
            for period in &mut self.periods {
                period.nulls.remove(index);
                if !period.ranges.is_empty() {
                    period.ranges.remove(index);
                }
            }
        }
        if let Some(record) = &mut self.record {
            record.schema.retain(|column| !Column::is_pandas_index(&column.name));
            record.history.retain(|change| !Column::is_pandas_index(&change.column));
        }
    }

    /// Leaves out every column but the one at `index`.
    pub fn keep_column(&mut self, index: usize) {
        fn only<T: Clone>(items: &mut Vec<T>, index: usize) {
            *items = items.get(index).cloned().into_iter().collect();
        }
        only(&mut self.columns, index);
        for period in &mut self.periods {
            only(&mut period.nulls, index);
            only(&mut period.ranges, index);
        }
    }
}

impl Period {
    /// The last of `periods` that is still in the table or, if none is, the last.
    pub fn newest(periods: &[Self]) -> Option<&Self> {
        periods.iter().rfind(|period| !period.dropped).or(periods.last())
    }

    /// Those of `periods`, oldest first, that start from `from` to `to`.
    pub fn within(periods: &[Self], from: Option<i64>, to: Option<i64>) -> &[Self] {
        let periods = &periods[periods.partition_point(|period| from.is_some_and(|from| period.start < from))..];
        &periods[..periods.partition_point(|period| to.is_none_or(|to| period.start <= to))]
    }

    /// A period without rows, to add to.
    pub fn empty(start: i64, grain: Grain, columns: usize) -> Self {
        let nulls = vec![Some(0); columns];
        let ranges = vec![ValueRange::EMPTY; columns];
        Self { start, grain, dropped: false, rows: Some(0), nulls, ranges }
    }

    /// The same period with its row count only.
    #[must_use]
    pub fn without_columns(&self) -> Self {
        Self { nulls: Vec::new(), ranges: Vec::new(), ..*self }
    }

    /// The first moment after the period.
    pub fn end(&self) -> i64 {
        self.grain.next(self.start)
    }

    /// The share of rows in which a column is null, if both counts are known and there are rows.
    pub fn null_rate(&self, column: usize) -> Option<f64> {
        let nulls = (*self.nulls.get(column)?)?;
        let rows = self.rows?;
        (rows > 0).then(|| nulls as f64 / rows as f64)
    }

    /// Adds the figures of other rows with the same columns. A sum with an unknown part is unknown.
    pub fn merge(&mut self, other: &Self) {
        self.rows = add(self.rows, other.rows);
        self.nulls.iter_mut().zip(&other.nulls).for_each(|(sum, nulls)| *sum = add(*sum, *nulls));
        self.ranges.iter_mut().zip(&other.ranges).for_each(|(sum, range)| sum.merge(range));
    }

    /// Makes every figure unknown.
    pub fn forget(&mut self) {
        self.rows = None;
        self.nulls.fill(None);
        self.ranges.fill(ValueRange::UNKNOWN);
    }
}
