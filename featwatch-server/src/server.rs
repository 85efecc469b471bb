//! Starts the server's parts, and stops them again.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use featwatch::{Error, KVStore, Result, Service};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::app::App;
use crate::http::{self, Access};
use crate::options::Options;
use crate::routes;

/// How long requests and a scheduled run may take to finish once the server is told to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// A server that has its address, and answers once it [runs](Self::run).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
    app: Arc<App>,
}

impl Server {
    /// Starts listening on the address. It refuses an address that other machines can reach unless there is a token.
    pub async fn bind(store: Arc<dyn KVStore>, options: Options) -> Result<Self> {
        let access = Access::new(&options)?;
        let refused = |error| Error::invalid(format!("cannot listen on {}: {error}", options.listen));
        let listener = TcpListener::bind(options.listen).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let service = Service::new(store).with_config(options.config);
        let app = Arc::new(App::new(service, options.timeout, options.every));
        Ok(Self { listener, address, access, app })
    }

    /// The address, with the port that the system chose if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` completes, then gives the work under way ten seconds to finish.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let (stopping, stopped) = watch::channel(false);
        self.app.surveyor.refresh_if_due();
        let connections = http::serve(self.listener, routes::router(&self.app, self.access), stopped.clone());
        let work = futures::future::join(connections, self.app.schedule.run(stopped));
        let deadline = async {
            stop.await;
            stopping.send_replace(true);
            tokio::time::sleep(STOP_TIMEOUT).await;
        };
        tokio::select! {
            _ = work => {}
            () = deadline => {}
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
