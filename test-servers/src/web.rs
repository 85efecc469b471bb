//! A headless browser, and other clients of the HTTP server.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::tools::{self, output};

const CLIENTS: [&str; 3] = ["aiohttp==3.14.5", "playwright==1.66.1", "schemathesis==4.32.5"];

/// A Python that has Playwright and aiohttp, and finds the browser to drive in `$CHROMIUM`.
pub fn python() -> Result<Command> {
    let mut command = Command::new(tools::python(&CLIENTS)?);
    command.env("CHROMIUM", chromium()?);
    Ok(command)
}

/// The `schemathesis` program.
pub fn schemathesis() -> Result<Command> {
    Ok(Command::new(tools::python(&CLIENTS)?.with_file_name("schemathesis")))
}

/// Finds the browser in `$CHROMIUM` or on the path. Failing that, it installs Debian's package, which takes root.
fn chromium() -> Result<PathBuf> {
    let on_path = || {
        let folders: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
        let names = ["chromium", "chromium-browser", "google-chrome"];
        folders.iter().flat_map(|folder| names.map(|name| folder.join(name))).find(|file| file.is_file())
    };
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _only_installer = INSTALLING.lock();
    if let Some(browser) = env::var_os("CHROMIUM").map(PathBuf::from).or_else(on_path) {
        return Ok(browser);
    }
    let apt = |args: &[&str]| {
        let options = ["--yes", "--option", "DPkg::Lock::Timeout=300"];
        output(Command::new("apt-get").args(options).args(args).env("DEBIAN_FRONTEND", "noninteractive"))
    };
    let advice = "install Chromium, or set CHROMIUM to a browser like it";
    apt(&["update"]).and_then(|_| apt(&["install", "--no-install-recommends", "chromium"])).context(advice)?;
    on_path().context(advice)
}
