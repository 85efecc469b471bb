//! The raw store, and looking after it.

pub(crate) mod admin;
mod import;
pub(crate) mod kv;

use std::fmt;

/// A store URL, which may hold a password.
#[derive(Clone)]
pub(crate) struct Url(String);

impl From<String> for Url {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Url")
    }
}
