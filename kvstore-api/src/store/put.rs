//! Writing values.
//!
//! Requests are grouped by row, and each row gets its index entry first. Small cells are then written in batches, while
//! plain values and large cells each take their own path.

use std::borrow::Cow;

use futures::future::{join, join3};
use tokio::time::Instant;

use super::large_values;
use super::layout::{Address, AddressMaker, Month};
use super::operation::Operation;
use crate::backend::{RowRead, Span, Write};
use crate::limits::{check_key, check_not_ahead, check_value};
use crate::{Error, PutOutcome, PutRequest, Result, TimedValue};

/// The values to write at one address, each as its timestamp and the position of its request.
struct PutGroup {
    address: Address,
    values: Vec<(i64, usize)>,
}

impl Operation<'_> {
    pub(super) async fn put(&self, requests: &[PutRequest]) -> Vec<Result<PutOutcome>> {
        let mut results: Vec<_> = requests.iter().map(|request| self.admit(request)).collect();
        let groups = self.group(requests, &results);
        let index_errors = self.index(&groups.iter().map(|group| &group.address).collect::<Vec<_>>()).await;

        let mut writes = Vec::with_capacity(groups.len());
        let mut write_owners = Vec::with_capacity(groups.len());
        let mut plain = Vec::new();
        let mut plain_owners = Vec::new();
        let mut large = Vec::new();
        let mut large_owners = Vec::new();
        let mut failures = Vec::new();
        for PutGroup { address, values } in &groups {
            if let Some(error) = index_errors.get(&address.dataset) {
                failures.push((&values[..], error.clone()));
                continue;
            }
            let mut small = Vec::with_capacity(values.len());
            for repeats in values.chunk_by(|a, b| a.0 == b.0) {
                let (millis, last) = repeats[repeats.len() - 1];
                let value = TimedValue { bytes: requests[last].value_bytes.clone(), millis };
                if address.month.is_none() {
                    plain.push(self.put_plain(address, value));
                    plain_owners.push(repeats);
                } else if large_values::needs_chunks(&value.bytes) {
                    large.push((address, value));
                    large_owners.push(repeats);
                } else {
                    small.push(value);
                }
            }
            if !small.is_empty() {
                writes.push(Write::Put(address.row(), small));
                write_owners.push(&values[..]);
            }
        }
        let (written, plain, large) =
            join3(self.driver.write(writes, &self.terms), self.driver.each(plain), self.put_large(&large)).await;
        let owners = write_owners.into_iter().chain(plain_owners).chain(large_owners);
        let outcomes = owners.zip(written.into_iter().chain(plain).chain(large));
        failures.extend(outcomes.filter_map(|(owners, outcome)| Some((owners, outcome.err()?))));
        for (owners, error) in failures {
            owners.iter().for_each(|(_, at)| results[*at] = Err(error.clone()));
        }
        results
    }

    /// What will become of a request if the database does its part.
    fn admit(&self, request: &PutRequest) -> Result<PutOutcome> {
        check_key(&request.dataset, &request.key_bytes)?;
        check_value(&request.value_bytes)?;
        let Some(millis) = request.ts_millis else { return Ok(PutOutcome::Stored) };
        check_not_ahead(millis, self.terms.now)?;
        let is_live = self.terms.retention.window(self.terms.now).contains(&millis);
        Ok(if is_live { PutOutcome::Stored } else { PutOutcome::Expired })
    }

    /// Groups the admitted requests by address. A group is sorted by time, and then by the position of the request.
    fn group(&self, requests: &[PutRequest], admitted: &[Result<PutOutcome>]) -> Vec<PutGroup> {
        let mut groups = Vec::<PutGroup>::new();
        let mut positions = foldhash::HashMap::default();
        let mut maker = AddressMaker::default();
        let mut previous = None;
        for (at, request) in requests.iter().enumerate().filter(|(at, _)| admitted[*at] == Ok(PutOutcome::Stored)) {
            let month = request.ts_millis.map(Month::of);
            let address = (&*request.dataset, &*request.key_bytes, month);
            // A series usually arrives in one run, which then needs no hashing.
            let position = match previous {
                Some((same, position)) if same == address => position,
                _ => *positions.entry(address).or_insert_with(|| {
                    let address = maker.address(&request.dataset, &request.key_bytes, month);
                    groups.push(PutGroup { address, values: Vec::new() });
                    groups.len() - 1
                }),
            };
            previous = Some((address, position));
            groups[position].values.push((request.ts_millis.unwrap_or(self.terms.now), at));
        }
        groups.iter_mut().for_each(|group| group.values.sort_unstable());
        groups
    }

    /// Writes large cells.
    ///
    /// A cell that fails starts over with fresh chunks. Its pointer may have been stored after all, and then replaced
    /// by another writer, who has removed the old chunks.
    async fn put_large<'c>(&self, cells: &'c [(&Address, TimedValue)]) -> Vec<Result<()>> {
        if cells.is_empty() {
            return Vec::new();
        }
        let budget = &self.driver.retry_budget();
        let started = Instant::now();
        let attempt = |cells: Cow<'c, [_]>| {
            Box::pin(async move {
                let results = self.try_large(&cells).await;
                // The first attempt has all the cells, so it may outlast the timeout while still making progress.
                if matches!(cells, Cow::Borrowed(_)) {
                    budget.extend(self.driver.progress_since(started));
                }
                results
            })
        };
        budget.retry_each(cells, Error::is_transient, attempt).await
    }

    async fn try_large(&self, cells: &[(&Address, TimedValue)]) -> Vec<Result<()>> {
        let reads: Vec<_> =
            cells.iter().map(|(address, cell)| RowRead::within(address.row(), Span::at(cell.millis))).collect();
        let (pointers, replaced) = join(self.write_cell_chunks(cells), self.driver.read(&reads)).await;
        let mut results = Vec::new();
        let mut writes = Vec::new();
        let mut written = Vec::new();
        for (((address, _), pointer), replaced) in cells.iter().zip(pointers).zip(replaced) {
            let result = pointer.and_then(|pointer| {
                written.push((results.len(), *address, replaced?));
                writes.push(Write::Put(address.row(), vec![pointer]));
                Ok(())
            });
            results.push(result);
        }
        let mut released = Vec::new();
        for ((at, address, replaced), result) in
            written.into_iter().zip(self.driver.write_once(&writes, &self.terms).await)
        {
            released.extend(replaced.into_iter().filter(|_| result.is_ok()).map(|old| (address, old)));
            results[at] = result;
        }
        self.remove_cell_chunks(released).await;
        results
    }
}
