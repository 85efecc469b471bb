use std::collections::HashMap;

use futures::future::join;

use super::layout::{Month, Place};
use super::plain::Expect;
use super::{Operation, spill};
use crate::backend::Write;
use crate::kv_store::only;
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

        // Small cells travel in batches; plain and large values take several steps each.
        let (mut writes, mut write_owners) = (Vec::with_capacity(groups.len()), Vec::with_capacity(groups.len()));
        let (mut jobs, mut job_owners) = (Vec::new(), Vec::new());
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
                if place.month.is_none() || spill::must_spill(&value.bytes) {
                    jobs.push(self.put_alone(place, value));
                    job_owners.push(repeats);
                } else {
                    small.push(value);
                }
            }
            if !small.is_empty() {
                writes.push(Write::Put(place.row(), small));
                write_owners.push(&values[..]);
            }
        }
        let (written, done) = join(self.driver.write(writes, &self.terms), self.driver.each(jobs)).await;
        let outcomes = write_owners.into_iter().zip(written).chain(job_owners.into_iter().zip(done));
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
        let mut positions = HashMap::new();
        let mut previous = None;
        for (at, request) in requests.iter().enumerate().filter(|(at, _)| admitted[*at] == Ok(PutOutcome::Stored)) {
            let month = request.ts_millis.map(Month::of);
            let address = (&*request.dataset, &*request.key_bytes, month);
            // A series usually arrives in one run, which then needs no hashing.
            let position = match previous {
                Some((same, position)) if same == address => position,
                _ => *positions.entry(address).or_insert_with(|| {
                    let place = Place { month, ..Place::plain(&request.dataset, request.key_bytes.clone()) };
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

    /// Writes a plain or large value at a place that is already indexed.
    ///
    /// A failed attempt starts over with fresh chunks: its pointer may have been stored after all, and then replaced
    /// by a writer that removed the chunks.
    pub(super) async fn put_alone(&self, place: &Place, value: TimedValue) -> Result<()> {
        if place.month.is_none() {
            return self.driver.repeat(|| self.replace_plain(place, &Expect::Anything, Some(&value))).await.map(drop);
        }
        self.driver.repeat(|| self.put_large_cell(place, &value)).await
    }

    async fn put_large_cell(&self, place: &Place, value: &TimedValue) -> Result<()> {
        let (pointer, replaced) = join(self.spill(place, value), self.stored_at(place, value.millis)).await;
        let (write, replaced) = ([Write::Put(place.row(), vec![pointer?])], replaced?);
        only(self.driver.attempt(&self.driver.patience(), self.driver.backend.write(&write, &self.terms)).await?)?;
        if let Some(replaced) = replaced {
            self.release(place, &replaced).await;
        }
        Ok(())
    }
}
