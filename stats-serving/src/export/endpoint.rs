//! A `/metrics` endpoint on a thread of its own.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Exporter, text};
use crate::registry::Registry;
use crate::{Error, exposition};

#[derive(Debug)]
pub(crate) struct PrometheusEndpoint {
    address: SocketAddr,
    running: Mutex<Option<(oneshot::Sender<()>, JoinHandle<()>)>>,
}

impl PrometheusEndpoint {
    pub(crate) fn start(address: String, registry: Arc<Registry>) -> Result<Self, Error> {
        Self::listen(&address, registry).map_err(|source| Error::Listen { address, source })
    }

    fn listen(address: &str, registry: Arc<Registry>) -> std::io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        // One thread, so that scrapers can never take more than one core from the server.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _entered = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let scrape = async move || ([(CONTENT_TYPE, exposition::CONTENT_TYPE)], text::render(&registry));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("featwatch-metrics".into()).spawn(move || {
            runtime.spawn(axum::serve(listener, Router::new().route("/metrics", get(scrape))).into_future());
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { address, running: Mutex::new(Some((stop, thread))) })
    }
}

impl Exporter for PrometheusEndpoint {
    fn local_addr(&self) -> Option<SocketAddr> {
        Some(self.address)
    }

    fn shutdown(&self) -> Result<(), Error> {
        let Some((stop, thread)) = self.running.lock().take() else { return Ok(()) };
        drop(stop);
        thread.join().map_err(|_| Error::export("the endpoint's thread panicked"))
    }
}
