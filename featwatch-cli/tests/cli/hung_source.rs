//! A source that never answers delays no other table's alert.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;
use serde_json::{Value, json};
use test_servers::Server;

use crate::sandbox::Sandbox;
use crate::webhook::Webhook;

/// More than are collected at once.
const HUNG: usize = 6;

/// A configuration whose first sources are pipes that nobody writes to. The tables `now` and `later` come after them.
fn configure(sandbox: &Sandbox, webhook: &Webhook) {
    let mut tables = Vec::new();
    for name in (0..HUNG).map(|number| format!("hung{number}")) {
        let pipe = format!("{name}/metadata/v1.metadata.json");
        fs::create_dir_all(sandbox.path(&name).join("metadata")).unwrap();
        assert!(Command::new("mkfifo").arg(sandbox.path(&pipe)).status().unwrap().success());
        tables.push(json!({"name": name, "source": pipe}));
    }
    tables.extend(
        ["now", "later"].map(|name| json!({"name": name, "source": name, "rules": [{"row_count": {"max": 1}}]})),
    );
    let config = json!({"tables": tables, "alerts": [{"webhook": {"url": webhook.url}}]});
    fs::write(sandbox.path("featwatch.yaml"), config.to_string()).unwrap();
    write_sample_table(&sandbox.path("now"), SystemClock.now_millis()).unwrap();
}

fn start(sandbox: &Sandbox, args: &[&str]) -> Server {
    let config = sandbox.path("featwatch.yaml");
    Server::start(|_| Ok(sandbox.command(&[args, &["--config", config.to_str().unwrap()]].concat()))).unwrap()
}

fn await_alert(webhook: &Webhook, table: &str, process: &Server) {
    let started = Instant::now();
    while !webhook.received().iter().any(|alert: &Value| alert["incident"]["subject"]["name"] == table) {
        assert!(started.elapsed() < Duration::from_secs(120), "no alert for {table}: {}", process.log());
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn check_alerts_while_other_sources_hang() {
    let sandbox = Sandbox::new();
    let webhook = Webhook::start();
    configure(&sandbox, &webhook);
    let check = start(&sandbox, &["check", "--collect"]);
    await_alert(&webhook, "now", &check);
    assert!(!check.log().contains("Checked"), "the pipes did not hang: {}", check.log());
}

#[test]
fn the_schedule_keeps_its_interval_while_sources_hang() {
    let sandbox = Sandbox::new();
    let webhook = Webhook::start();
    configure(&sandbox, &webhook);
    let mut server = start(&sandbox, &["serve", "--listen", "0", "--every", "1s"]);
    await_alert(&webhook, "now", &server);
    write_sample_table(&sandbox.path("later"), SystemClock.now_millis()).unwrap();
    await_alert(&webhook, "later", &server);
    server.wait_until(|server| server.log().contains("cannot collect hung0: an earlier run is still waiting")).unwrap();
}
