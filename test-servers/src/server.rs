//! Starts a server process, and makes sure that it does not outlive the test.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use tempfile::TempDir;

const START_TIMEOUT: Duration = Duration::from_secs(300);

/// A loopback port that nothing listens on, and that this process has not handed out before.
pub fn free_port() -> Result<u16> {
    static HANDED_OUT: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut handed_out = HANDED_OUT.lock().map_err(|_| anyhow!("a thread panicked while choosing a port"))?;
    loop {
        // Linux gives odd ports to listeners and even ones to outgoing connections, so a client will not take it.
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        if !handed_out.contains(&port) {
            handed_out.push(port);
            return Ok(port);
        }
    }
}

/// A server process with a scratch folder. Both go when it is dropped or when this process ends, however it ends,
/// so a server that several tests share can sit in a `static`.
#[derive(Debug)]
pub struct Server {
    command: Command,
    running: Option<Running>,
    dir: TempDir,
}

#[derive(Debug)]
struct Running {
    process: Child,
    /// A shell that ends the server and deletes its folder if this process dies first.
    watchdog: Child,
}

impl Server {
    /// Starts the command that `configure` makes, given the scratch folder, which is also its working directory.
    pub fn start(configure: impl FnOnce(&Path) -> Result<Command>) -> Result<Self> {
        let dir = TempDir::with_prefix("featwatch-server-")?;
        let mut server = Self { command: configure(dir.path())?, running: None, dir };
        server.restart()?;
        Ok(server)
    }

    /// The scratch folder.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Everything that the server has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join("server.log")).unwrap_or_default()).into_owned()
    }

    /// Waits until `ready` holds. Fails with the end of the log if the server exits or takes too long.
    pub fn wait_until(&mut self, mut ready: impl FnMut(&Self) -> bool) -> Result<()> {
        let started = Instant::now();
        while !ready(self) {
            let exit = self.running.as_mut().context("the server is stopped")?.process.try_wait()?;
            if exit.is_some() || started.elapsed() > START_TIMEOUT {
                let log = self.log();
                let tail = &log[log.floor_char_boundary(log.len().saturating_sub(4000))..];
                bail!("{} did not become ready (exit: {exit:?}):\n{tail}", self.command.get_program().display());
            }
            sleep(Duration::from_millis(25));
        }
        Ok(())
    }

    /// Waits until the server accepts connections on a loopback port.
    pub fn wait_for_port(&mut self, port: u16) -> Result<()> {
        self.wait_until(|_| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())
    }

    /// Ends the server with `SIGKILL`, keeping its folder.
    pub fn kill(&mut self) {
        if let Some(Running { process, watchdog }) = self.running.take() {
            for mut child in [watchdog, process] {
                // Either fails only when the child has already gone.
                let _ = child.kill();
                let _ = child.wait();
            }
        }
    }

    /// Kills the server if it runs, and starts it again on the same folder.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        let log = File::options().create(true).append(true).open(self.dir().join("server.log"))?;
        let command = self.command.current_dir(self.dir.path()).stdin(Stdio::null());
        let process = command.stdout(log.try_clone()?).stderr(log).spawn();
        let process = process.with_context(|| format!("cannot start {}", self.command.get_program().display()))?;
        let cleanup = r#"kill -9 "$0"; sleep 1; rm -rf "$1""#;
        let watchdog = at_exit(cleanup, &[process.id().to_string().as_ref(), self.dir().as_ref()])?;
        self.running = Some(Running { process, watchdog });
        Ok(())
    }
}

/// Runs a shell script when this process ends, however it ends: the shell waits on a pipe that closes then.
pub(crate) fn at_exit(script: &str, args: &[&OsStr]) -> Result<Child> {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("read _; {script}")).args(args);
    Ok(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?)
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
