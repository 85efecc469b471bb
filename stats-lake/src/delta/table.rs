//! A Delta table at one version of its log.

use std::sync::Arc;

use delta_kernel::{Engine, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use stats_core::{Error, Result};
use url::Url;

use super::error::{classify, reading_log};
use crate::storage::Storage;
use crate::storage::path::Address;

pub(crate) struct DeltaTable {
    pub(super) folder: String,
    pub(super) storage: Arc<Storage>,
    pub(super) snapshot: SnapshotRef,
}

impl DeltaTable {
    /// Opens a version, or with `None` the newest.
    pub(crate) fn open(storage: Arc<Storage>, folder: &str, version: Option<u64>) -> Result<Self> {
        let engine = start_engine(&storage, folder)?;
        let snapshot = reading_log(folder, || {
            let builder = Snapshot::builder_for(url(folder)?);
            let builder = version.into_iter().fold(builder, |builder, version| builder.at_version(version));
            builder.build(&*engine).map_err(classify)
        })?;
        Ok(Self { folder: folder.to_owned(), storage, snapshot })
    }

    pub(crate) fn uuid(&self) -> String {
        self.snapshot.table_configuration().metadata().id().to_owned()
    }
}

/// An engine does the kernel's reading, on a thread that runs until the engine is dropped. So a table keeps none.
pub(super) fn start_engine(storage: &Storage, folder: &str) -> Result<Box<dyn Engine>> {
    Ok(Box::new(DefaultEngineBuilder::new(storage.object(folder)?.store()?).build()))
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
