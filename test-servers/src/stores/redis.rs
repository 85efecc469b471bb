//! Redis, Redis Cluster, Sentinel and Valkey, from conda-forge.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::database::Database;
use crate::tools::{conda, output};
use crate::{Server, free_port};

pub(super) fn url(port: u16) -> String {
    format!("redis://127.0.0.1:{port}/0?")
}

fn programs() -> Result<PathBuf> {
    conda(&["redis-server=8.8.0"])
}

/// Redis without persistence. Further arguments override that, and `{port}` in them stands for its port.
pub fn redis(args: &[&str]) -> Result<Database> {
    let (server, port) = start(&programs()?.join("redis-server"), args)?;
    Ok(Database::single(server, port, url))
}

/// Valkey without persistence.
pub fn valkey() -> Result<Database> {
    let (server, port) = start(&conda(&["valkey-server=9.1.0"])?.join("valkey-server"), &[])?;
    Ok(Database::single(server, port, url))
}

/// A Redis Cluster of three primaries.
pub fn redis_cluster() -> Result<Database> {
    let programs = programs()?;
    let node = |_| {
        start(
            &programs.join("redis-server"),
            &["--cluster-enabled", "yes", "--cluster-port", &free_port()?.to_string()],
        )
    };
    let (mut servers, ports): (Vec<_>, Vec<_>) = (0..3).map(node).collect::<Result<_>>()?;
    let cli = || Command::new(programs.join("redis-cli"));
    let addresses = ports.iter().map(|port| format!("127.0.0.1:{port}"));
    output(cli().args(["--cluster", "create"]).args(addresses).arg("--cluster-yes"))?;
    for (server, port) in servers.iter_mut().zip(&ports) {
        let state = || output(cli().args(["-p", &port.to_string(), "cluster", "info"]));
        server.wait_until(|_| state().is_ok_and(|info| info.contains("cluster_state:ok")))?;
    }
    Ok(Database { servers, ports, url_at: |port| format!("redis+cluster://127.0.0.1:{port}?") })
}

/// Three sentinels that watch the primary on a port under the name `main`, and fail over after a second of silence.
pub fn sentinels(primary: u16) -> Result<Database> {
    let sentinel = |_| {
        let port = free_port()?;
        let mut server = Server::start(|dir| {
            let settings = format!(
                "bind 127.0.0.1\nport {port}\nsentinel monitor main 127.0.0.1 {primary} 2\n\
                 sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 5000\n"
            );
            fs::write(dir.join("sentinel.conf"), settings)?;
            let mut command = Command::new(programs()?.join("redis-server"));
            command.args(["sentinel.conf", "--sentinel"]);
            Ok(command)
        })?;
        server.wait_for_port(port).map(|()| (server, port))
    };
    let (mut servers, ports): (Vec<_>, Vec<_>) = (0..3).map(sentinel).collect::<Result<_>>()?;
    for server in &mut servers {
        server.wait_until(|server| server.log().matches("+sentinel ").count() >= 2)?;
    }
    Ok(Database { servers, ports, url_at: |port| format!("redis+sentinel://127.0.0.1:{port}/main?") })
}

fn start(program: &Path, args: &[&str]) -> Result<(Server, u16)> {
    let port = free_port()?;
    let mut server = Server::start(|_| {
        let mut command = Command::new(program);
        let args = ["--bind", "127.0.0.1", "--port", "{port}", "--save", ""].iter().chain(args);
        command.args(args.map(|arg| arg.replace("{port}", &port.to_string())));
        Ok(command)
    })?;
    server.wait_for_port(port)?;
    Ok((server, port))
}
