//! Blocking reads of local files and of objects in S3, GCS and Azure.
//!
//! A [`Storage`] turns a location, which is a path or a URL, into an [`Object`] that can be read.

mod access;
#[cfg(feature = "cloud")]
mod cloud;
mod error;
pub(crate) mod grants;
mod local;
mod memory;
mod open_file;
pub mod path;
mod volume;
mod walk;

pub use access::{Object, Storage};
pub use error::io_error;
#[cfg(feature = "delta")]
pub(crate) use error::store_error;
pub use volume::Listed;
pub use walk::walk_folders;
