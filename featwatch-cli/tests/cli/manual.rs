//! The examples in the README and the docs: commands run as written, with loopback servers in place of their hosts.

use std::fs;
use std::path::Path;
use std::process::Command;

use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;
use test_servers::kafka::PASSWORD;
use test_servers::stores::{Database, bigtable, put_as_chronon, shared_url};
use test_servers::tools::{output, workspace_root};
use test_servers::{Server, free_port};

use crate::checks::sql_catalog;
use crate::coverage::kafka::{KAFKA, produce};
use crate::coverage::samples::lines;
use crate::sandbox::{Outcome, Sandbox};
use crate::webhook::Webhook;

const CHRONON: &str = "bigtable://project/instance";
const CONFIG: &str = "tables: [{name: user_features, source: s3://lake/features/user_features}]";

fn tracked(patterns: &[&str]) -> Vec<String> {
    let names = output(Command::new("git").arg("ls-files").args(patterns).current_dir(workspace_root())).unwrap();
    names.lines().map(|name| fs::read_to_string(workspace_root().join(name)).unwrap()).collect()
}

fn pages() -> Vec<String> {
    tracked(&["README.md", "docs/*.md"])
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The reader of a page, who has a table and some samples and has stored both.
struct Reader {
    sandbox: Sandbox,
    /// What stands in for each name in the examples.
    stand_ins: Vec<(&'static str, String)>,
    exports: String,
    /// What runs until the page ends, and the address of the first.
    servers: Vec<Server>,
    dashboard: String,
    chronon: Option<Database>,
    slack: Webhook,
}

impl Reader {
    fn new(page: &str) -> Self {
        let sandbox = Sandbox::new();
        let now = SystemClock.now_millis();
        let table = sandbox.path("lake/features/user_features");
        write_sample_table(&table, now).unwrap();
        fs::create_dir(sandbox.path("samples")).unwrap();
        let sample = format!(r#"{{"ts": {now}, "label": 1, "age": 31, "city": "Oslo", "zip": null}}"#);
        fs::write(sandbox.path("samples/today.jsonl"), sample + "\n").unwrap();
        fs::write(sandbox.path(".curlrc"), "fail\n").unwrap();
        sandbox.ok(&["collect", table.to_str().unwrap()]);
        sandbox.ok(&["coverage", "ingest", "samples", "--stream", "clicks"]);

        let stores = [
            ("cassandra://db1/featwatch", "cassandra"),
            ("redis://cache:6379", "redis"),
            ("redis+cluster://cache-1:6379", "redis_cluster"),
        ];
        let used = stores.into_iter().filter(|(url, _)| page.contains(url));
        let mut stand_ins: Vec<_> = used.map(|(url, name)| (url, format!("'{}'", shared_url(name).unwrap()))).collect();
        stand_ins.push(("s3://lake", sandbox.path("lake").display().to_string()));
        stand_ins.push(("spark-submit job.py", format!("OUTPUT_TABLE={}", table.display())));
        stand_ins.push(("glue://", sql_catalog(&sandbox, &table, &["user_features"])));
        let dashboard = format!("127.0.0.1:{}", free_port().unwrap());
        let mut reader = Self {
            sandbox,
            stand_ins,
            exports: String::new(),
            servers: Vec::new(),
            dashboard,
            chronon: None,
            slack: Webhook::start(),
        };
        let config = blocks(page, "yaml").into_iter().find(|config| config.contains("source:")).unwrap_or(CONFIG);
        fs::write(reader.sandbox.path("featwatch.yaml"), reader.localized(config)).unwrap();
        if let Some(properties) = blocks(page, "properties").first() {
            reader.use_kafka(properties);
        }
        if page.contains(CHRONON) {
            let emulator = bigtable().unwrap();
            put_as_chronon(&emulator, "data_quality_metrics_BATCH", &["events#schema\t{}".into()]).unwrap();
            reader.stand_ins.push((CHRONON, format!("'{}'", emulator.url())));
            reader.chronon = Some(emulator);
        }
        reader
    }

    fn use_kafka(&mut self, properties: &str) {
        let properties = properties.replace("/etc/ssl/kafka-ca.pem", KAFKA.certificate.to_str().unwrap());
        fs::write(self.sandbox.path("client.properties"), properties.replace("...", PASSWORD)).unwrap();
        produce("samples", &lines(0..10));
        let source = format!("kafka://{}/samples --until-end", KAFKA.secure_address);
        self.stand_ins.push(("kafka://broker-1:9093,broker-2:9093/samples", source));
    }

    #[track_caller]
    fn localized(&self, text: &str) -> String {
        let text = self.stand_ins.iter().fold(text.to_owned(), |text, (name, local)| text.replace(name, local));
        let is_local =
            |rest: &str| rest.split([' ', '\n']).next().unwrap().contains("127.0.0.1") || rest.starts_with('/');
        assert!(text.split("://").skip(1).all(is_local), "nothing stands in for a host in {text}");
        text
    }

    fn shell(&self, line: &str) -> Command {
        let binary = Path::new(env!("CARGO_BIN_EXE_featwatch")).parent().unwrap();
        let mut shell = self.sandbox.program("sh");
        shell.env("PATH", format!("{}:{}", binary.display(), std::env::var("PATH").unwrap()));
        shell.arg("-ec").arg(format!("cd \"$HOME\"\n{}{line}", self.exports));
        shell.env("TMPDIR", self.sandbox.path("")).env("SLACK_WEBHOOK_URL", &self.slack.url);
        shell
    }

    fn types(&mut self, line: &str) {
        let line = self.localized(line.split(" # ").next().unwrap()).replace("127.0.0.1:8642", &self.dashboard);
        if line.starts_with("export ") {
            self.exports += &format!("{line}\n");
        } else if line.split(' ').any(|word| word.trim_start_matches('-') == "serve") {
            let address = if self.servers.is_empty() { &self.dashboard } else { "127.0.0.1:0" };
            let line = format!("exec {} --json --listen {address}", line.replace("--listen 0.0.0.0:8642", ""));
            let mut server = Server::start(|_| Ok(self.shell(&line))).unwrap();
            server.wait_until(|server| server.log().contains(r#"{"url":"#)).unwrap();
            self.servers.push(server);
        } else {
            // The sample table has a fault for the checks to find.
            let outcome = Outcome::of(&mut self.shell(&line));
            assert!(
                outcome.code == Some(0) || outcome.code == Some(1) && line.contains(" check"),
                "{line}: {outcome:#?}"
            );
        }
    }
}

#[test]
#[ignore = "needs servers: cargo xtask test"]
fn every_command_runs() {
    let mut commands = 0;
    for page in pages().iter().filter(|page| !blocks(page, "sh").is_empty()) {
        let mut reader = Reader::new(page);
        let script = blocks(page, "sh").concat().replace("\\\n", "");
        // The tests of `install` cover building and installing.
        for line in script.lines().filter(|line| !line.is_empty() && !line.starts_with("cargo ")) {
            reader.types(line);
            commands += 1;
        }
    }
    assert!(commands > 30);
}

#[test]
fn every_configuration_is_valid() {
    let sandbox = Sandbox::new();
    let pages = pages();
    let configurations: Vec<_> = pages.iter().flat_map(|page| blocks(page, "yaml")).collect();
    assert!(!configurations.is_empty());
    for configuration in configurations {
        fs::write(sandbox.path("featwatch.yaml"), configuration).unwrap();
        sandbox.ok(&["config", "validate"]);
    }
}

#[test]
fn every_line_of_code_is_from_a_program_in_the_repository() {
    let code = |line: &str| line.trim().trim_start_matches("//!").split(" // ").next().unwrap().trim().to_owned();
    let pages = pages();
    for (language, files) in [("rust", "*.rs"), ("java", "*.java"), ("scala", "*.scala")] {
        let sources = tracked(&[files]);
        let known: std::collections::HashSet<_> = sources.iter().flat_map(|source| source.lines()).map(code).collect();
        let lines = pages.iter().flat_map(|page| blocks(page, language)).flat_map(str::lines).map(code);
        assert_eq!(lines.filter(|line| !known.contains(line)).collect::<Vec<_>>(), [""; 0]);
    }
}
