//! Other versions of a table than its current one, and the commits that wrote its files.

use serde::Serialize;
use stats_core::{Error, Result};

use crate::files::LiveFile;
use crate::locate::AnyTable;
use crate::table::Table;
use crate::work::Abandoned;

/// A version of a table, as a user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Revision {
    /// The head of an Iceberg branch.
    Branch(String),
    /// A Delta version, an Iceberg snapshot, or the `spark.wap.id` under which one was staged.
    Snapshot(String),
}

/// An Iceberg snapshot or a Delta version. Its writer need not have recorded more than the id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Commit {
    /// The snapshot's id, or the version.
    pub id: i64,
    /// When it was made, in epoch milliseconds.
    pub ts: Option<i64>,
    /// Such as `append` or `MERGE`.
    pub operation: Option<String>,
    /// The application, job or query that made it.
    pub application: Option<String>,
}

/// All of these block.
impl Table {
    /// The table at `revision`, and the published version that it builds on, if there is one.
    pub fn revision(&self, revision: &Revision) -> Result<(Self, Option<Self>)> {
        fn both<T>((table, base): (T, Option<T>), wrap: impl Fn(T) -> Table) -> (Table, Option<Table>) {
            (wrap(table), base.map(wrap))
        }
        let found = match &self.inner {
            AnyTable::Iceberg(table) => {
                table.revision(revision).map(|found| both(found, |table| self.with(AnyTable::Iceberg(table.into()))))
            }
            #[cfg(feature = "delta")]
            AnyTable::Delta(table) => {
                table.revision(revision).map(|found| both(found, |table| self.with(AnyTable::Delta(table.into()))))
            }
            AnyTable::Folder(_) => Err(Error::invalid("a Parquet folder has no branches or versions")),
        };
        found.map_err(|error| error.context(self.name()))
    }

    /// The version before this one, if the table still has it.
    pub fn previous(&self) -> Result<Option<Self>> {
        let previous = match &self.inner {
            AnyTable::Iceberg(table) => table.previous().map(|table| AnyTable::Iceberg(table.into())),
            #[cfg(feature = "delta")]
            AnyTable::Delta(table) => table.previous()?.map(|table| AnyTable::Delta(table.into())),
            AnyTable::Folder(_) => None,
        };
        Ok(previous.map(|inner| self.with(inner)))
    }

    /// The commit that added each of `files`, where that is known.
    pub fn commits_of(&self, files: &[&LiveFile], abandoned: &Abandoned) -> Result<Vec<Option<Commit>>> {
        abandoned.check()?;
        match &self.inner {
            AnyTable::Iceberg(table) => Ok(files.iter().map(|file| Some(table.commit(file.snapshot_id?))).collect()),
            #[cfg(feature = "delta")]
            AnyTable::Delta(table) => table.commits_of(files, abandoned),
            AnyTable::Folder(_) => Ok(vec![None; files.len()]),
        }
    }
}
