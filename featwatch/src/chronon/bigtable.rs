//! The import's two passes over the source: one that checks its timestamps, and one that copies.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use kvstore_api::backend::StoreUrl;
use kvstore_api::{DAY_MILLIS, GetRequest, KVStore, Progress, PutOutcome, PutRequest};
use kvstore_bigtable::{ChrononRow, ChrononTable};
use stats_core::{Error, Grain, Hint, Result};

use super::options::{ImportOptions, ImportSummary};

pub(super) async fn import(
    url: &StoreUrl,
    target: &dyn KVStore,
    options: &ImportOptions,
    progress: Progress<'_>,
) -> Result<ImportSummary> {
    let source = ChrononTable::new(url, &options.table)?;
    let retention = target.retention().await?;
    let limits = Limits { window: retention.window(target.now_millis()), max_cells: retention.max_cells };
    if !options.partial {
        let mut losses = Losses::default();
        for_each_page(&source, false, async |rows| {
            rows.into_iter().filter_map(RowHistory::of).for_each(|series| losses.add(&series, &limits));
            Ok(())
        })
        .await?;
        losses.check(target.now_millis())?;
    }

    let mut summary = ImportSummary::default();
    let mut tables = HashSet::new();
    for_each_page(&source, true, async |rows| {
        let count = rows.len();
        let mut page: Vec<_> = rows.into_iter().filter_map(RowHistory::of).collect();
        summary.other_rows += (count - page.len()) as u64;
        for series in &mut page {
            tables.insert(series.table.clone());
            let all = series.puts.len();
            series.puts.retain(|put| put.ts_millis.is_none_or(|ts| limits.window.contains(&ts)));
            series.puts.truncate(limits.max_cells);
            summary.not_stored += (all - series.puts.len()) as u64;
        }
        copy(page, target, options.overwrite, &mut summary).await?;
        progress(count as u64);
        Ok(())
    })
    .await?;
    Ok(ImportSummary { tables: tables.len(), ..summary })
}

async fn for_each_page(
    source: &ChrononTable,
    values: bool,
    mut visit: impl AsyncFnMut(Vec<ChrononRow>) -> Result<()>,
) -> Result<()> {
    let mut after = None;
    loop {
        let rows = source.rows_after(after.as_deref(), values).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = Some(last.key.clone());
        visit(rows).await?;
    }
}

async fn copy(page: Vec<RowHistory>, target: &dyn KVStore, overwrite: bool, summary: &mut ImportSummary) -> Result<()> {
    let (gets, page): (Vec<_>, Vec<_>) = page.into_iter().filter_map(|series| Some((series.get()?, series))).collect();
    let mut puts = Vec::new();
    for (series, response) in page.into_iter().zip(target.multi_get(gets).await) {
        let is_timed = response.request.start_ts_millis.is_some();
        let stored: HashMap<_, _> =
            response.values?.into_iter().map(|value| (is_timed.then_some(value.millis), value.bytes)).collect();
        for put in series.puts {
            match stored.get(&put.ts_millis) {
                Some(value) if *value == put.value_bytes => summary.unchanged += 1,
                Some(_) if !overwrite => summary.kept += 1,
                _ => puts.push(put),
            }
        }
    }
    for outcome in target.multi_put(puts).await {
        match outcome? {
            PutOutcome::Stored => summary.copied += 1,
            PutOutcome::Expired => summary.not_stored += 1,
        }
    }
    Ok(())
}

/// The puts that made one of Chronon's rows, newest first.
struct RowHistory {
    table: String,
    puts: Vec<PutRequest>,
}

impl RowHistory {
    /// Chronon's rows do not hold the dataset, but it always names that after the table.
    fn of(row: ChrononRow) -> Option<Self> {
        let row_key = String::from_utf8(row.key).ok()?;
        let (key, table, is_timed) = match row_key.rsplit_once('#')? {
            (table, "schema") => (&*row_key, table, false),
            (key, _month) => (key, key.strip_suffix("#NULL_COUNTS")?, true),
        };
        let put = |cell: kvstore_api::TimedValue| PutRequest {
            ts_millis: is_timed.then_some(cell.millis),
            ..PutRequest::new(format!("{table}_BATCH"), key.to_owned(), cell.bytes)
        };
        Some(Self { table: table.to_owned(), puts: row.cells.into_iter().map(put).collect() })
    }

    /// Asks for what the target has in its place.
    fn get(&self) -> Option<GetRequest> {
        let (newest, oldest) = (self.puts.first()?, self.puts.last()?);
        Some(GetRequest::new(&newest.dataset, newest.key_bytes.clone()).between(oldest.ts_millis, newest.ts_millis))
    }
}

/// What the target keeps.
struct Limits {
    window: RangeInclusive<i64>,
    max_cells: usize,
}

/// What the target would not keep: for each cause, how many values, and the worst of them with its table.
#[derive(Default)]
struct Losses {
    too_old: Loss,
    too_far_ahead: Loss,
    past_the_cap: Loss,
}

#[derive(Default)]
struct Loss {
    values: usize,
    worst: Option<(i64, String)>,
}

impl Loss {
    fn add(&mut self, values: usize, measure: i64, table: &str) {
        self.values += values;
        if self.worst.as_ref().is_none_or(|(worst, _)| measure > *worst) {
            self.worst = Some((measure, table.to_owned()));
        }
    }
}

impl Losses {
    fn add(&mut self, RowHistory { table, puts }: &RowHistory, limits: &Limits) {
        for ts in puts.iter().filter_map(|put| put.ts_millis) {
            if ts < *limits.window.start() {
                self.too_old.add(1, -ts, table);
            } else if ts > *limits.window.end() {
                self.too_far_ahead.add(1, ts, table);
            }
        }
        if puts.len() > limits.max_cells {
            self.past_the_cap.add(puts.len() - limits.max_cells, puts.len() as i64, table);
        }
    }

    fn check(self, now: i64) -> Result<()> {
        let mut causes = Vec::new();
        let mut hints = Vec::new();
        if let Loss { values, worst: Some((negated, table)) } = self.too_old {
            let (oldest, days) = (Grain::Day.label(-negated), (now + negated) / DAY_MILLIS + 2);
            causes.push(format!(
                "values older than its retention: {values}, the oldest of {oldest} in {table}. Keeping them takes a \
                 retention of at least {days}d, or of 100y so that they never age out"
            ));
            hints.push(Hint::LengthenRetention);
        }
        if let Loss { values, worst: Some((latest, table)) } = self.too_far_ahead {
            let latest = Grain::Day.label(latest);
            causes.push(format!("values more than 31 days ahead: {values}, the latest of {latest} in {table}"));
        }
        if let Loss { values, worst: Some((most, table)) } = self.past_the_cap {
            causes.push(format!("values past its cap: {values}, as a month of {table} has {most}"));
            hints.push(Hint::RaiseCellCap);
        }
        if causes.is_empty() {
            return Ok(());
        }
        let refusal = Error::invalid(format!(
            "nothing was imported, as the store would drop part of the history\n{}",
            causes.join("\n")
        ));
        hints.push(Hint::ImportPartly);
        Err(hints.into_iter().fold(refusal, Error::with_hint))
    }
}
