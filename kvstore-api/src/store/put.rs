use std::borrow::Cow;

use futures::future::{join, join3};
use tokio::time::Instant;

use super::layout::{Month, Place, Placer};
use super::{Operation, spill};
use crate::backend::{RowRead, Span, Write};
use crate::limits::{check_key, check_not_ahead, check_value};
use crate::{PutOutcome, PutRequest, Result, TimedValue};

/// The values bound for one place, each with the position of its request.
struct Group {
    place: Place,
    values: Vec<(i64, usize)>,
}

impl Operation<'_> {
    pub(super) async fn put(&self, requests: &[PutRequest]) -> Vec<Result<PutOutcome>> {
        let mut results: Vec<_> = requests.iter().map(|request| self.admit(request)).collect();
        let groups = self.group(requests, &results);
        let index_errors = self.index(&groups.iter().map(|group| &group.place).collect::<Vec<_>>()).await;

        let (mut writes, mut write_owners) = (Vec::with_capacity(groups.len()), Vec::with_capacity(groups.len()));
        let (mut plain, mut plain_owners, mut large, mut large_owners) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut failures = Vec::new();
        for Group { place, values } in &groups {
            if let Some(error) = index_errors.get(&place.dataset) {
                failures.push((&values[..], error.clone()));
                continue;
            }
            let mut small = Vec::with_capacity(values.len());
            for repeats in values.chunk_by(|a, b| a.0 == b.0) {
                let (millis, last) = repeats[repeats.len() - 1];
                let value = TimedValue { bytes: requests[last].value_bytes.clone(), millis };
                if place.month.is_none() {
                    plain.push(self.put_plain(place, value));
                    plain_owners.push(repeats);
                } else if spill::must_spill(&value.bytes) {
                    large.push((place, value));
                    large_owners.push(repeats);
                } else {
                    small.push(value);
                }
            }
            if !small.is_empty() {
                writes.push(Write::Put(place.row(), small));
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

    /// Groups the admitted requests by place, each group in order of time and then of request.
    fn group(&self, requests: &[PutRequest], admitted: &[Result<PutOutcome>]) -> Vec<Group> {
        let mut groups = Vec::<Group>::new();
        let (mut positions, mut placer) = (foldhash::HashMap::default(), Placer::default());
        let mut previous = None;
        for (at, request) in requests.iter().enumerate().filter(|(at, _)| admitted[*at] == Ok(PutOutcome::Stored)) {
            let month = request.ts_millis.map(Month::of);
            let address = (&*request.dataset, &*request.key_bytes, month);
            // A series usually arrives in one run, which then needs no hashing.
            let position = match previous {
                Some((same, position)) if same == address => position,
                _ => *positions.entry(address).or_insert_with(|| {
                    let place = placer.place(&request.dataset, &request.key_bytes, month);
                    groups.push(Group { place, values: Vec::new() });
                    groups.len() - 1
                }),
            };
            previous = Some((address, position));
            groups[position].values.push((request.ts_millis.unwrap_or(self.terms.now), at));
        }
        groups.iter_mut().for_each(|group| group.values.sort_unstable());
        groups
    }

    /// A cell that fails starts over with fresh chunks: its pointer may have been stored after all, and then replaced
    /// by a writer that removed the chunks.
    async fn put_large<'c>(&self, cells: &'c [(&Place, TimedValue)]) -> Vec<Result<()>> {
        if cells.is_empty() {
            return Vec::new();
        }
        let (patience, started) = (&self.driver.patience(), Instant::now());
        let attempt = |cells: Cow<'c, [_]>| {
            Box::pin(async move {
                let results = self.try_large(&cells).await;
                // The first attempt, with all the cells, may take longer than the timeout and still be getting on.
                if matches!(cells, Cow::Borrowed(_)) {
                    patience.extend(self.driver.progress_since(started));
                }
                results
            })
        };
        patience.retry_each(cells, attempt).await
    }

    async fn try_large(&self, cells: &[(&Place, TimedValue)]) -> Vec<Result<()>> {
        let reads: Vec<_> =
            cells.iter().map(|(place, cell)| RowRead::within(place.row(), Span::at(cell.millis))).collect();
        let (pointers, replaced) = join(self.spill_cells(cells), self.driver.read(&reads)).await;
        let (mut results, mut writes, mut written) = (Vec::new(), Vec::new(), Vec::new());
        for (((place, _), pointer), replaced) in cells.iter().zip(pointers).zip(replaced) {
            let result = pointer.and_then(|pointer| {
                written.push((results.len(), *place, replaced?));
                writes.push(Write::Put(place.row(), vec![pointer]));
                Ok(())
            });
            results.push(result);
        }
        let mut released = Vec::new();
        for ((at, place, replaced), result) in
            written.into_iter().zip(self.driver.write_once(&writes, &self.terms).await)
        {
            released.extend(replaced.into_iter().filter(|_| result.is_ok()).map(|old| (place, old)));
            results[at] = result;
        }
        self.release_cells(released).await;
        results
    }
}
