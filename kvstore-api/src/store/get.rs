//! Reading keys.
//!
//! A read without bounds first looks for a plain value. Timed cells are read from the row of each month in the range.
//! Pointers among the results are replaced with their large values last.

use super::large_values;
use super::layout::{Address, AddressMaker, Month};
use super::operation::Operation;
use crate::backend::{Row, RowRead, Span};
use crate::limits::check_key;
use crate::{GetRequest, Result, TimedValue};

/// A range that ends within this time before now is taken to have hardly any cells after it.
const RECENT_MILLIS: i64 = 60_000;

impl RowRead {
    /// The timestamps of a row's newest cells.
    pub(super) fn newest(row: Row, count: usize) -> Self {
        Self { row, span: Span::ALL, limit: count, values: false }
    }

    /// The cells in `span`, whatever the store's cell cap.
    pub(super) fn within(row: Row, span: Span) -> Self {
        Self { row, span, limit: i32::MAX as usize, values: true }
    }

    pub(super) fn with_values(self) -> Self {
        Self { values: true, ..self }
    }
}

impl Operation<'_> {
    pub(super) async fn get(&self, requests: &[GetRequest]) -> Vec<Result<Vec<TimedValue>>> {
        let mut maker = AddressMaker::default();
        let keys: Vec<_> = requests.iter().map(|r| maker.address(&r.dataset, &r.key_bytes, None)).collect();
        let mut answers: Vec<_> =
            keys.iter().map(|key| check_key(&key.dataset, &key.key).map(|()| Vec::new())).collect();

        let is_unbounded = |at: &usize| requests[*at].start_ts_millis.or(requests[*at].end_ts_millis).is_none();
        let unbounded: Vec<_> = (0..requests.len()).filter(|at| answers[*at].is_ok()).filter(is_unbounded).collect();
        let rows: Vec<_> = unbounded.iter().map(|at| keys[*at].row()).collect();
        let mut is_plain = vec![false; requests.len()];
        for (at, plain) in unbounded.into_iter().zip(self.driver.read_plain(&rows).await) {
            is_plain[at] = matches!(plain, Ok(Some(_)));
            answers[at] = plain.map(|plain| plain.map(|plain| plain.value).into_iter().collect());
        }

        let (timed, spans): (Vec<_>, Vec<_>) = (0..requests.len())
            .filter(|at| answers[*at].is_ok() && !is_plain[*at])
            .filter_map(|at| Some((at, self.live_span(requests[at].start_ts_millis, requests[at].end_ts_millis)?)))
            .map(|(at, span)| (at, (&keys[at], span)))
            .unzip();
        for (at, cells) in timed.into_iter().zip(self.stored_cells(&spans).await) {
            answers[at] = cells;
        }
        self.resolve_all(&keys, &is_plain, &mut answers).await;
        answers
    }

    /// The part of a range in which cells can be live, if any.
    pub(super) fn live_span(&self, start: Option<i64>, end: Option<i64>) -> Option<Span> {
        let (oldest, newest) = self.terms.retention.window(self.terms.now).into_inner();
        let span = Span { start: start.unwrap_or(oldest).max(oldest), end: end.unwrap_or(newest).min(newest) };
        (span.start <= span.end).then_some(span)
    }

    /// The live cells of each key within its span, oldest first, with large values still as pointers.
    pub(super) async fn stored_cells(&self, keys: &[(&Address, Span)]) -> Vec<Result<Vec<TimedValue>>> {
        let months = self.months(keys).await;
        let cap = self.terms.retention.max_cells;
        let mut reads = Vec::with_capacity(keys.len());
        let mut row_counts = Vec::with_capacity(keys.len());
        for ((key, wanted), months) in keys.iter().zip(months) {
            row_counts.push(months.map(|months| {
                let (span, newer) = self.plan(*wanted, months.last());
                let rows = months.iter().map(|month| key.row_in(*month));
                reads.extend(rows.map(|row| RowRead { row, span, limit: cap, values: true }));
                let count = newer.map(|span| RowRead { span, ..self.capped_read(&key.at(wanted.end)) });
                reads.extend(count);
                (months.len(), newer.is_some())
            }));
        }
        let mut answers = self.driver.read(&reads).await.into_iter();
        let join_rows = |((_, wanted), row_count): (&(&Address, Span), Result<(usize, bool)>)| {
            let (rows, counted) = row_count?;
            let mut cells = Vec::new();
            let mut last_row = 0;
            let mut failure = None;
            for (nth, answer) in answers.by_ref().take(rows + usize::from(counted)).enumerate() {
                match answer {
                    Err(error) => failure = Some(error),
                    Ok(newer) if nth == rows => {
                        let past_cap = (last_row + newer.len()).saturating_sub(cap).min(last_row);
                        cells.drain(cells.len() - last_row..cells.len() - last_row + past_cap);
                    }
                    Ok(mut row) => {
                        row.reverse();
                        last_row = row.len();
                        if cells.is_empty() { cells = row } else { cells.append(&mut row) }
                    }
                }
            }
            cells.truncate(cells.partition_point(|cell: &TimedValue| cell.millis <= wanted.end));
            failure.map_or(Ok(cells), Err)
        };
        keys.iter().zip(row_counts).map(join_rows).collect()
    }

    /// The span to read, and perhaps a later span whose cells must be counted.
    ///
    /// A row shows only its newest cells, up to the cap. If the backend does not enforce that, cells newer than
    /// `wanted` may push some of the wanted ones out, so their number has to be known.
    fn plan(&self, wanted: Span, last_month: Option<&Month>) -> (Span, Option<Span>) {
        let uncapped = last_month.filter(|_| !self.driver.limits.caps_rows);
        let row_end = uncapped.map_or(wanted.end, |month| month.span().end);
        if wanted.end >= row_end {
            (wanted, None)
        } else if wanted.end >= self.terms.now - RECENT_MILLIS {
            // Hardly anything is newer, so reading on is cheaper than counting.
            (Span { end: row_end, ..wanted }, None)
        } else {
            (wanted, Some(Span { start: wanted.end + 1, end: row_end }))
        }
    }

    /// Replaces every pointer among `answers` with its value.
    async fn resolve_all(&self, keys: &[Address], is_plain: &[bool], answers: &mut [Result<Vec<TimedValue>>]) {
        let mut positions = Vec::new();
        let mut jobs = Vec::new();
        for (at, answer) in answers.iter().enumerate() {
            for (nth, cell) in
                answer.iter().flatten().enumerate().filter(|(_, cell)| large_values::is_pointer(&cell.bytes))
            {
                let address = if is_plain[at] { keys[at].clone() } else { keys[at].at(cell.millis) };
                let cell = cell.clone();
                positions.push((at, nth));
                jobs.push(async move { self.resolve(&address, cell).await });
            }
        }
        // Backwards, so that removing a cell does not move those still to be replaced.
        for ((at, nth), resolved) in positions.into_iter().zip(self.driver.each(jobs).await).rev() {
            match (&mut answers[at], resolved) {
                (Ok(cells), Ok(Some(cell))) => cells[nth] = cell,
                (Ok(cells), Ok(None)) => drop(cells.remove(nth)),
                (answer, Err(error)) => *answer = Err(error),
                (Err(_), Ok(_)) => {}
            }
        }
    }
}
