//! The handle of a stream. Its other methods are in the modules that implement them.

use std::fmt;
use std::sync::Arc;

use kvstore_api::KVStore;
use stats_core::{Error, Result, names};

use crate::limits::MAX_NAME_BYTES;

/// A named series of samples in a store. It holds no state of its own, so it is cheap to make and always current.
#[derive(Clone)]
pub struct Stream {
    pub(crate) store: Arc<dyn KVStore>,
    name: Arc<str>,
}

impl Stream {
    /// The stream of that name, which its first ingest creates.
    pub fn new(store: Arc<dyn KVStore>, name: &str) -> Result<Self> {
        let name = names::normalize(name);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            let rule = format!("a stream's name has 1 to {MAX_NAME_BYTES} bytes and no control characters");
            return Err(Error::invalid(rule));
        }
        Ok(Self { store, name: name.into() })
    }

    /// The stream's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("name", &self.name).finish_non_exhaustive()
    }
}
