//! Deleting keys and time ranges, together with the chunks of their large values.

use super::large_values;
use super::layout::Address;
use super::operation::Operation;
use super::plain::Precondition;
use crate::backend::{RowRead, Span, Write};
use crate::limits::check_key;
use crate::{DeleteRequest, Result, TimedValue};

/// A span of one row to delete. `owner` is the position of the request that asked for it.
pub(super) struct SpanDeletion {
    pub(super) owner: usize,
    pub(super) address: Address,
    pub(super) span: Span,
}

impl Operation<'_> {
    pub(super) async fn delete(&self, requests: &[DeleteRequest]) -> Vec<Result<()>> {
        let keys: Vec<_> = requests.iter().map(|r| Address::plain(&r.dataset, r.key_bytes.clone())).collect();
        let mut results: Vec<_> = keys.iter().map(|key| check_key(&key.dataset, &key.key)).collect();

        let (owners, spans): (Vec<_>, Vec<_>) = (0..requests.len())
            .filter(|at| results[*at].is_ok())
            .filter_map(|at| Some((at, self.live_span(requests[at].start_ts_millis, requests[at].end_ts_millis)?)))
            .map(|(at, span)| (at, (&keys[at], span)))
            .unzip();
        let mut candidates = Vec::new();
        for ((owner, (key, span)), months) in owners.into_iter().zip(&spans).zip(self.months(&spans).await) {
            match months {
                Ok(months) => {
                    candidates.extend(months.iter().map(|m| SpanDeletion {
                        owner,
                        address: key.in_month(*m),
                        span: *span,
                    }));
                }
                Err(error) => results[owner] = Err(error),
            }
        }
        self.delete_cells(candidates, &mut results).await;

        let is_whole = |at: &usize| requests[*at].start_ts_millis.or(requests[*at].end_ts_millis).is_none();
        let whole: Vec<_> = (0..requests.len()).filter(|at| results[*at].is_ok()).filter(is_whole).collect();
        let deletions = whole.iter().map(|at| self.delete_plain(&keys[*at])).collect();
        for (at, result) in whole.iter().zip(self.driver.each(deletions).await) {
            results[*at] = result;
        }
        results
    }

    async fn delete_plain(&self, address: &Address) -> Result<()> {
        self.driver.retry_budget().retry(|| self.replace_plain(address, &Precondition::Anything, None)).await.map(drop)
    }

    async fn delete_cells(&self, candidates: Vec<SpanDeletion>, results: &mut [Result<()>]) {
        let reads: Vec<_> = candidates.iter().map(|candidate| self.capped_read(&candidate.address)).collect();
        let mut overflows = Vec::new();
        let mut erasures = Vec::new();
        for (candidate, cells) in candidates.into_iter().zip(self.driver.read(&reads).await) {
            match cells {
                Ok(cells) if cells.iter().any(|cell| candidate.span.contains(cell.millis)) => {
                    let overflow = self.span_past_cap(&cells);
                    overflows.extend(overflow.map(|span| SpanDeletion {
                        span,
                        address: candidate.address.clone(),
                        ..candidate
                    }));
                    erasures.push(candidate);
                }
                Ok(_) => {}
                Err(error) => results[candidate.owner] = Err(error),
            }
        }
        // Cells past the cap go first, or deleting newer ones would bring them back into view.
        self.erase(overflows, results).await;
        self.erase(erasures, results).await;
    }

    /// A read of the timestamps of the cells that are within the cap.
    pub(super) fn capped_read(&self, address: &Address) -> RowRead {
        RowRead::newest(address.row(), self.terms.retention.max_cells)
    }

    /// The span in which cells past the cap may lie, given the cells within it.
    pub(super) fn span_past_cap(&self, capped: &[TimedValue]) -> Option<Span> {
        let oldest = capped.get(self.terms.retention.max_cells - 1)?;
        (oldest.millis > 0).then(|| Span { start: 0, end: oldest.millis - 1 })
    }

    /// Deletes spans of rows with the chunks of their large values, except for owners that have already failed.
    pub(super) async fn erase(&self, mut erasures: Vec<SpanDeletion>, results: &mut [Result<()>]) {
        erasures.retain(|erasure| results[erasure.owner].is_ok());
        let reads: Vec<_> =
            erasures.iter().map(|erasure| RowRead::within(erasure.address.row(), erasure.span)).collect();
        let mut writes = Vec::new();
        let mut owners = Vec::new();
        let mut pointers = Vec::new();
        for (erasure, cells) in erasures.iter().zip(self.driver.read(&reads).await) {
            match cells {
                Ok(cells) if cells.is_empty() => {}
                Ok(cells) => {
                    writes.push(Write::Delete(erasure.address.row(), erasure.span));
                    owners.push(erasure.owner);
                    pointers
                        .extend(cells.into_iter().filter(|c| large_values::is_pointer(&c.bytes)).map(|c| (erasure, c)));
                }
                Err(error) => results[erasure.owner] = Err(error),
            }
        }
        for (owner, result) in owners.into_iter().zip(self.driver.write(writes, &self.terms).await) {
            if result.is_err() {
                results[owner] = result;
            }
        }
        pointers.retain(|(erasure, _)| results[erasure.owner].is_ok());
        self.remove_cell_chunks(pointers.into_iter().map(|(erasure, pointer)| (&erasure.address, pointer)).collect())
            .await;
    }
}
