//! The bytes of everything that a stream stores.
//!
//! Each kind of record has a module here, with its own `Envelope` and private types that mirror the working types. The
//! encoding is `postcard`, which stores fields and variants by position. So a type here never changes once it is
//! released: a record grows by getting a new version, whose type stands beside the old one.
//!
//! A release that meets a version above its own refuses to go on, and leaves the record as it is.

pub(crate) mod cache;
mod common;
pub(crate) mod counters;
pub(crate) mod ledger;
pub(crate) mod lists;
pub(crate) mod manifest;
pub(crate) mod owners;
pub(crate) mod page;
pub(crate) mod root;
#[cfg(test)]
mod tests;
pub(crate) mod versions;
