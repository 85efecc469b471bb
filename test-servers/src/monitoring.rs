//! Prometheus and Alertmanager, unpacked from Debian's packages without installing them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::tools::debian;
use crate::{Server, free_port};

/// A running Prometheus or Alertmanager.
#[derive(Debug)]
pub struct Monitor {
    /// Its address, such as `http://127.0.0.1:9090`.
    pub url: String,
    _server: Server,
}

/// The `promtool` program.
pub fn promtool() -> Result<PathBuf> {
    Ok(debian(&["prometheus"], |_| Ok(()))?.join("usr/bin/promtool"))
}

/// Starts Prometheus with this configuration.
pub fn prometheus(config: &str) -> Result<Monitor> {
    start(config, "Server is ready to receive web requests", |_| {
        let mut command = Command::new(promtool()?.with_file_name("prometheus"));
        command.arg("--storage.tsdb.path=data");
        Ok(command)
    })
}

/// Starts an Alertmanager that keeps alerts and forwards them nowhere.
pub fn alertmanager() -> Result<Monitor> {
    const PROGRAM: &str = "usr/bin/prometheus-alertmanager";
    let root = debian(&["prometheus-alertmanager"], |root| relocate(&root.join(PROGRAM)))?;
    start("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n", "Listening on", |dir| {
        symlink(root.join("usr/share"), dir.join("share"))?;
        let mut command = Command::new(root.join(PROGRAM));
        command.args(["--storage.path=data", "--cluster.listen-address="]);
        Ok(command)
    })
}

/// Debian's Alertmanager reads its templates from a fixed folder; this points our copy at the working directory.
fn relocate(program: &Path) -> Result<()> {
    const FIXED: &[u8] = b"/usr/share/prometheus/alertmanager";
    let mut bytes = fs::read(program)?;
    while let Some(at) = bytes.windows(FIXED.len()).position(|window| window == FIXED) {
        bytes[at..at + 5].copy_from_slice(b"././/");
    }
    Ok(fs::write(program, bytes)?)
}

fn start(config: &str, ready: &str, command: impl FnOnce(&Path) -> Result<Command>) -> Result<Monitor> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut server = Server::start(|dir| {
        fs::write(dir.join("config.yml"), config)?;
        let mut command = command(dir)?;
        command.arg("--config.file=config.yml").arg(format!("--web.listen-address={address}"));
        Ok(command)
    })?;
    server.wait_until(|server| server.log().contains(ready))?;
    Ok(Monitor { url: format!("http://{address}"), _server: server })
}
