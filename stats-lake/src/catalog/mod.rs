//! Finds tables by name in a REST, SQL or AWS Glue catalog.

mod connection;
#[cfg(feature = "catalogs")]
mod glue;
#[cfg(feature = "catalogs")]
mod http;
mod lookup;
#[cfg(feature = "catalogs")]
mod rest;
#[cfg(feature = "catalogs")]
mod sql;
#[cfg(feature = "catalogs")]
mod url;

pub use connection::Catalog;
