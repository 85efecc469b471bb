//! Sends the libraries' logs to standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Only featwatch's own crates are heard. Drivers may log requests, and those can hold secrets.
const OWN_CRATES: [&str; 3] = ["featwatch", "kvstore_", "stats_"];

/// The server always logs its scheduled runs. All else is logged only if `verbose`.
pub(crate) fn start(verbose: bool) {
    let targets = match verbose {
        true => Targets::new().with_targets(OWN_CRATES.map(|name| (name, Level::DEBUG))),
        false => Targets::new().with_target("featwatch_server", Level::INFO),
    };
    // Reporting a failed write would be another write to standard error.
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(lines.with_target(verbose)).with(targets).init();
}
