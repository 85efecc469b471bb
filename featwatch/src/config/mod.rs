//! `featwatch.yaml`.

mod file;
mod ingest;
mod loaded;
mod yaml;

pub use loaded::Config;
#[cfg(feature = "tables")]
pub(crate) use loaded::ConfiguredSource;
