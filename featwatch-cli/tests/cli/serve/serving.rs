//! Starts `featwatch serve`, and sends it requests.

use std::time::{Duration, Instant};

use reqwest::RequestBuilder;
use serde_json::Value;
use test_servers::Server;

use crate::sandbox::Sandbox;

/// `featwatch serve` on a free port.
pub(crate) struct Serving {
    pub(crate) url: String,
    pub(crate) process: Server,
}

impl Serving {
    pub(crate) fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::with_env(sandbox, args, &[])
    }

    pub(crate) fn with_env(sandbox: &Sandbox, args: &[&str], env: &[(&str, &str)]) -> Self {
        Self::run(sandbox, &[&["serve"], args].concat(), env)
    }

    pub(crate) fn run(sandbox: &Sandbox, args: &[&str], env: &[(&str, &str)]) -> Self {
        let mut command = sandbox.command(&[args, &["--json", "--listen", "127.0.0.1:0"]].concat());
        command.envs(env.iter().copied()).env("TMPDIR", sandbox.path(""));
        let mut process = Server::start(|_| Ok(command)).unwrap();
        let url = |server: &Server| {
            let line = server.log().lines().find_map(|line| serde_json::from_str::<Value>(line).ok())?;
            Some(line["url"].as_str()?.to_owned())
        };
        process.wait_until(|server| url(server).is_some()).unwrap();
        Self { url: url(&process).unwrap(), process }
    }

    /// The demo, and the folder of its store.
    pub(crate) fn demo(sandbox: &Sandbox) -> (Self, String) {
        let serving = Self::run(sandbox, &["demo", "--serve"], &[]);
        let mut folders = std::fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().path());
        let store = folders.find(|path| path.file_name().unwrap().to_str().unwrap().starts_with("featwatch-demo-"));
        (serving, store.unwrap().to_str().unwrap().to_owned())
    }

    pub(crate) fn request(&self, path: &str) -> RequestBuilder {
        request(&self.url, path)
    }

    pub(crate) async fn get(&self, path: &str) -> (u16, String) {
        send(self.request(path)).await
    }

    pub(crate) async fn ok(&self, path: &str) -> String {
        let (status, body) = self.get(path).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub(crate) async fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.ok(path).await).unwrap()
    }

    /// Waits until `path` answers with `status` and a body that contains `text`.
    pub(crate) async fn eventually(&self, path: &str, status: u16, text: &str) {
        let started = Instant::now();
        loop {
            let answer = self.get(path).await;
            if answer.0 == status && answer.1.contains(text) {
                return;
            }
            assert!(started.elapsed().as_secs() < 120, "{path}, {text}: {answer:?}\n{}", self.process.log());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

pub(crate) fn request(url: &str, path: &str) -> RequestBuilder {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client.get(format!("{url}{path}"))
}

pub(crate) async fn send(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), String::from_utf8(response.bytes().await.unwrap().into()).unwrap())
}

pub(crate) fn encoded(name: &str) -> String {
    name.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
