//! Plain values. Every change to one is conditional, so that it knows exactly which chunks it has made unreachable,
//! and so that Cassandra never sees ordinary writes mixed with lightweight transactions.

use bytes::Bytes;

use super::layout::Place;
use super::ledger::USABLE_MILLIS;
use super::{Operation, spill};
use crate::limits::{check_key, check_value};
use crate::{Error, Result, SwapRequest, TimedValue};

/// What a change requires of the value that it replaces.
pub(super) enum Expect {
    Anything,
    Exactly(Option<Bytes>),
}

impl Expect {
    fn accepts(&self, stored: Option<&TimedValue>) -> Result<bool> {
        match (self, stored) {
            (Self::Anything, _) | (Self::Exactly(None), None) => Ok(true),
            (Self::Exactly(Some(value)), Some(stored)) => spill::stands_for(&stored.bytes, value),
            (Self::Exactly(_), _) => Ok(false),
        }
    }
}

impl Operation<'_> {
    pub(super) async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        check_key(&request.dataset, &request.key_bytes)?;
        let place = Place::plain(&request.dataset, request.key_bytes);
        let new = request.new.map(|bytes| TimedValue { bytes, millis: self.terms.now });
        if let Some(new) = &new {
            check_value(&new.bytes)?;
            self.index(&[&place]).await.into_values().next().map_or(Ok(()), Err)?;
        }
        self.replace_plain(&place, &Expect::Exactly(request.expected), new.as_ref()).await
    }

    /// Sets the plain value at an indexed place. A failed attempt starts over with fresh chunks, as a large cell's does.
    pub(super) async fn put_plain(&self, place: &Place, value: TimedValue) -> Result<()> {
        let attempt = || Box::pin(self.replace_plain(place, &Expect::Anything, Some(&value)));
        self.driver.patience().retry(attempt).await.map(drop)
    }

    /// Sets or removes the plain value at an indexed place if it is as expected, and says whether it did.
    pub(super) async fn replace_plain(&self, place: &Place, expect: &Expect, new: Option<&TimedValue>) -> Result<bool> {
        let row = place.row();
        let patience = self.driver.patience();
        let mut staged = None;
        let outcome = loop {
            let old = self.driver.plain(&row).await?;
            if !expect.accepts(old.as_ref().map(|old| &old.value))? {
                break Ok(false);
            }
            if let (Some(new), None) = (new, &staged) {
                let is_large = spill::must_spill(&new.bytes);
                staged = Some(if is_large { Box::pin(self.spill_plain(place, new)).await? } else { new.clone() });
            }
            if is_pointer(staged.as_ref()) && self.clock.now_millis() - self.terms.now > USABLE_MILLIS {
                break Err(Error::unavailable("the write of a large value was held up for hours"));
            }
            if self.driver.swap(&row, old.as_ref(), staged.clone()).await? {
                let old = old.map(|old| old.value);
                if is_pointer(old.as_ref()) || is_pointer(staged.as_ref()) {
                    Box::pin(self.tidy(place, old)).await;
                }
                return Ok(true);
            }
            if !patience.wait().await {
                break Err(Error::unavailable("other clients keep changing this value"));
            }
        };
        if is_pointer(staged.as_ref()) {
            Box::pin(self.tidy(place, staged)).await;
        }
        outcome
    }
}

fn is_pointer(stored: Option<&TimedValue>) -> bool {
    stored.is_some_and(|stored| spill::is_pointer(&stored.bytes))
}
