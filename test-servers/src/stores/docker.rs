//! The databases as containers, for machines that have Docker.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use testcontainers::bollard::models::PortBinding;
use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::SyncRunner;
use testcontainers::{GenericImage, ImageExt};

use super::{bigtable, cassandra, dynamo, redis};
use crate::server::at_exit;
use crate::tools::output;

/// How to run one database in a container.
struct Recipe {
    /// The name and the tag.
    image: (&'static str, &'static str),
    command: &'static str,
    port: u16,
    /// What the container prints once it takes requests.
    ready: &'static str,
    url_at: fn(u16) -> String,
}

fn recipe(database: &str) -> Option<Recipe> {
    let recipe = |image, command, port, ready, url_at| Some(Recipe { image, command, port, ready, url_at });
    let emulator = "gcloud beta emulators bigtable start --host-port 0.0.0.0:8086";
    match database {
        "bigtable" => recipe(("google/cloud-sdk", "emulators"), emulator, 8086, "emulator running", bigtable::url),
        "dynamo" => recipe(("ghcr.io/nubo-db/dynoxide", "3.2.0"), "", 8000, "listening", dynamo::url),
        "cassandra" => recipe(("cassandra", "5.0"), "", 9042, "Startup complete", cassandra::url),
        "redis" => recipe(("redis", "8"), "", 6379, "Ready to accept", redis::url),
        "valkey" => recipe(("valkey/valkey", "9"), "", 6379, "Ready to accept", redis::url),
        // A cluster announces addresses that the host cannot reach.
        _ => None,
    }
}

/// Starts the database in a container that lasts as long as this process, if Docker answers.
pub(super) fn start(database: &str) -> Result<Option<String>> {
    let Some(recipe) = recipe(database).filter(|_| answers_locally()) else {
        return Ok(None);
    };
    let Recipe { image: (name, tag), command, port, ready, url_at } = recipe;
    let loopback = PortBinding { host_ip: Some("127.0.0.1".to_owned()), host_port: None };
    let request = GenericImage::new(name, tag)
        .with_exposed_port(port.tcp())
        .with_wait_for(WaitFor::message_on_either_std(ready))
        .with_cmd(command.split_whitespace())
        .with_startup_timeout(Duration::from_secs(300))
        .with_host_config_modifier(move |host| {
            host.publish_all_ports = Some(false);
            host.port_bindings = Some([(format!("{port}/tcp"), Some(vec![loopback.clone()]))].into());
        });
    // The blocking runner has a runtime of its own, which cannot start inside a test's.
    let started = std::thread::spawn(move || {
        let container = request.start()?;
        let url = url_at(container.get_host_port_ipv4(port)?);
        std::mem::forget((at_exit(r#"docker rm --force --volumes "$0""#, &[container.id().as_ref()])?, container));
        Ok(Some(url))
    });
    started.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// An engine on another machine is of no use: its containers are not on this loopback.
fn answers_locally() -> bool {
    std::env::var("DOCKER_HOST").map_or(true, |host| host.starts_with("unix:"))
        && output(Command::new("docker").arg("info")).is_ok()
}
