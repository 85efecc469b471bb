//! Finds tables by name in a REST, SQL, AWS Glue or Hive catalog.

mod connection;
#[cfg(feature = "catalogs")]
mod glue;
#[cfg(feature = "catalogs")]
mod hive;
#[cfg(feature = "catalogs")]
mod http;
mod lookup;
#[cfg(feature = "catalogs")]
mod rest;
#[cfg(feature = "catalogs")]
mod rest_login;
mod secrets;
#[cfg(feature = "catalogs")]
mod sql;
#[cfg(feature = "catalogs")]
mod thrift_call;
#[cfg(feature = "catalogs")]
mod url;

pub use connection::Catalog;
