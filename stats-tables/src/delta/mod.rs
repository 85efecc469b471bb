//! Delta Lake. `delta_kernel` replays the [`log`] and decodes deletion vectors; the figures are found as for any table.

mod listing;
mod log;
mod schema;
mod stats;

use std::sync::Arc;

use delta_kernel::{Engine, KernelError, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use stats_core::{Error, Result, TableDescription};
use stats_lake::storage::path::Address;
use stats_lake::storage::{Storage, io_error, store_error};
use stats_lake::work::{Abandoned, without_panic};
use url::Url;

use self::listing::DeltaListing;
use crate::scan::{Scan, ScanRequest, TableFormat, scan};

/// A table at one version of its log.
pub(crate) struct DeltaTable {
    folder: String,
    storage: Arc<Storage>,
    engine: Box<dyn Engine>,
    snapshot: SnapshotRef,
}

impl DeltaTable {
    pub(crate) fn open(storage: Arc<Storage>, folder: &str) -> Result<Self> {
        let engine = Box::new(DefaultEngineBuilder::new(storage.object(folder)?.store()).build());
        let snapshot = reading_log(folder, || Snapshot::builder_for(url(folder)?).build(&*engine).map_err(classify))?;
        Ok(Self { folder: folder.to_owned(), storage, engine, snapshot })
    }
}

impl TableFormat for DeltaTable {
    fn describe(&self, origin: String) -> Result<TableDescription> {
        let uuid = Some(self.snapshot.table_configuration().metadata().id().to_owned());
        Ok(TableDescription { uuid, origin, ..TableDescription::default() })
    }

    fn scan(self: Arc<Self>, request: &ScanRequest, abandoned: &Abandoned) -> Result<Scan> {
        scan(&Arc::new(DeltaListing::new(self, request, abandoned)?), request, abandoned)
    }
}

/// The kernel takes a folder as a URL, in which a space or a percent sign is escaped.
fn url(folder: &str) -> Result<Url> {
    let Address { scheme, authority, path } = Address::of(folder);
    let mut url = Url::parse(&format!("{scheme}://{authority}/")).map_err(Error::invalid)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path.split('/').filter(|name| !name.is_empty())).push("");
    }
    Ok(url)
}

fn reading_log<T>(folder: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    without_panic(read).map_err(|error| error.context(format_args!("cannot read the Delta log of {folder}")))
}

/// Tells a storage that is out of reach from a table that is damaged or uses an unknown feature.
fn classify(error: KernelError) -> Error {
    match error {
        KernelError::Backtraced { source, .. } => classify(*source),
        KernelError::ObjectStore(error) => store_error(&error),
        KernelError::IOError(error) => io_error(error),
        other => {
            let mut causes = std::iter::successors(Some(&other as &dyn std::error::Error), |error| error.source());
            causes.find_map(|cause| cause.downcast_ref()).map_or_else(|| Error::invalid(&other), store_error)
        }
    }
}
