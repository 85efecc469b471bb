//! What one request, or one kind of request, can take from the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use featwatch::kvstore::{
    DeleteRequest, GetRequest, GetResponse, ListPage, ListRequest, PutOutcome, PutRequest, Result, SwapRequest,
    async_trait,
};
use featwatch::{KVStore, Store};
use featwatch_server::{Options, Server};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::fixtures::{open, store_in, write_table};
use super::serving::{Serving, request, send};
use crate::sandbox::Sandbox;

const ENDLESS: &str = "/api/v1/streams/endless/coverage?feature=a";

/// A store in which reading the stream or the table `endless` keeps its thread busy for ever.
struct Endless {
    store: Store,
    running: Arc<AtomicUsize>,
}

struct Running<'a>(&'a AtomicUsize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

#[async_trait]
impl KVStore for Endless {
    async fn multi_get(&self, requests: Vec<GetRequest>) -> Vec<GetResponse> {
        let is_endless = |key: &[u8]| key.starts_with(b"endless") && !key.ends_with(b"#schema");
        if requests.iter().any(|request| is_endless(&request.key_bytes)) {
            self.running.fetch_add(1, Ordering::SeqCst);
            let _running = Running(&self.running);
            loop {
                std::thread::sleep(Duration::from_millis(200));
                tokio::task::yield_now().await;
            }
        }
        self.store.multi_get(requests).await
    }

    async fn multi_put(&self, requests: Vec<PutRequest>) -> Vec<Result<PutOutcome>> {
        self.store.multi_put(requests).await
    }

    async fn list(&self, request: ListRequest) -> Result<ListPage> {
        self.store.list(request).await
    }

    async fn multi_delete(&self, requests: Vec<DeleteRequest>) -> Vec<Result<()>> {
        self.store.multi_delete(requests).await
    }

    async fn compare_and_swap(&self, request: SwapRequest) -> Result<bool> {
        self.store.compare_and_swap(request).await
    }

    async fn datasets(&self) -> Result<Vec<String>> {
        self.store.datasets().await
    }
}

/// The server's URL, and the number of endless reads that are running.
async fn serve_endless(sandbox: &Sandbox, timeout: Duration) -> (String, Arc<AtomicUsize>) {
    let store = open(&store_in(sandbox)).await;
    let running = Arc::<AtomicUsize>::default();
    write_table(&store, "users", &["age"], |_, _| Some(0)).await;
    let options = Options { listen: "127.0.0.1:0".parse().unwrap(), timeout, ..Options::default() };
    let server = Server::bind(Arc::new(Endless { store, running: running.clone() }), options).await.unwrap();
    let url = format!("http://{}", server.address());
    tokio::spawn(server.run(std::future::pending()));
    (url, running)
}

async fn until_running(running: &AtomicUsize, count: usize) {
    let reached = async {
        while running.load(Ordering::SeqCst) != count {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), reached).await.unwrap();
}

#[tokio::test]
async fn the_first_overview_gives_names_and_open_incidents_without_waiting_for_the_tables() {
    let sandbox = Sandbox::new();
    let store = store_in(&sandbox);
    write_table(&open(&store).await, "endless", &["age"], |_, age| Some(if age == 1 { 500 } else { 0 })).await;
    assert_eq!(sandbox.run(&["check", "--store", &store]).code, Some(1));
    let (url, _) = serve_endless(&sandbox, Duration::from_secs(5)).await;
    let (status, page) = send(request(&url, "/")).await;
    let says = ["only its open incidents are known", "The null rate is 50%", "users", "Not read yet."];
    assert!(status == 200 && says.iter().all(|text| page.contains(text)), "{page}");
    assert_eq!(send(request(&url, "/metrics")).await.0, 503, "an outline must not pass for the state of the store");
}

#[tokio::test]
async fn endless_coverage_queries_starve_nothing_else_and_end_with_their_clients() {
    let sandbox = Sandbox::new();
    let (url, running) = serve_endless(&sandbox, Duration::from_secs(600)).await;
    let mut clients: FuturesUnordered<_> = [tokio::spawn(send(request(&url, ENDLESS)))].into_iter().collect();
    until_running(&running, 1).await;
    assert_eq!(send(request(&url, "/coverage")).await.0, 200);

    clients.extend((0..128).map(|_| tokio::spawn(send(request(&url, ENDLESS)))));
    assert_eq!(clients.next().await.unwrap().unwrap().0, 429);
    until_running(&running, 3).await;
    for path in ["/", "/table?name=users", "/column?table=users&name=age", "/api/v1/tables", "/metrics", "/healthz"] {
        assert_eq!(send(request(&url, path)).await.0, 200, "{path}");
    }
    clients.iter().for_each(tokio::task::JoinHandle::abort);
    until_running(&running, 0).await;
}

#[tokio::test]
async fn a_request_past_its_time_is_refused_and_its_work_stops() {
    let sandbox = Sandbox::new();
    let (url, running) = serve_endless(&sandbox, Duration::from_secs(1)).await;
    let (status, body) = send(request(&url, ENDLESS)).await;
    assert!(status == 503 && body.contains("no answer within 1s"), "{status} {body}");
    until_running(&running, 0).await;
}

#[tokio::test]
async fn oversized_requests_are_refused() {
    let sandbox = Sandbox::new();
    let server = Serving::start(&sandbox, &[]);
    assert_eq!(server.get(&format!("/?q={}", "a".repeat(33_000))).await.0, 414);
    assert_eq!(send(server.request("/").body("a")).await.0, 413);
    assert_eq!(server.get(&format!("/api/v1/streams/s/coverage?{}", "feature=a&".repeat(21))).await.0, 400);

    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    let mut head = b"GET / HTTP/1.1\r\nHost: localhost\r\nPadding: ".to_vec();
    head.resize(64 << 10, b'a');
    socket.write_all(&head).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 431");
}

#[tokio::test]
async fn a_client_that_never_finishes_its_request_is_cut_off() {
    let sandbox = Sandbox::new();
    let server = Serving::start(&sandbox, &[]);
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(b"GET / HTTP/1.1\r\n").await.unwrap();
    tokio::time::timeout(Duration::from_secs(90), socket.read_to_end(&mut Vec::new())).await.unwrap().unwrap();
}
