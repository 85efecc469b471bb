//! `featwatch.yaml`.

mod file;
mod loaded;
mod yaml;

pub use loaded::Config;
#[cfg(feature = "tables")]
pub(crate) use loaded::ConfiguredSource;
