//! What profiling is asked, and what it reports.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use stats_core::wording::counted;

/// Chooses columns by name.
pub type ColumnFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// How to profile a table's columns.
#[derive(Clone, Default)]
pub struct ProfileOptions {
    /// The columns whose frequent values are copied into the store. Those of any other column are deleted from it.
    /// `None` neither copies nor deletes any.
    pub frequent_values: Option<ColumnFilter>,
}

/// What profiling did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ProfileReport {
    /// The starts of the periods in which columns were profiled.
    pub profiled: Vec<i64>,
    /// How many periods had all their profiles already.
    pub unchanged: usize,
    /// The columns that can have a profile: all but lists and maps.
    pub columns: usize,
    /// The names of those that keep frequent values.
    pub frequent_values: Vec<String>,
    /// The data files that were read.
    pub files: usize,
    /// What was left out or deleted.
    pub notes: Vec<String>,
}

impl fmt::Display for ProfileReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (columns, periods) = (counted(self.columns, "column"), counted(self.profiled.len(), "period"));
        write!(f, "Profiled {columns} in {periods} from {}", counted(self.files, "file"))?;
        if self.unchanged > 0 {
            write!(f, "; {} unchanged", counted(self.unchanged, "period"))?;
        }
        f.write_str(".")
    }
}

impl fmt::Debug for ProfileOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProfileOptions").finish_non_exhaustive()
    }
}
