//! The settings of a server.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use featwatch::Config;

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

/// Leaves out the token.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("listen", &self.listen).field("every", &self.every).finish_non_exhaustive()
    }
}
