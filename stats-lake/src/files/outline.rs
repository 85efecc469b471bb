//! What is known of a table without looking at its data files.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use stats_core::{Grain, Result};

use crate::field::Field;
use crate::parquet::{Naming, ParquetFile};
use crate::storage::Storage;

/// How a table records which files it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    /// An Iceberg table, whose manifests list its files.
    Iceberg,
    /// A Delta table, whose log lists its files.
    Delta,
    /// A folder, all of whose Parquet files belong to the table.
    Folder,
    /// Arrow batches, which are held in memory as a folder of Parquet files.
    Batches,
}

/// The version of a table that is being read.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    /// The Iceberg snapshot or Delta version. Other formats do not number their versions.
    pub id: Option<i64>,
    /// When it was written, in epoch milliseconds.
    pub millis: i64,
}

/// One of the things that a table is now partitioned by.
#[derive(Clone, Debug)]
pub struct PartitionKey {
    /// The key's own name, which in Iceberg may differ from that of its column.
    pub name: String,
    /// The column that its values are made from.
    pub field: Field,
    /// Whether its values are those of the column, unchanged.
    pub is_identity: bool,
    /// Set if its values are the hours, days, months or years of the column's times.
    pub grain: Option<Grain>,
}

/// A table's columns, partitioning and version.
pub struct Outline {
    /// The table's format.
    pub format: TableFormat,
    /// Every column but the [`Self::partition_fields`]. The members of a struct are columns of their own.
    pub fields: Vec<Field>,
    /// The columns whose values the table is partitioned by, unchanged.
    pub partition_fields: Vec<Field>,
    /// Everything that the table is partitioned by.
    pub partition_keys: Vec<PartitionKey>,
    /// The number of columns that a writer's limit on statistics is compared with.
    pub counted_columns: usize,
    /// `None` for a table that was never written.
    pub version: Option<Version>,
    /// Whether the files are in an object store.
    pub is_remote: bool,
    /// The table properties of an Iceberg or Delta table.
    pub properties: HashMap<String, String>,
    /// Doubts about the table that a user should know of.
    pub notes: Vec<String>,
    pub(crate) naming: Arc<Naming>,
    pub(crate) storage: Arc<Storage>,
}

impl PartitionKey {
    /// A key for each of `fields`, as in a format that has no transforms.
    pub(crate) fn identities(fields: &[Field]) -> Vec<Self> {
        let key =
            |field: &Field| Self { name: field.name.clone(), field: field.clone(), is_identity: true, grain: None };
        fields.iter().map(key).collect()
    }
}

impl Outline {
    /// Whether the table keeps row counts and statistics outside its data files.
    #[inline]
    pub fn has_metadata(&self) -> bool {
        matches!(self.format, TableFormat::Iceberg | TableFormat::Delta)
    }

    /// The value of a table property.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    /// Reads the footer of one of the table's data files.
    pub(crate) fn open_parquet(&self, location: &str) -> Result<ParquetFile> {
        ParquetFile::open(self.storage.object(location)?, &self.naming, self.fields.len())
    }
}

/// Leaves out the properties, which may hold credentials.
impl fmt::Debug for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outline").field("format", &self.format).field("version", &self.version).finish_non_exhaustive()
    }
}
