//! The raw store, and looking after it.

pub(crate) mod admin;
pub(crate) mod kv;
