//! An emulator of DynamoDB, built from its crate.

use std::process::Command;

use anyhow::Result;

use super::database::Database;
use crate::tools::{cached, output};
use crate::{Server, free_port};

const INSTALL: [&str; 6] = [
    "install",
    "dynoxide-rs@3.2.0",
    "--locked",
    "--no-default-features",
    "--features",
    "native-sqlite,http-server,cli",
];

pub(super) fn url(port: u16) -> String {
    format!("dynamodb://?region=us-east-1&endpoint=http://127.0.0.1:{port}")
}

/// The dynoxide emulator of DynamoDB, with further arguments.
pub fn dynamo(args: &[&str]) -> Result<Database> {
    let installed = cached("dynoxide", INSTALL, |dir| {
        let quick = [("CARGO_PROFILE_RELEASE_LTO", "off"), ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1")];
        let mut cargo = Command::new("cargo");
        cargo.args(INSTALL).arg("--root").arg(dir).envs(quick).env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16");
        output(cargo.env_remove("CARGO_TARGET_DIR").current_dir(dir)).map(drop)
    })?;
    let port = free_port()?;
    let mut server = Server::start(|_| {
        let mut command = Command::new(installed.join("bin/dynoxide"));
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]).args(args);
        Ok(command)
    })?;
    server.wait_for_port(port)?;
    Ok(Database::single(server, port, url))
}
