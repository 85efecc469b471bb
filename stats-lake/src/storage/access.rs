//! Finds the volume that a location is on, and reads from it.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use stats_core::{Error, Result};

#[cfg(feature = "cloud")]
use super::cloud;
use super::grants::{Grants, Renew};
use super::local;
use super::memory::Memory;
use super::path::Address;
use super::volume::{Listed, Volume};

/// Finds the volume of any location.
pub struct Storage {
    #[cfg(feature = "cloud")]
    buckets: Option<Arc<cloud::Clients>>,
    /// If there is one, every location is in it.
    memory: Option<Arc<Memory>>,
}

/// A file or folder on its volume.
pub struct Object {
    pub(super) volume: Arc<dyn Volume>,
    pub(super) path: String,
}

impl Storage {
    /// This must be called on a Tokio runtime, which then carries the requests to buckets. The storage itself blocks,
    /// so it must be used from other threads.
    pub fn anywhere() -> Self {
        Self::granted(Grants::default(), None)
    }

    /// As [`Self::anywhere`], with what a catalog says about the buckets.
    #[cfg_attr(not(feature = "cloud"), expect(unused_variables, reason = "only buckets need credentials"))]
    pub(crate) fn granted(grants: Grants, renew: Option<Renew>) -> Self {
        Self {
            #[cfg(feature = "cloud")]
            buckets: Some(cloud::Clients::new(grants, renew).into()),
            memory: None,
        }
    }

    /// A storage without buckets, which needs no runtime.
    pub(crate) fn local() -> Self {
        Self {
            #[cfg(feature = "cloud")]
            buckets: None,
            memory: None,
        }
    }

    /// A storage that has nothing but one folder of these Parquet files.
    pub(crate) fn in_memory(files: Vec<Bytes>) -> Self {
        Self { memory: Some(Memory::new(files).into()), ..Self::local() }
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        self.memory.is_some()
    }

    /// The file or folder at a path, or at a `file://`, `s3://`, `gs://` or `abfss://` URL. Nothing is read yet.
    pub fn object(&self, location: &str) -> Result<Object> {
        let address = Address::of(location);
        let volume: Arc<dyn Volume> = match address.scheme {
            _ if let Some(memory) = &self.memory => memory.clone(),
            "file" => Arc::new(local::FileSystem),
            #[cfg(feature = "cloud")]
            _ if let Some(clients) = self.buckets.as_ref().filter(|_| address.is_in_bucket()) => {
                Arc::new(cloud::Bucket::new(clients.clone(), address))
            }
            #[cfg(not(feature = "cloud"))]
            _ if address.is_in_bucket() => {
                return Err(Error::invalid("S3, GCS and Azure need a build with the Cargo feature `cloud`"));
            }
            other => {
                return Err(Error::invalid(format!(
                    "{other}:// is not supported; use a path, s3://, gs:// or abfss://"
                )));
            }
        };
        Ok(Object { volume, path: address.path.to_owned() })
    }

    pub(crate) fn list(&self, folder: &str, wanted: fn(&str) -> bool) -> Result<Vec<Listed>> {
        self.listing(folder, |volume, path| volume.list(path, wanted))
    }

    /// The file at a location. `None` if there is none, as where there is a folder.
    pub fn file(&self, location: &str) -> Result<Option<Listed>> {
        self.listing(location, |volume, path| volume.file(path))
    }

    pub(crate) fn has_files(&self, folder: &str) -> Result<bool> {
        self.listing(folder, |volume, path| volume.has_files(path))
    }

    /// The files at any depth below a folder. A folder that is not `entered` may stand for its content.
    pub fn walk(&self, folder: &str, entered: fn(&str) -> bool) -> Result<Vec<Listed>> {
        self.listing(folder, |volume, path| volume.walk(path, entered))
    }

    fn listing<T>(&self, folder: &str, list: impl FnOnce(&dyn Volume, &str) -> Result<T>) -> Result<T> {
        let listed = self.object(folder).and_then(|object| list(&*object.volume, &object.path));
        listed.map_err(|error| error.context(format_args!("cannot list {folder}")))
    }
}

impl Object {
    /// Reads the file from its start.
    pub fn stream(&self) -> Result<Box<dyn Read + Send>> {
        self.volume.stream(&self.path)
    }

    /// The whole file, which must be text.
    pub(crate) fn text(&self) -> Result<String> {
        std::io::read_to_string(self.stream()?).map_err(super::io_error)
    }

    /// The file's size and its last `length` bytes, or all of them.
    pub fn tail(&self, length: u64) -> Result<(u64, Bytes)> {
        self.volume.tail(&self.path, length)
    }

    /// How many bytes are cheaper to read in vain than one more request is.
    pub(crate) fn spare_bytes(&self) -> u64 {
        self.volume.spare_bytes()
    }

    /// How many bytes are best asked for in one call of [`Self::ranges`].
    pub(crate) fn batch_bytes(&self) -> u64 {
        self.volume.batch_bytes()
    }

    /// As [`Self::tail`], with as much more as the volume gives cheaply.
    pub fn generous_tail(&self, length: u64) -> Result<(u64, Bytes)> {
        self.tail(length + self.volume.spare_bytes())
    }

    /// Several pieces of the file, fetched together.
    pub fn ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.volume.ranges(&self.path, ranges)
    }

    /// One piece of the file.
    pub fn range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.ranges(&[range])?.pop().unwrap_or_default())
    }

    #[cfg(feature = "delta")]
    pub(crate) fn store(&self) -> Result<Arc<dyn object_store::ObjectStore>> {
        self.volume.store(&self.path)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object").field("path", &self.path).finish_non_exhaustive()
    }
}
