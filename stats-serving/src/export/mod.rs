//! The ways counts leave the process.

#[cfg(feature = "prometheus")]
pub(crate) mod endpoint;
mod exporter;
mod figures;
mod instruments;
#[cfg(feature = "otlp")]
pub(crate) mod otlp;
pub(crate) mod provider;
pub(crate) mod text;

pub(crate) use self::exporter::{Exporter, Nowhere};
