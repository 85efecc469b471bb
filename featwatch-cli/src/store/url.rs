//! An argument that must not be printed.

use std::fmt;

/// A store URL, which may hold a password.
#[derive(Clone)]
pub(crate) struct Url(pub(super) String);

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
