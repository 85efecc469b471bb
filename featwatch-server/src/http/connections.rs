//! Accepts connections, and limits how many there are and how long each stays open.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// Further connections wait in the system's queue.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long a client may take to send a request, and so how long an idle connection stays open.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection this old is closed after its current response. The client has as long again to read that response.
const LIFETIME: Duration = Duration::from_secs(600);

/// Serves until `stopping` changes, and then until the open connections have sent their current responses.
pub(crate) async fn serve(listener: TcpListener, router: Router, mut stopping: watch::Receiver<bool>) {
    let mut connections = JoinSet::new();
    let stop = stopping.clone();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => accepted,
            Some(_) = connections.join_next() => continue,
            _ = stopping.changed() => break,
        };
        match accepted {
            Ok((socket, _)) => drop(connections.spawn(serve_connection(socket, router.clone(), stop.clone()))),
            // The usual cause is a lack of file descriptors, which passes as connections close.
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn serve_connection(socket: TcpStream, router: Router, mut stopping: watch::Receiver<bool>) {
    let _ = socket.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(router)));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = timeout(LIFETIME, stopping.changed()) => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(LIFETIME, connection).await;
}
