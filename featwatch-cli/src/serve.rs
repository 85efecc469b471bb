//! `featwatch serve`: the dashboard, the HTTP API and the schedule.

use std::env::{self, VarError};
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use featwatch::KVStore;
use featwatch::time::{format_duration, parse_duration};
use featwatch_server::{Options, Server};
use serde_json::json;

use crate::context::{ConfigOption, Context};
use crate::signal::stop_signal;

const DEFAULT_EVERY: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Serve the dashboard and the HTTP API and, with a configuration, collect and check on a schedule
    Serve(Serve),
}

#[derive(Args, Debug)]
pub(crate) struct Serve {
    #[command(flatten)]
    listen: Listen,
    #[command(flatten)]
    config: ConfigOption,
    /// How often to collect and check [default: 15m with a configuration, else never]
    #[arg(long, value_name = "DURATION", value_parser = parse_interval)]
    every: Option<Duration>,
    /// Show results by the configuration's rules, but leave collecting and alerting to other processes
    #[arg(long, conflicts_with = "every")]
    no_schedule: bool,
}

#[derive(Args, Debug)]
pub(crate) struct Listen {
    /// HOST:PORT, or a port on loopback; any other address needs a token in FEATWATCH_TOKEN
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address, default_value_t = Options::default().listen)]
    listen: SocketAddr,
    /// Accept this Host header without a token, as from a proxy on this machine; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How long a request may take
    #[arg(long, value_name = "DURATION", value_parser = parse_interval, default_value = "30s")]
    timeout: Duration,
}

pub(crate) async fn run(Command::Serve(serve): Command, context: &Context) -> Result<ExitCode> {
    let config = serve.config.load()?;
    let every = serve.every.or((config.is_loaded() && !serve.no_schedule).then_some(DEFAULT_EVERY));
    let options = Options { config, every, ..serve.listen.options()? };
    let note =
        every.map(|every| format!("Collecting and checking every {}. ", format_duration(every.as_millis() as i64)));
    serve_until_stopped(Arc::new(context.open().await?), options, &note.unwrap_or_default(), context).await?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) async fn serve_until_stopped(
    store: Arc<dyn KVStore>,
    options: Options,
    note: &str,
    context: &Context,
) -> Result<()> {
    let stop = stop_signal()?;
    let server = Server::bind(store, options).await?;
    let url = format!("http://{}", server.address());
    context.output(&json!({"url": url}), || format!("The dashboard is at {url}\n{note}Ctrl-C stops it."))?;
    server.run(stop).await;
    Ok(())
}

impl Listen {
    /// The token has no option, since other users of a machine can read command lines.
    pub(crate) fn options(self) -> Result<Options> {
        let token = env::var("FEATWATCH_TOKEN");
        ensure!(!matches!(token, Err(VarError::NotUnicode(_))), "FEATWATCH_TOKEN is not UTF-8");
        let Self { listen, allow_host: allowed_hosts, timeout } = self;
        Ok(Options { listen, token: token.ok(), allowed_hosts, timeout, ..Options::default() })
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.trim_start_matches(':').parse().ok().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    port.or_else(|| text.to_socket_addrs().ok()?.min()).ok_or_else(|| "expected a port or HOST:PORT".to_owned())
}

fn parse_interval(text: &str) -> Result<Duration, String> {
    match parse_duration(text)? {
        ..1000 => Err("it must be 1s or more".to_owned()),
        millis => Ok(Duration::from_millis(millis.unsigned_abs())),
    }
}
