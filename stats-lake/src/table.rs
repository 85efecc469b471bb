//! A table of any format, as it was when it was opened.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use stats_core::{Error, Result, SchemaVersion, TableDescription};
use tracing::debug;

use crate::batches;
#[cfg(feature = "delta")]
use crate::delta::DeltaListing;
use crate::field::Field;
use crate::files::LiveFile;
use crate::folder::{Folder, FolderListing, without_parquet_extension};
use crate::iceberg::{IcebergListing, IcebergTable};
use crate::listing::{FormatListing, Listing};
use crate::locate::{AnyTable, locate, with_metadata_in};
use crate::storage::{Storage, path};
use crate::work::{Abandoned, detached};

/// The origin of every table that was made from Arrow batches. It is stored, so it must never change.
const BATCHES_ORIGIN: &str = "Arrow batches";

/// A table as it was when it was opened. Dropping the future of any operation stops its work.
#[derive(Clone)]
pub struct Table {
    pub(crate) inner: AnyTable,
    name: String,
    origin: String,
}

impl Table {
    /// Opens the folder of an Iceberg table, a Delta table or some Parquet files, one Parquet file, or an Iceberg
    /// metadata file: a path, or a `file://`, `s3://`, `gs://` or `abfss://` URL.
    pub async fn open(location: &str) -> Result<Self> {
        let storage = Storage::anywhere();
        let location = location.to_owned();
        let (inner, origin) = detached(move |_| locate(storage.into(), &location)).await?;
        let name = path::split(&origin).1;
        let is_file = matches!(&inner, AnyTable::Folder(folder) if folder.location != origin);
        let name = without_parquet_extension(name).filter(|_| is_file).unwrap_or(name).to_owned();
        Ok(Self { inner, name, origin })
    }

    /// The Iceberg or Delta table in a folder, if it holds one. The folder must be [`absolute`](crate::absolute).
    pub async fn in_folder(folder: &str) -> Result<Option<Self>> {
        let storage = Storage::anywhere();
        let folder = folder.to_owned();
        let found = detached(move |_| with_metadata_in(&storage.into(), &folder)).await?;
        Ok(found.map(|(inner, origin)| Self { inner, name: path::split(&origin).1.to_owned(), origin }))
    }

    /// Reads all of `batches` into a table in memory, which then behaves like a folder of Parquet files without
    /// partitions. This blocks for as long as the reader does, and for the time that it takes to encode the rows.
    pub fn from_batches(name: &str, batches: impl RecordBatchReader) -> Result<Self> {
        let files = batches::encode(batches).map_err(|error| error.context(format_args!("cannot read {name}")))?;
        let folder = Folder::open(Storage::in_memory(files).into(), BATCHES_ORIGIN)?;
        Ok(Self { inner: AnyTable::Folder(folder.into()), name: name.to_owned(), origin: BATCHES_ORIGIN.to_owned() })
    }

    /// Opens a folder of Parquet files that are meant to join this table. They are read as its own would be: a column
    /// that it lacks is left out, and one that they lack is null.
    pub async fn staged(&self, location: &str) -> Result<Self> {
        let table = self.clone();
        let storage = Storage::anywhere();
        let location = location.to_owned();
        detached(move |abandoned| {
            let (AnyTable::Folder(folder), _) = locate(storage.into(), &location)? else {
                return Err(Error::invalid(format!("{location} is a table of its own, not a folder of Parquet files")));
            };
            let guessed = table.list(None, abandoned)?;
            let folder = Arc::unwrap_or_clone(folder).staged_for(guessed.outline())?;
            Ok(table.with(AnyTable::Folder(folder.into())))
        })
        .await
    }

    /// Other data under the same name.
    pub(crate) fn with(&self, inner: AnyTable) -> Self {
        Self { inner, name: self.name.clone(), origin: self.origin.clone() }
    }

    /// An Iceberg table that is known as `name` in a catalog.
    pub(crate) fn in_catalog(table: IcebergTable, name: &str, catalog: &str) -> Self {
        Self { inner: AnyTable::Iceberg(table.into()), name: name.to_owned(), origin: format!("{name} in {catalog}") }
    }

    /// Its name in its catalog, or else the name of its folder, or of its one file without the extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its folder, or its name together with its catalog. It holds no secret.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Whether it was made by [`Self::from_batches`].
    pub fn is_in_memory(&self) -> bool {
        matches!(&self.inner, AnyTable::Folder(folder) if folder.is_in_memory())
    }

    /// What tells it from other tables.
    pub fn describe(&self) -> Result<TableDescription> {
        let mut description = TableDescription { origin: self.origin.clone(), ..TableDescription::default() };
        match &self.inner {
            AnyTable::Iceberg(table) => {
                description.uuid = table.uuid();
                description.folder = table.folder_in_catalog.clone();
                description.names = table.names()?;
                description.updated_millis = Some(table.updated_millis());
                description.is_chosen_version = table.is_chosen_version;
            }
            #[cfg(feature = "delta")]
            AnyTable::Delta(table) => description.uuid = Some(table.uuid()),
            AnyTable::Folder(_) => {}
        }
        Ok(description)
    }

    /// Lists every live data file. The listing has the table's columns, and opens the files.
    pub async fn live_files(&self) -> Result<(Listing, Vec<LiveFile>)> {
        let table = self.clone();
        detached(move |abandoned| {
            let guessed = table.list(None, abandoned)?;
            let listing = guessed.with_all_columns(abandoned)?.unwrap_or(guessed);
            let files = listing.live_files(abandoned)?;
            Ok((listing, files))
        })
        .await
    }

    /// Finds the table's columns and the parts of its listing. This blocks. For a folder, `witnesses` may be the
    /// [`Listing::column_witnesses`] of an earlier listing.
    pub fn list(&self, witnesses: Option<&[String]>, abandoned: &Abandoned) -> Result<Listing> {
        let listing = Listing(match &self.inner {
            AnyTable::Iceberg(table) => FormatListing::Iceberg(IcebergListing::new(Arc::clone(table))?.into()),
            #[cfg(feature = "delta")]
            AnyTable::Delta(table) => FormatListing::Delta(DeltaListing::new(table, abandoned)?.into()),
            AnyTable::Folder(folder) => {
                FormatListing::Folder(FolderListing::guess(folder, witnesses, abandoned)?.into())
            }
        });
        debug!(table = self.name, outline = ?listing.outline(), parts = listing.part_count(), "listed the table");
        Ok(listing)
    }

    /// The table's schemas, from the one with the number `recorded` to the current one. This blocks. Only Iceberg
    /// numbers its schemas. Any other table has the one of `listing`, with the number 0.
    pub fn schemas_since(&self, recorded: Option<i32>, listing: &Listing) -> Result<Vec<SchemaVersion>> {
        if let AnyTable::Iceberg(table) = &self.inner {
            return table.schemas_since(recorded);
        }
        let outline = listing.outline();
        let columns = outline.fields.iter().chain(&outline.partition_fields).map(Field::column).collect();
        Ok(vec![SchemaVersion { id: 0, since: outline.version.map_or(0, |version| version.millis), columns }])
    }
}

/// Leaves out the storage settings, which may hold credentials.
impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("name", &self.name).field("origin", &self.origin).finish_non_exhaustive()
    }
}
