//! The HTTP API, the dashboard and the scheduler.
//!
//! ```no_run
//! use featwatch_server::{Options, Server};
//!
//! # async fn example(store: std::sync::Arc<dyn featwatch::KVStore>) -> featwatch::Result<()> {
//! let server = Server::bind(store, Options::default()).await?;
//! println!("http://{}", server.address());
//! server.run(std::future::pending()).await;
//! # Ok(()) }
//! ```

mod api;
mod app;
mod charts;
mod format;
mod http;
mod metrics;
mod pages;
mod schedule;
mod survey;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use featwatch::Config;
use featwatch::{Error, KVStore, Result};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::app::App;
use crate::http::Access;

/// How long requests and a scheduled run may take to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// How to serve. The default is port 8642 on loopback, without a schedule.
#[derive(Clone)]
pub struct Options {
    /// Any address but a loopback one needs a token.
    pub listen: SocketAddr,
    /// What every request must carry, as a bearer token or as the password of basic authentication.
    pub token: Option<String>,
    /// Host names that are accepted without a token, besides those of loopback.
    pub allowed_hosts: Vec<String>,
    /// The rules that pages judge by, and what a scheduled run collects and whom it tells.
    pub config: Config,
    /// The time between the starts of scheduled runs. `None` is no schedule.
    pub every: Option<Duration>,
    /// How long a request may wait and work.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8642).into(),
            token: None,
            allowed_hosts: Vec::new(),
            config: Config::default(),
            every: None,
            timeout: Duration::from_secs(30),
        }
    }
}

/// A server that has its address, and answers once it [runs](Self::run).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: Arc<App>,
}

impl Server {
    /// Takes the address, unless serving on it would be unsafe.
    pub async fn bind(store: Arc<dyn KVStore>, options: Options) -> Result<Self> {
        let access = Access::new(&options)?;
        let refused = |error| Error::invalid(format!("cannot listen on {}: {error}", options.listen));
        let listener = TcpListener::bind(options.listen).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        Ok(Self { listener, address, app: Arc::new(App::new(store, access, options)) })
    }

    /// The address, with the port that the system chose if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` completes, then gives the work under way ten seconds to finish.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let (stopping, stopped) = watch::channel(false);
        survey::refresh_if_due(&self.app);
        let connections = http::serve(self.listener, http::router(&self.app), stopped.clone());
        let work = futures::future::join(connections, schedule::run(self.app, stopped));
        let deadline = async {
            stop.await;
            stopping.send_replace(true);
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            _ = work => {}
            () = deadline => {}
        }
    }
}

/// Leaves out the token.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("listen", &self.listen).field("every", &self.every).finish_non_exhaustive()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
