//! The handle of a database that a test has started.

use crate::server::Server;

/// A running database.
#[derive(Debug)]
pub struct Database {
    /// Its processes.
    pub servers: Vec<Server>,
    /// The loopback port of each.
    pub ports: Vec<u16>,
    /// Makes the store URL for a port.
    pub(super) url_at: fn(u16) -> String,
}

impl Database {
    /// A database of one process.
    pub(super) fn single(server: Server, port: u16, url_at: fn(u16) -> String) -> Self {
        Self { servers: vec![server], ports: vec![port], url_at }
    }

    /// Its store URL. Further options can be appended with `&`.
    pub fn url(&self) -> String {
        self.url_through(self.ports[0])
    }

    /// The store URL that reaches it through a proxy on another loopback port.
    pub fn url_through(&self, port: u16) -> String {
        (self.url_at)(port)
    }
}
