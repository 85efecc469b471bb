//! Finding out how long a store really keeps cells.
//!
//! A `KVStore` that does not implement `retention` claims the longest one, although it may keep far less. A writer must
//! know the truth. Otherwise it would publish hours that the store has refused, and record too late an expiry for the
//! others, which readers would then report as lost. Readers need not ask, as they go by the recorded expiry.

use kvstore_api::{DeleteRequest, KVStore, KVStoreExt, PutOutcome, PutRequest, Retention};
use stats_core::Result;
use stats_core::time::{HOUR, MINUTE};

use super::objects::DATASET;
use crate::stream::Stream;

/// The keys of objects start with a hexadecimal digit, so none is like this.
const PROBE_KEY: &str = "~retention#probe";

impl Stream {
    /// The store's retention. If it claims the longest, this writes a few cells to see which of them it keeps.
    pub(crate) async fn verified_retention(&self) -> Result<Retention> {
        let claimed = self.store.retention().await?;
        if claimed != Retention::LONGEST {
            return Ok(claimed);
        }
        let measured = measure_hours(&*self.store).await?;
        // What a failure leaves expires by itself.
        self.store.delete(DeleteRequest::new(DATASET, PROBE_KEY)).await.ok();
        let Some(hours) = measured else { return Ok(claimed) };
        tracing::debug!(hours, "the store keeps less than the retention that it reports");
        Ok(Retention { ttl_millis: hours * HOUR, ..claimed })
    }
}

/// For how many whole hours the store keeps a cell. `None` if it keeps everything since 1970.
async fn measure_hours(store: &dyn KVStore) -> Result<Option<i64>> {
    let now = store.now_millis();
    let keeps = async |hours: i64| -> Result<bool> {
        // The minute allows for the time that the search takes.
        let probe = PutRequest::new(DATASET, PROBE_KEY, "?").at(now - hours * HOUR + MINUTE);
        Ok(store.put(probe).await? == PutOutcome::Stored)
    };
    let mut kept = 1;
    let mut refused = now.min(Retention::MAX_TTL_MILLIS) / HOUR;
    if keeps(refused).await? {
        return Ok(None);
    }
    while refused - kept > 1 {
        let middle = kept.midpoint(refused);
        if keeps(middle).await? {
            kept = middle;
        } else {
            refused = middle;
        }
    }
    Ok(Some(kept))
}
