//! Plain values.
//!
//! Every change to one is conditional, for two reasons. The writer then knows exactly which value it replaced, and so
//! which chunks to remove. And Cassandra misbehaves when ordinary writes are mixed with its lightweight transactions.

use bytes::Bytes;

use super::chunk_ledger::USABLE_MILLIS;
use super::large_values;
use super::layout::Address;
use super::operation::Operation;
use crate::limits::{check_key, check_value};
use crate::{Error, Result, SwapRequest, TimedValue};

/// What a change requires of the value that it replaces.
pub(super) enum Precondition {
    Anything,
    Exactly(Option<Bytes>),
}

impl Precondition {
    fn accepts(&self, stored: Option<&TimedValue>) -> Result<bool> {
        match (self, stored) {
            (Self::Anything, _) | (Self::Exactly(None), None) => Ok(true),
            (Self::Exactly(Some(value)), Some(stored)) => large_values::stands_for(&stored.bytes, value),
            (Self::Exactly(_), _) => Ok(false),
        }
    }
}

impl Operation<'_> {
    pub(super) async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        check_key(&request.dataset, &request.key_bytes)?;
        let address = Address::plain(&request.dataset, request.key_bytes);
        let new = request.new.map(|bytes| TimedValue { bytes, millis: self.terms.now });
        if let Some(new) = &new {
            check_value(&new.bytes)?;
            self.index(&[&address]).await.into_values().next().map_or(Ok(()), Err)?;
        }
        self.replace_plain(&address, &Precondition::Exactly(request.expected), new.as_ref()).await
    }

    /// Sets a plain value whose address is already in the index. A failed attempt starts over with fresh chunks.
    pub(super) async fn put_plain(&self, address: &Address, value: TimedValue) -> Result<()> {
        let attempt = || Box::pin(self.replace_plain(address, &Precondition::Anything, Some(&value)));
        self.driver.retry_budget().retry(attempt).await.map(drop)
    }

    /// Sets or removes a plain value if it is as expected, and says whether it did. Its address must already be in the
    /// index.
    pub(super) async fn replace_plain(
        &self,
        address: &Address,
        expect: &Precondition,
        new: Option<&TimedValue>,
    ) -> Result<bool> {
        let row = address.row();
        let budget = self.driver.retry_budget();
        let mut staged = None;
        let outcome = loop {
            let old = self.driver.plain(&row).await?;
            if !expect.accepts(old.as_ref().map(|old| &old.value))? {
                break Ok(false);
            }
            if let (Some(new), None) = (new, &staged) {
                let is_large = large_values::needs_chunks(&new.bytes);
                staged =
                    Some(if is_large { Box::pin(self.write_plain_chunks(address, new)).await? } else { new.clone() });
            }
            if is_pointer(staged.as_ref()) && self.clock.now_millis() - self.terms.now > USABLE_MILLIS {
                break Err(Error::unavailable("the write of a large value was held up for hours"));
            }
            if self.driver.swap(&row, old.as_ref(), staged.clone()).await? {
                let old = old.map(|old| old.value);
                if is_pointer(old.as_ref()) || is_pointer(staged.as_ref()) {
                    Box::pin(self.clean_up_chunks(address, old)).await;
                }
                return Ok(true);
            }
            if !budget.wait().await {
                break Err(Error::unavailable("other clients keep changing this value"));
            }
        };
        if is_pointer(staged.as_ref()) {
            Box::pin(self.clean_up_chunks(address, staged)).await;
        }
        outcome
    }
}

fn is_pointer(stored: Option<&TimedValue>) -> bool {
    stored.is_some_and(|stored| large_values::is_pointer(&stored.bytes))
}
