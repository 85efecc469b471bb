//! Reads data where it lies: object storage, and the Parquet files in it.

#![allow(missing_docs, missing_debug_implementations)]

#[cfg(any(feature = "cloud", feature = "catalogs"))]
pub mod aws;
pub mod field;
pub mod figures;
pub mod parquet;
pub mod storage;
pub mod work;
