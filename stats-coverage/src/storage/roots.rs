//! Where the roots of streams are kept.

use std::sync::Arc;

use kvstore_api::{Bytes, GetRequest, KVStore, KVStoreExt, ListRequest, SwapRequest};
use stats_core::{ErrorKind, Result};

use crate::formats;
use crate::stream::Stream;

const DATASET: &str = "COVERAGE";
/// What follows a stream's name in the key of its root.
const KEY_SUFFIX: &str = "#root";

impl Stream {
    /// The names of the store's streams, in order.
    pub async fn list(store: &Arc<dyn KVStore>) -> Result<Vec<String>> {
        let keys = store.list_all(ListRequest::new(DATASET, "")).await?;
        let requests = keys.into_iter().map(|key| GetRequest::new(DATASET, key)).collect();
        let mut streams = Vec::new();
        for response in store.multi_get(requests).await {
            let key = String::from_utf8_lossy(&response.request.key_bytes);
            if let (Some(name), Some(root)) = (key.strip_suffix(KEY_SUFFIX), response.values?.pop())
                && is_listed(&root.bytes)?
            {
                streams.push(name.to_owned());
            }
        }
        streams.sort();
        Ok(streams)
    }

    pub(super) async fn stored_root(&self) -> Result<Option<Bytes>> {
        Ok(self.store.get(GetRequest::new(DATASET, self.root_key())).await?.pop().map(|value| value.bytes))
    }

    /// Stores `new` if the root still has the `expected` bytes, and says whether it did.
    pub(super) async fn swap_stored_root(&self, expected: Option<Bytes>, new: Bytes) -> Result<bool> {
        Ok(self.store.compare_and_swap(SwapRequest::new(DATASET, self.root_key(), expected, Some(new))).await?)
    }

    fn root_key(&self) -> String {
        format!("{}{KEY_SUFFIX}", self.name())
    }
}

fn is_listed(root: &[u8]) -> Result<bool> {
    match formats::root::decode(root) {
        // Whoever opens that stream is refused. Failing here would hide all the others too.
        Err(error) if error.kind() == ErrorKind::NewerFormat => Ok(true),
        root => Ok(root?.published),
    }
}
