//! The HTTP API and the dashboard, with a schedule that runs beside them.
//!
//! This crate only parses requests, calls [`featwatch::Service`] and renders its answers. It prints nothing. What a
//! scheduled run does is logged through `tracing`.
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

// A request passes from `http` (connections and queues) through `guard` and `routes` to a handler in `api`, `pages` or
// `metrics`. The handlers share one `app::App`.
mod api;
mod app;
mod blocking;
mod charts;
mod guard;
mod hints;
mod http;
mod limits;
mod metrics;
mod options;
mod pages;
mod routes;
mod schedule;
mod server;
mod survey;

pub use options::Options;
pub use server::Server;
