//! The raw store, and looking after it.

pub(crate) mod admin;
mod import;
pub(crate) mod kv;
mod url;
