//! Blocking reads of local files and of objects in S3 and GCS.

#[cfg(feature = "cloud")]
mod cloud;
mod local;
mod open_file;
pub mod path;

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use stats_core::{Error, ErrorKind, Result};

use self::path::Address;

/// Iceberg's storage properties, such as `s3.endpoint`. They may hold secrets.
pub type Properties = HashMap<String, String>;

/// A file system or a bucket.
pub trait Volume: Send + Sync {
    fn stream(&self, path: &str) -> Result<Box<dyn Read + Send>>;

    /// The file's size and its last `length` bytes, or all of them.
    fn tail(&self, path: &str, length: u64) -> Result<(u64, Bytes)>;

    fn ranges(&self, path: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>>;

    /// How many bytes are cheaper to read in vain than one more request is.
    fn spare_bytes(&self) -> u64;

    /// The files in a folder whose names are `wanted`. A folder that does not exist has none.
    fn list(&self, folder: &str, wanted: fn(&str) -> bool) -> Result<Vec<Listed>>;

    /// Whether there is anything in a folder.
    fn has_files(&self, folder: &str) -> Result<bool>;

    /// The files at any depth below a folder, in no order. A folder whose name is not `entered` may be given as an
    /// empty file in place of its content.
    fn walk(&self, folder: &str, entered: fn(&str) -> bool) -> Result<Vec<Listed>>;

    /// The same volume for `delta_kernel`.
    #[cfg(feature = "delta")]
    fn store(&self) -> Arc<dyn object_store::ObjectStore>;
}

pub struct Listed {
    /// Its path within the folder.
    pub name: String,
    pub size: u64,
    pub modified_millis: i64,
    /// Changes when it is written again.
    pub version: u64,
}

/// Finds the volume of any location.
pub struct Storage {
    #[cfg(feature = "cloud")]
    buckets: cloud::Buckets,
}

/// A file or folder on its volume.
pub struct Object {
    volume: Arc<dyn Volume>,
    path: String,
}

impl Storage {
    /// Must be called on a Tokio runtime, and used off it.
    #[cfg_attr(not(feature = "cloud"), expect(unused_variables, reason = "only buckets have properties"))]
    pub fn new(properties: Properties) -> Self {
        Self {
            #[cfg(feature = "cloud")]
            buckets: cloud::Buckets::new(properties),
        }
    }

    pub fn object(&self, location: &str) -> Result<Object> {
        let address = Address::of(location);
        let volume: Arc<dyn Volume> = match address.scheme {
            "file" => Arc::new(local::FileSystem),
            #[cfg(feature = "cloud")]
            "s3" | "gs" => self.buckets.get(address)?,
            #[cfg(not(feature = "cloud"))]
            "s3" | "gs" => return Err(Error::invalid("S3 and GCS need a build with the Cargo feature `cloud`")),
            other => return Err(Error::invalid(format!("{other}:// is not supported; use a path, s3:// or gs://"))),
        };
        Ok(Object { volume, path: address.path.to_owned() })
    }

    pub fn list(&self, folder: &str, wanted: fn(&str) -> bool) -> Result<Vec<Listed>> {
        self.listing(folder, |volume, path| volume.list(path, wanted))
    }

    pub fn has_files(&self, folder: &str) -> Result<bool> {
        self.listing(folder, |volume, path| volume.has_files(path))
    }

    pub fn walk(&self, folder: &str, entered: fn(&str) -> bool) -> Result<Vec<Listed>> {
        self.listing(folder, |volume, path| volume.walk(path, entered))
    }

    fn listing<T>(&self, folder: &str, list: impl FnOnce(&dyn Volume, &str) -> Result<T>) -> Result<T> {
        let listed = self.object(folder).and_then(|object| list(&*object.volume, &object.path));
        listed.map_err(|error| error.context(format_args!("cannot list {folder}")))
    }
}

impl Object {
    pub fn stream(&self) -> Result<Box<dyn Read + Send>> {
        self.volume.stream(&self.path)
    }

    pub fn tail(&self, length: u64) -> Result<(u64, Bytes)> {
        self.volume.tail(&self.path, length)
    }

    /// How many bytes are cheaper to read in vain than one more request is.
    pub(crate) fn spare_bytes(&self) -> u64 {
        self.volume.spare_bytes()
    }

    /// As [`Self::tail`], with as much more as the volume gives cheaply.
    pub fn generous_tail(&self, length: u64) -> Result<(u64, Bytes)> {
        self.tail(length + self.volume.spare_bytes())
    }

    pub fn ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.volume.ranges(&self.path, ranges)
    }

    pub fn range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.ranges(&[range])?.pop().unwrap_or_default())
    }

    #[cfg(feature = "delta")]
    pub fn store(&self) -> Arc<dyn object_store::ObjectStore> {
        self.volume.store()
    }
}

/// A file that is missing or damaged is bad input; any other failure means that the storage is out of reach.
pub fn io_error(error: io::Error) -> Error {
    use io::ErrorKind::*;
    match error.downcast::<Error>() {
        Ok(error) => error,
        Err(error) => match error.kind() {
            NotFound | NotADirectory => Error::invalid("it does not exist"),
            UnexpectedEof => Error::invalid("it is truncated"),
            IsADirectory | InvalidData | InvalidInput | InvalidFilename => Error::invalid(error),
            PermissionDenied => Error::new(ErrorKind::PermissionDenied, error),
            _ => Error::unavailable(error),
        },
    }
}

/// As [`io_error`], for an object store.
#[cfg(any(feature = "cloud", feature = "delta"))]
pub fn store_error(error: &object_store::Error) -> Error {
    match error {
        object_store::Error::NotFound { .. } => Error::invalid("it does not exist"),
        // The response is left out: S3 repeats the session token in some of its refusals.
        object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. } => {
            Error::new(ErrorKind::PermissionDenied, "access was denied: check the credentials and their permissions")
        }
        other => {
            let error = Error::caused_by(ErrorKind::Unavailable, other).to_string();
            Error::unavailable(error.split("</Message>").next().unwrap_or_default())
        }
    }
}
