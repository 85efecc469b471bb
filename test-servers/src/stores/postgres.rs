//! PostgreSQL from conda-forge, and Debian's PgBouncer in front of it.

use std::env::consts::ARCH;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::database::Database;
use crate::tools::{conda, debian, output};
use crate::{Server, free_port};

const SETUP: [&str; 2] = ["CREATE ROLE tester LOGIN PASSWORD 's3cret'", "GRANT CREATE ON SCHEMA public TO tester"];

fn url(port: u16) -> String {
    format!("postgresql://tester:s3cret@127.0.0.1:{port}/postgres?")
}

/// PostgreSQL with further settings, each as `name=value`. The users `admin` and `tester` have the password `s3cret`.
/// The second is the one in the URL, and may do no more than create tables.
pub fn postgres(settings: &[&str]) -> Result<Database> {
    let bin = conda(&["postgresql"])?;
    let port = free_port()?;
    let mut server = Server::start(|dir| {
        fs::write(dir.join("password"), "s3cret")?;
        let options = ["-D", "data", "-U", "admin", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"];
        output(not_as_root(&bin.join("initdb"))?.args(options).current_dir(dir))?;
        let mut command = not_as_root(&bin.join("postgres"))?;
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        // With mmap, a server that is killed leaves nothing outside its folder.
        let settings = ["max_connections=300", "dynamic_shared_memory_type=mmap"].iter().chain(settings);
        command.args(settings.flat_map(|setting| ["-c", setting]));
        Ok(command)
    })?;
    server.wait_until(|server| server.log().contains("ready to accept connections"))?;
    SETUP.iter().try_for_each(|statement| psql(port, statement).map(drop))?;
    Ok(Database::single(server, port, url))
}

/// Runs a statement as `admin` in the server on a port, and returns its rows, one to a line.
pub fn psql(port: u16, statement: &str) -> Result<String> {
    let mut command = Command::new(conda(&["postgresql"])?.join("psql"));
    command.arg(format!("postgresql://admin:s3cret@127.0.0.1:{port}/postgres"));
    output(command.args(["--no-psqlrc", "--no-align", "--tuples-only", "--command", statement]))
}

/// PgBouncer in transaction mode, with fewer connections to its server than one client has to it.
pub fn pgbouncer() -> Result<Database> {
    let root = debian(&["pgbouncer", "libevent-2.1-7", "libc-ares2"], |_| Ok(()))?;
    let mut database = postgres(&["fsync=off"])?;
    let port = free_port()?;
    let mut server = Server::start(|dir| {
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\nmax_client_conn = 500\n",
            database.ports[0]
        );
        fs::write(dir.join("pgbouncer.ini"), settings)?;
        fs::write(dir.join("users"), r#""tester" "s3cret""#)?;
        let mut command = not_as_root(&root.join("usr/sbin/pgbouncer"))?;
        command.arg("pgbouncer.ini").env("LD_LIBRARY_PATH", root.join(format!("usr/lib/{ARCH}-linux-gnu")));
        Ok(command)
    })?;
    server.wait_for_port(port)?;
    database.servers.insert(0, server);
    database.ports.insert(0, port);
    Ok(database)
}

/// Both refuse to run as root. In a user namespace they run as another user, who can still read the tool cache.
fn not_as_root(program: &Path) -> Result<Command> {
    let is_root = output(Command::new("id").arg("-u"))?.trim() == "0";
    let mut command = Command::new(if is_root { "unshare" } else { "env" });
    command.args(is_root.then_some("--map-user=1000")).arg(program);
    Ok(command)
}
