//! Google's Bigtable emulator, and a writer of Chronon's layout for it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use super::database::Database;
use crate::tools::{go, output, python, workspace_root};
use crate::{Server, free_port};

const GO_PACKAGE: &str = "cloud.google.com/go/bigtable/cmd/emulator@v1.60.1";

pub(super) fn url(port: u16) -> String {
    format!("bigtable://test/test?emulator=127.0.0.1:{port}")
}

/// Google's Bigtable emulator. It collects no garbage until the column families of some table are modified.
pub fn bigtable() -> Result<Database> {
    let program = emulator()?;
    let port = free_port()?;
    let mut server = Server::start(|_| {
        let mut command = Command::new(program);
        command.args(["-host", "127.0.0.1", "-port", &port.to_string()]);
        Ok(command)
    })?;
    server.wait_for_port(port)?;
    Ok(Database::single(server, port, url))
}

/// Makes `puts` in a table of `emulator` as Chronon's own metrics store would, and returns a dump of that table.
/// `chronon.py` describes a put.
pub fn put_as_chronon(emulator: &Database, table: &str, puts: &[String]) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, puts.join("\n"))?;
    let mut command = Command::new(python(&["google-cloud-bigtable==2.50.2"])?);
    command.arg(workspace_root().join("test-servers/src/stores/chronon.py")).arg(table).arg(file.path());
    output(command.env("BIGTABLE_EMULATOR_HOST", format!("127.0.0.1:{}", emulator.ports[0])))
}

/// Finds the emulator in the gcloud SDK, or else builds it from its Go module.
fn emulator() -> Result<PathBuf> {
    let beside_gcloud = |dir: PathBuf| {
        let gcloud = fs::canonicalize(dir.join("gcloud")).ok()?;
        Some(gcloud.parent()?.parent()?.join("platform/bigtable-emulator/cbtemulator")).filter(|path| path.exists())
    };
    if let Some(program) = env::split_paths(&env::var_os("PATH").unwrap_or_default()).find_map(beside_gcloud) {
        return Ok(program);
    }
    Ok(go(GO_PACKAGE)?.join("emulator"))
}
