//! What a file system, a bucket and a folder in memory have in common.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use stats_core::Result;

/// A place that holds files.
pub(super) trait Volume: Send + Sync {
    fn stream(&self, path: &str) -> Result<Box<dyn Read + Send>>;

    /// The file's size and its last `length` bytes, or all of them.
    fn tail(&self, path: &str, length: u64) -> Result<(u64, Bytes)>;

    fn ranges(&self, path: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>>;

    /// How many bytes are cheaper to read in vain than one more request is.
    fn spare_bytes(&self) -> u64;

    /// How many bytes are best asked for together. By default so few that they are still in the cache when they are used.
    fn batch_bytes(&self) -> u64 {
        256 << 10
    }

    /// The files in a folder whose names are `wanted`. A folder that does not exist has none.
    fn list(&self, folder: &str, wanted: fn(&str) -> bool) -> Result<Vec<Listed>>;

    /// The file at `path`, under its own name. `None` if there is no file, as where there is a folder.
    fn file(&self, path: &str) -> Result<Option<Listed>>;

    /// Whether there is anything in a folder.
    fn has_files(&self, folder: &str) -> Result<bool>;

    /// The files at any depth below a folder, in no order. A folder whose name is not `entered` may be given as an
    /// empty file in place of its content.
    fn walk(&self, folder: &str, entered: fn(&str) -> bool) -> Result<Vec<Listed>>;

    /// The same volume for `delta_kernel`, which is to read the table in a folder.
    #[cfg(feature = "delta")]
    fn store(&self, _folder: &str) -> Result<std::sync::Arc<dyn object_store::ObjectStore>> {
        Err(stats_core::Error::invalid("it cannot hold a Delta table"))
    }
}

/// A file in a folder.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    /// Its path within the folder.
    pub name: String,
    /// In bytes.
    pub size: u64,
    pub(crate) modified_millis: i64,
    /// Changes when it is written again.
    pub version: u64,
}
