//! Emulators of Azure's and Google's object stores.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use super::servers::Service;
use super::written::script;
use crate::tools::{self, cached, output};

/// The account of [`azurite`].
pub const AZURE_ACCOUNT: &str = "tester";
/// Its key, in Base64.
pub const AZURE_KEY: &str = "dGVzdC1hY2NvdW50LWtleQ==";
const AZURITE: &str = "azurite@3.37.0";

/// Microsoft's emulator of Blob Storage.
pub fn azurite() -> Result<Service> {
    let node = tools::conda(&["nodejs=22"])?;
    let path =
        env::join_paths([node.clone()].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())))?;
    let installed = cached("azurite", AZURITE, |dir| {
        let install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", ".", AZURITE];
        output(Command::new(node.join("npm")).args(install).env("PATH", &path).current_dir(dir)).map(drop)
    })?;
    Service::start(|_, port| {
        let mut command = Command::new(node.join("node"));
        command.arg(installed.join("node_modules/.bin/azurite-blob"));
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
        command.args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]);
        command.env("AZURITE_ACCOUNTS", format!("{AZURE_ACCOUNT}:{AZURE_KEY}"));
        Ok(command)
    })
}

/// Copies the files below `dir` into a new container, and returns a shared access signature that can read it.
pub fn upload_to_azure(dir: &Path, azurite: &Service, container: &str) -> Result<String> {
    let mut command = Command::new(tools::python(&["azure-storage-blob"])?);
    command.arg(script("upload_to_azure.py")).arg(dir).args([&azurite.url(), AZURE_ACCOUNT, AZURE_KEY, container]);
    Ok(output(&mut command)?.trim().to_owned())
}

/// fake-gcs-server, with the files of each folder in a bucket.
pub fn fake_gcs(buckets: &[(&str, &Path)]) -> Result<Service> {
    let installed = tools::go("github.com/fsouza/fake-gcs-server@v1.56.1")?;
    Service::start(|dir, port| {
        fs::create_dir(dir.join("data"))?;
        for (bucket, folder) in buckets {
            output(Command::new("cp").arg("-r").arg(folder).arg(dir.join("data").join(bucket)))?;
        }
        let mut command = Command::new(installed.join("fake-gcs-server"));
        command.args(["-scheme", "http", "-backend", "memory", "-data", "data", "-host", "127.0.0.1"]);
        command.args(["-port", &port.to_string(), "-public-host", &format!("127.0.0.1:{port}")]);
        Ok(command)
    })
}
