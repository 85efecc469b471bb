//! A conditional write that can be repeated safely.
//!
//! A version is a fresh id followed by the ids of the versions before it. So when a reply is lost, the version found
//! afterwards tells whether the write was applied, even if others have written since.

use bytes::Bytes;
use uuid::Uuid;

use super::driver::Driver;
use super::large_values::is_pointer;
use crate::backend::{Plain, Row, Swap};
use crate::kv_store::only;
use crate::{Error, Result, TimedValue};

const UNKNOWN: &str = "the outcome of a conditional write is unknown";
const ID_BYTES: usize = 8;
/// Stands for the absence of a value.
const NO_VERSION: [u8; Plain::VERSION_BYTES] = [0; Plain::VERSION_BYTES];

impl Driver {
    pub(super) async fn plain(&self, row: &Row) -> Result<Option<Plain>> {
        only(self.read_plain(std::slice::from_ref(row)).await)
    }

    /// Like [`Self::plain`], but no half-done swap can take effect afterwards. It first sends a swap that cannot apply,
    /// which makes Cassandra finish or drop any such swap.
    pub(super) async fn settled_plain(&self, row: &Row) -> Result<Option<Plain>> {
        let futile = Swap { row: row.clone(), expected: Some(NO_VERSION.to_vec().into()), new: None };
        self.call(|| self.backend.swap(&futile)).await?;
        self.plain(row).await
    }

    /// Replaces `old`, which the caller has read, with `new`. False if something else has replaced it first.
    pub(super) async fn swap(&self, row: &Row, old: Option<&Plain>, new: Option<TimedValue>) -> Result<bool> {
        let expected = old.map(|plain| plain.version.clone());
        let new = new.map(|value| Plain { version: successor(expected.as_deref()), value });
        if expected.is_none() && new.is_none() {
            return Ok(true);
        }
        // A swap that creates a pointer is never sent twice. The first may have been applied and then deleted, along
        // with its chunks, and a deletion leaves no history that would show it.
        let is_single_use = expected.is_none() && new.as_ref().is_some_and(|new| is_pointer(&new.value.bytes));
        let swap = Swap { row: row.clone(), expected, new };
        let budget = self.retry_budget();
        let mut unanswered = None;
        loop {
            let error = match (self.attempt(&budget, self.backend.swap(&swap)).await, unanswered.clone()) {
                (Err(error), _) if error.is_throttled() && budget.wait().await => continue,
                (Err(error), None) if error.is_throttled() => return Err(error),
                (Err(error), _) if error.is_transient() => error,
                (Err(error), Some(_)) => return Err(Error::unavailable(error).context(UNKNOWN)),
                // The version may differ only because an earlier attempt of this same swap was applied.
                (Ok(false), Some(error)) => error,
                (result, _) => return result,
            };
            let unknown = error.context(UNKNOWN);
            let found = self.attempt(&budget, self.backend.read_plain(std::slice::from_ref(row))).await;
            if let Ok(found) = found.and_then(only).map(|found| found.map(|plain| plain.version))
                && found != swap.expected
            {
                if found.is_some() && found.as_ref() == swap.new.as_ref().map(|new| &new.version) {
                    // Redis shows a write before its replicas have it. Only an acknowledgement says that it will last.
                    let again = Swap { expected: found, ..swap };
                    return self.call_with(budget, || self.backend.swap(&again)).await.map(|_| true).or(Err(unknown));
                }
                return was_applied(&swap, found.as_deref())
                    .filter(|applied| *applied || !is_single_use)
                    .ok_or(unknown);
            }
            if is_single_use || !budget.wait().await {
                return Err(unknown);
            }
            unanswered = Some(error);
        }
    }
}

fn successor(version: Option<&[u8]>) -> Bytes {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    let history = version.unwrap_or_default().iter().chain(&NO_VERSION).copied();
    (high ^ low).to_be_bytes().into_iter().chain(history).take(Plain::VERSION_BYTES).collect()
}

/// Whether `swap` led to the version `found`, if its history reaches back far enough to tell.
fn was_applied(swap: &Swap, found: Option<&[u8]>) -> Option<bool> {
    let descends_from = |version: &[u8]| found.is_some_and(|f| f.chunks(ID_BYTES).any(|id| version.starts_with(id)));
    if swap.new.as_ref().is_some_and(|new| descends_from(&new.version)) {
        Some(true)
    } else {
        descends_from(swap.expected.as_deref().unwrap_or(&NO_VERSION)).then_some(false)
    }
}
