//! Writing with `MutateRows`, and swapping with `CheckAndMutateRow`.

use kvstore_api::backend::{Batch, Span, Swap, Write};
use kvstore_api::{Error, Result};
use tonic::Status;

use crate::client::{TableClient, translate};
use crate::layout::proto::mutate_rows_request::Entry;
use crate::layout::proto::mutation::{self, DeleteFromColumn, SetCell};
use crate::layout::proto::row_filter::Filter;
use crate::layout::proto::value_range::{EndValue, StartValue};
use crate::layout::proto::{CheckAndMutateRowRequest, MutateRowsRequest, Mutation, ValueRange};
use crate::layout::{CELLS, PLAIN, VERSION, chain, column, filter, index_family, index_row, qualifier, time_range};

pub(crate) async fn apply(client: &TableClient, writes: &[Write]) -> Batch<()> {
    let mut entries = Vec::with_capacity(writes.len());
    let mut owners = Vec::with_capacity(writes.len());
    for (owner, write) in writes.iter().enumerate() {
        add_entries(write, &mut entries);
        owners.resize(entries.len(), owner);
    }
    let mut results = vec![Ok(()); writes.len()];
    if !entries.is_empty() {
        for (owner, outcome) in owners.into_iter().zip(mutate_rows(client, entries).await?) {
            if outcome.is_err() {
                results[owner] = outcome;
            }
        }
    }
    Ok(results)
}

fn add_entries(write: &Write, entries: &mut Vec<Entry>) {
    let mut add = |row_key, mutations| entries.push(Entry { row_key, mutations, idempotency: None });
    match write {
        Write::Put(row, cells) => {
            add(
                row.key.to_vec(),
                cells.iter().map(|cell| set(CELLS, &row.dataset, cell.millis, &cell.bytes)).collect(),
            );
        }
        Write::Delete(row, span) => add(row.key.to_vec(), vec![delete(CELLS, &row.dataset, *span)]),
        // The family's GC rule is the expiry of all its cells.
        Write::Renew(_) => {}
        Write::Index(dataset, all) => {
            for entry in all {
                add(index_row(dataset, &entry.name), vec![set(index_family(entry), dataset, entry.stamp, &[])]);
            }
        }
        Write::Unindex(dataset, entry) => {
            let until_stamp = Span { start: 0, end: entry.stamp };
            add(index_row(dataset, &entry.name), vec![delete(index_family(entry), dataset, until_stamp)]);
        }
    }
}

/// An entry has succeeded only if the server says so.
async fn mutate_rows(client: &TableClient, entries: Vec<Entry>) -> Batch<()> {
    let mut outcomes = vec![None; entries.len()];
    let message = MutateRowsRequest {
        table_name: client.table.clone(),
        app_profile_id: client.app_profile.clone(),
        entries,
        ..MutateRowsRequest::default()
    };
    let mut replies =
        client.data().mutate_rows(client.data_request(message).await?).await.map_err(translate)?.into_inner();
    let unreported = loop {
        let reply = match replies.message().await {
            Ok(Some(reply)) => reply,
            Ok(None) => break Error::unavailable("the server did not report on a row"),
            Err(status) => break translate(status),
        };
        for entry in reply.entries {
            let failure = entry.status.filter(|status| status.code != 0);
            if let Some(outcome) = usize::try_from(entry.index).ok().and_then(|index| outcomes.get_mut(index)) {
                *outcome = Some(
                    failure.map_or(Ok(()), |status| Err(translate(Status::new(status.code.into(), status.message)))),
                );
            }
        }
    };
    Ok(outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|| Err(unreported.clone()))).collect())
}

pub(crate) async fn swap(client: &TableClient, Swap { row, expected, new }: &Swap) -> Result<bool> {
    let mut mutations = vec![delete(PLAIN, &row.dataset, Span::ALL), delete(VERSION, &row.dataset, Span::ALL)];
    if let Some(new) = new {
        mutations.push(set(PLAIN, &row.dataset, new.value.millis, &new.value.bytes));
        mutations.push(set(VERSION, &row.dataset, new.value.millis, &new.version));
    }
    let any_version = column(VERSION, &row.dataset);
    let (predicate, true_mutations, false_mutations) = match expected {
        Some(version) => {
            let exactly = Filter::ValueRangeFilter(ValueRange {
                start_value: Some(StartValue::StartValueClosed(version.to_vec())),
                end_value: Some(EndValue::EndValueClosed(version.to_vec())),
            });
            (chain([any_version, exactly]), mutations, Vec::new())
        }
        None => (filter(any_version), Vec::new(), mutations),
    };
    let message = CheckAndMutateRowRequest {
        table_name: client.table.clone(),
        app_profile_id: client.app_profile.clone(),
        row_key: row.key.to_vec(),
        predicate_filter: Some(predicate),
        true_mutations,
        false_mutations,
        ..CheckAndMutateRowRequest::default()
    };
    let reply = client.data().check_and_mutate_row(client.data_request(message).await?).await.map_err(translate)?;
    Ok(reply.into_inner().predicate_matched == expected.is_some())
}

fn set(family: &str, dataset: &str, millis: i64, value: &[u8]) -> Mutation {
    let family_name = family.to_owned();
    let column_qualifier = qualifier(dataset);
    let cell = SetCell { family_name, column_qualifier, timestamp_micros: millis * 1000, value: value.to_vec() };
    Mutation { mutation: Some(mutation::Mutation::SetCell(cell)) }
}

fn delete(family: &str, dataset: &str, span: Span) -> Mutation {
    let family_name = family.to_owned();
    let column_qualifier = qualifier(dataset);
    let cells = DeleteFromColumn { family_name, column_qualifier, time_range: Some(time_range(span)) };
    Mutation { mutation: Some(mutation::Mutation::DeleteFromColumn(cells)) }
}
