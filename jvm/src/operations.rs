//! Each call: read its arguments, hand them to the `featwatch` crate, write its result.
//!
//! Fields are read and written in the order in which the Java class of the same name writes and reads them.

use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;
use {
    crate::hints,
    featwatch::{Hint, Service, TableRef, stats::Patterns},
};

use featwatch::coverage::{Fields, IngestOptions, IngestReport, Labels, Spellings};
use featwatch::kvstore::{GetRequest, ListRequest, PutOutcome, PutRequest};
use featwatch::tables::profile::ProfileOptions;
use featwatch::tables::{CollectOptions, Depth, ScanOptions};
use featwatch::{Api, Error, KVStore, Result, StoreApi};
use parking_lot::Mutex;

use crate::wire::{Message, Reader, Writer};

/// A store that connects on first use, and tries again at the next call if that fails.
pub(crate) struct Connection {
    pub(crate) api: StoreApi,
    pub(crate) stats_dataset: String,
}

impl Connection {
    async fn store(&self) -> featwatch::kvstore::Result<Arc<dyn KVStore>> {
        self.api.gen_metrics_kv_store(&self.stats_dataset).await
    }
}

pub(crate) async fn run(connection: &Connection, request: Message) -> Result<Writer> {
    let mut request = Reader::new(request);
    let mut reply = Writer::success();
    match &*request.text() {
        "connect" => drop(connection.store().await?),
        "get" => get(connection, request, &mut reply).await,
        "put" => put(connection, request, &mut reply).await,
        "list" => list(connection, request, &mut reply).await?,
        // Boxed, so that the frequent calls do not carry the state of these two.
        "collect" => Box::pin(collect(connection, request, &mut reply)).await?,
        "ingest" => Box::pin(ingest(connection, request, &mut reply)).await?,
        other => unreachable!("no operation {other}"),
    }
    Ok(reply)
}

async fn get(connection: &Connection, mut request: Reader, reply: &mut Writer) {
    let gets = request.list(|get| GetRequest {
        key_bytes: get.bytes(),
        dataset: get.text(),
        start_ts_millis: get.optional(Reader::number),
        end_ts_millis: get.optional(Reader::number),
    });
    let answers = match connection.store().await {
        Ok(store) => store.multi_get(gets).await.into_iter().map(|response| response.values).collect(),
        Err(error) => vec![Err(error); gets.len()],
    };
    for answer in answers {
        reply.result(answer.map_err(Error::from), |reply, values| {
            reply.list(values, |reply, value| {
                reply.bytes(value.bytes);
                reply.number(value.millis);
            });
        });
    }
}

async fn put(connection: &Connection, mut request: Reader, reply: &mut Writer) {
    let puts = request.list(|put| PutRequest {
        key_bytes: put.bytes(),
        value_bytes: put.bytes(),
        dataset: put.text(),
        ts_millis: put.optional(Reader::number),
    });
    let outcomes = match connection.store().await {
        Ok(store) => store.multi_put(puts).await,
        Err(error) => vec![Err(error); puts.len()],
    };
    let stored = |outcome| match outcome {
        PutOutcome::Stored => Ok(()),
        PutOutcome::Expired => Err(Error::invalid("the timestamp is before 1970 or older than the store's retention")
            .with_hint(Hint::LengthenRetention)),
    };
    outcomes.into_iter().for_each(|outcome| reply.result(outcome.map_err(Error::from).and_then(stored), |_, ()| {}));
}

async fn list(connection: &Connection, mut request: Reader, reply: &mut Writer) -> Result<()> {
    let request = ListRequest {
        dataset: request.text(),
        prefix: request.bytes(),
        start_after: request.optional(Reader::bytes),
        limit: request.size(),
    };
    let page = connection.store().await?.list(request).await?;
    reply.list(page.keys, Writer::bytes);
    reply.flag(page.next.is_some());
    page.next.into_iter().for_each(|next| reply.bytes(next));
    Ok(())
}

async fn collect(connection: &Connection, mut request: Reader, reply: &mut Writer) -> Result<()> {
    let table = request.text();
    let catalog = request.optional(Reader::text);
    let options = CollectOptions {
        name: request.optional(Reader::text),
        replace: request.flag(),
        scan: ScanOptions {
            time_column: request.optional(Reader::text),
            depth: if request.flag() { Depth::Metadata } else { Depth::Counts },
            ..ScanOptions::default()
        },
        profile: request.optional(|request| profile_options(request.list(Reader::text))),
        ..CollectOptions::default()
    };
    let service = Service::new(connection.store().await?);
    let collection = service.collect(&TableRef { table, catalog }, &options).await?;
    let periods = &collection.periods;
    reply.text(&collection.name);
    for count in [periods.written.len(), periods.unchanged, periods.too_old.len() + periods.too_far_ahead.len()] {
        reply.number(count as i64);
    }
    reply.list(
        collection.notes().into_iter().chain(collection.hints().iter().map(hints::advice)).collect(),
        Writer::text,
    );
    reply.text(collection);
    Ok(())
}

/// With no columns, the table's stored choice of frequent values stays.
fn profile_options(frequent_values: Vec<String>) -> ProfileOptions {
    ProfileOptions { frequent_values: (!frequent_values.is_empty()).then(|| Patterns::of(frequent_values)) }
}

fn spellings(request: &mut Reader) -> featwatch::Result<Spellings> {
    let time_zone =
        request.optional(Reader::text).map(|zone| zone.parse().map_err(featwatch::Error::invalid)).transpose()?;
    let positive = request.list(Reader::text);
    let negative = request.list(Reader::text);
    let above = request.optional(Reader::number).map(|bits| f64::from_bits(bits.cast_unsigned()));
    let null_values = request.optional(|request| request.list(Reader::text));
    Ok(Spellings { time_zone, labels: Labels::new(positive, negative, above)?, null_values })
}

async fn ingest(connection: &Connection, mut request: Reader, reply: &mut Writer) -> featwatch::Result<()> {
    let source = request.text();
    let stream = request.text();
    let catalog = request.optional(Reader::text);
    let notes = Arc::new(Mutex::new(Vec::new()));
    let usual = Fields::default();
    let noted = notes.clone();
    let mut field = |usual| request.optional(Reader::text).unwrap_or(usual);
    let options = IngestOptions {
        fields: Fields {
            time: field(usual.time),
            experiment: field(usual.experiment),
            label: field(usual.label),
            feature_list: field(usual.feature_list),
        },
        skip_bad: request.flag(),
        as_new: request.flag(),
        overlap: request
            .optional(Reader::text)
            .map(|choice| choice.parse().map_err(featwatch::Error::invalid))
            .transpose()?,
        rejects: request.optional(Reader::text).map(PathBuf::from),
        spellings: spellings(&mut request)?,
        notify: Arc::new(move |note| noted.lock().push(note.to_owned())),
        ..IngestOptions::default()
    };
    let mut ingest = Service::new(connection.store().await?).stream(&stream)?.ingest(options)?;
    match catalog {
        Some(url) => ingest.table(&url, &source, |outcome| outcome).await?,
        None => ingest.file(source.as_ref()).await?,
    }
    let IngestReport {
        records,
        replaced,
        removed,
        malformed,
        outside_retention,
        files,
        files_unchanged,
        copies,
        lines_waiting,
    } = ingest.finish().await?;
    for count in
        [records, replaced, removed, malformed, outside_retention, files, files_unchanged, copies, lines_waiting]
    {
        reply.number(count as i64);
    }
    reply.list(take(&mut *notes.lock()), Writer::text);
    Ok(())
}
