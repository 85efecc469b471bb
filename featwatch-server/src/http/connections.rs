//! Accepts connections, and sees to it that none can hold its place for ever.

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

/// More wait in the system's queue.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long a client may take to send a request, and so how long an idle connection stays open.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection this old is closed after its current response, which has as long again to be read.
const LIFETIME: Duration = Duration::from_secs(600);

pub(crate) async fn serve(listener: TcpListener, router: Router, mut stopping: watch::Receiver<bool>) {
    let (mut connections, stop) = (JoinSet::new(), stopping.clone());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => accepted,
            Some(_) = connections.join_next() => continue,
            _ = stopping.changed() => break,
        };
        match accepted {
            Ok((socket, _)) => drop(connections.spawn(converse(socket, router.clone(), stop.clone()))),
            // Out of file descriptors, which closing connections will cure.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn converse(socket: TcpStream, router: Router, mut stopping: watch::Receiver<bool>) {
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
