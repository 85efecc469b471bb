//! Faults that the real service has and its emulator does not. A stub in front of the emulator produces them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::routing::post;
use futures::{TryStreamExt, stream};
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::bigtable_client::BigtableClient;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::read_rows_response::CellChunk;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::read_rows_response::cell_chunk::RowStatus;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::{
    MutateRowsRequest, MutateRowsResponse, ReadRowsRequest, ReadRowsResponse,
};
use kvstore_api::{DAY_MILLIS, KVStore, KVStoreExt, ListRequest, MAX_KEY_BYTES, Store};
use test_servers::stores::{Database, bigtable};
use tonic::server::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Response, Status};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::bigtable_native::channel;
use crate::connect::open;
use crate::scenes::{DATASET, assert_readable, reads_of, series, store_all};

/// Turns the true chunks of a read into the stream to send.
type StageRead = fn(Vec<CellChunk>) -> Vec<Result<CellChunk, Status>>;
/// What becomes of an entry, given how many came before it: applied (`Ok`), failed, or never reported on.
type StageEntry = fn(usize) -> Option<Code>;

struct Stub {
    store: Store,
    direct: Store,
    /// Noon, so that a short series stays within one row.
    now: i64,
    /// How many keys each read of users' rows has asked for.
    reads: Arc<Mutex<Vec<usize>>>,
    _emulator: Database,
}

impl Stub {
    async fn new(stage_read: StageRead, stage_entry: StageEntry, timeout_seconds: u32) -> Self {
        let emulator = bigtable().unwrap();
        let direct = open(&emulator.url(), "table").await.unwrap();
        let client = BigtableClient::new(channel(&emulator));
        let reads = Arc::<Mutex<Vec<_>>>::default();

        let upstream = client.clone();
        let asked = reads.clone();
        let read = service_fn(move |request: tonic::Request<ReadRowsRequest>| {
            let mut upstream = upstream.clone();
            let asked = asked.clone();
            async move {
                assert!(
                    request
                        .metadata()
                        .get("x-goog-request-params")
                        .unwrap()
                        .as_bytes()
                        .starts_with(b"table_name=projects%2F")
                );
                let rows = request.get_ref().rows.clone().unwrap();
                assert!(!rows.row_keys.is_empty() || !rows.row_ranges.is_empty(), "a scan of the whole table");
                if prost::Message::encoded_len(request.get_ref()) > 512 << 10 {
                    return Err(Status::invalid_argument("the request is larger than the service allows"));
                }
                let replies: Vec<_> =
                    upstream.read_rows(request.into_inner()).await?.into_inner().try_collect().await?;
                let chunks = replies.into_iter().flat_map(|reply| reply.chunks).collect();
                let chunks = if rows.row_keys.first().is_some_and(|key| key[0] != 0) {
                    asked.lock().unwrap().push(rows.row_keys.len());
                    stage_read(chunks)
                } else {
                    Vec::into_iter(chunks).map(Ok).collect()
                };
                let message = |chunk| ReadRowsResponse { chunks: vec![chunk], ..Default::default() };
                Ok(Response::new(stream::iter(chunks.into_iter().map(move |chunk| chunk.map(message)))))
            }
        });

        let seen = Arc::new(AtomicUsize::new(0));
        let mutate = service_fn(move |request: tonic::Request<MutateRowsRequest>| {
            let mut upstream = client.clone();
            let seen = seen.clone();
            let request = request.into_inner();
            async move {
                let mut reports = Vec::new();
                for (index, entry) in request.entries.iter().enumerate().rev() {
                    let is_users = entry.row_key[0] != 0;
                    let fate = if is_users { stage_entry(seen.fetch_add(1, SeqCst)) } else { Some(Code::Ok) };
                    let Some(code) = fate else { continue };
                    if code == Code::Ok {
                        let alone = MutateRowsRequest { entries: vec![entry.clone()], ..request.clone() };
                        upstream.mutate_rows(alone).await?.into_inner().try_collect::<Vec<_>>().await?;
                    }
                    let mut report = MutateRowsResponse { entries: vec![Default::default()], ..Default::default() };
                    report.entries[0].index = index as i64;
                    report.entries[0].status.get_or_insert_default().code = code as i32;
                    reports.push(Ok(report));
                }
                Ok(Response::new(stream::iter(reports)))
            }
        });

        let read = async move |request: Request| Grpc::new(ProstCodec::default()).server_streaming(read, request).await;
        let mutate =
            async move |request: Request| Grpc::new(ProstCodec::default()).server_streaming(mutate, request).await;
        let routes = Router::new()
            .route("/google.bigtable.v2.Bigtable/ReadRows", post(read))
            .route("/google.bigtable.v2.Bigtable/MutateRows", post(mutate));
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap().with_nodelay(Some(true));
        let url = format!("{}&timeout={timeout_seconds}", emulator.url_through(incoming.local_addr().unwrap().port()));
        tokio::spawn(tonic::transport::Server::builder().add_routes(routes.into()).serve_with_incoming(incoming));
        let now = direct.now_millis() / DAY_MILLIS * DAY_MILLIS + DAY_MILLIS / 2;
        Self { store: open(&url, "table").await.unwrap(), direct, now, reads, _emulator: emulator }
    }

    async fn reading(stage: StageRead, timeout_seconds: u32) -> Self {
        Self::new(stage, |_| Some(Code::Ok), timeout_seconds).await
    }

    async fn writing(stage: StageEntry, timeout_seconds: u32) -> Self {
        Self::new(|chunks| chunks.into_iter().map(Ok).collect(), stage, timeout_seconds).await
    }
}

fn is_last_of_row(chunk: &CellChunk) -> bool {
    chunk.row_status == Some(RowStatus::CommitRow(true))
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn rows_split_at_every_byte_and_reset_midway_read_the_same() {
    fn stage(chunks: Vec<CellChunk>) -> Vec<Result<CellChunk, Status>> {
        let split = |cell: &CellChunk| {
            let size = cell.value.len();
            let piece = |at: usize| CellChunk {
                value: vec![cell.value[at]],
                value_size: if at + 1 < size { size as i32 } else { 0 },
                row_status: cell.row_status.filter(|_| at + 1 == size),
                ..if at == 0 { cell.clone() } else { CellChunk::default() }
            };
            (0..size).map(piece).collect::<Vec<_>>()
        };
        let reset = [CellChunk { row_status: Some(RowStatus::ResetRow(true)), ..CellChunk::default() }];
        let rows = chunks.split_inclusive(is_last_of_row).map(|row| row.iter().flat_map(split).collect::<Vec<_>>());
        rows.enumerate()
            .flat_map(|(nth, row)| [&row[..=nth % (row.len() - 1)], &reset, &row].concat())
            .map(Ok)
            .collect()
    }
    let stub = Stub::reading(stage, 60).await;
    let puts = series(stub.now, 0..30, 3, 9);
    store_all(&stub.direct, &puts).await;
    assert_readable(&stub.store, &puts).await;
    assert_eq!(stub.store.list_all(ListRequest::new(DATASET, "none")).await, Ok(vec![]));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_broken_stream_resumes_after_its_last_whole_row_and_stops_after_the_final_one() {
    // Two rows of three cells and part of a third get through, and even a complete stream ends in an error.
    let stub = Stub::reading(
        |chunks| chunks.into_iter().take(7).map(Ok).chain([Err(Status::unavailable("staged"))]).collect(),
        60,
    )
    .await;
    let puts = series(stub.now, 0..6, 3, 9);
    store_all(&stub.direct, &puts).await;
    assert_readable(&stub.store, &puts).await;
    assert_eq!(*stub.reads.lock().unwrap(), [6, 4, 2]);
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_read_of_many_of_the_longest_keys_stays_within_the_size_of_a_request() {
    let stub = Stub::reading(|chunks| chunks.into_iter().map(Ok).collect(), 60).await;
    let mut puts = series(stub.now, 0..1100, 1, 9);
    for put in &mut puts {
        put.key_bytes = [&put.key_bytes[..], &[b'x'; MAX_KEY_BYTES]].concat()[..MAX_KEY_BYTES].to_vec().into();
    }
    store_all(&stub.direct, &puts).await;
    assert_readable(&stub.store, &puts).await;
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_stream_that_ends_inside_a_row_is_never_an_answer() {
    let stub = Stub::reading(|chunks| chunks.into_iter().take(2).map(Ok).collect(), 2).await;
    let puts = series(stub.now, 0..2, 3, 9);
    store_all(&stub.direct, &puts).await;
    assert!(stub.store.multi_get(reads_of(&puts).0).await.iter().all(|response| response.values.is_err()));
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn failed_throttled_and_unreported_entries_are_sent_again() {
    let stub = Stub::writing(
        |nth| [None, Some(Code::Unavailable), Some(Code::ResourceExhausted), Some(Code::Ok)][nth % 4],
        60,
    )
    .await;
    let puts = series(stub.now, 0..20, 2, 9);
    store_all(&stub.store, &puts).await;
    assert_readable(&stub.direct, &puts).await;
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn exactly_the_entries_that_were_applied_are_acknowledged() {
    let stub = Stub::writing(
        |nth| [Some(Code::Ok), Some(Code::InvalidArgument), Some(Code::Ok)].get(nth).copied().flatten(),
        3,
    )
    .await;
    let puts = series(stub.now, 0..4, 1, 9);
    let acknowledged: Vec<_> = stub.store.multi_put(puts.clone()).await.iter().map(Result::is_ok).collect();
    let stored: Vec<_> =
        stub.direct.multi_get(reads_of(&puts).0).await.into_iter().map(|r| !r.values.unwrap().is_empty()).collect();
    assert_eq!((&acknowledged, &stored[..]), (&stored, &[false, true, false, true][..]));
}
