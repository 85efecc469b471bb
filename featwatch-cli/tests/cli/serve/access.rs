//! Who may ask, and what for.

use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;

use super::serving::{Serving, encoded, send};
use crate::sandbox::{Outcome, Sandbox};

const TOKEN: &str = "0123456789abcdef:secret";
const PATHS: [&str; 5] = ["/", "/coverage", "/incidents?format=csv", "/metrics", "/api/v1/tables"];

#[tokio::test]
async fn without_a_token_only_loopback_host_names_are_answered() {
    let sandbox = Sandbox::new();
    let server = Serving::start(&sandbox, &["--allow-host", "dash.test"]);
    for path in PATHS {
        for (host, status) in [("localhost:1", 200), ("dash.test", 200), ("other.test", 403), ("localhost.test", 403)] {
            assert_eq!(send(server.request(path).header("host", host)).await.0, status, "{host}{path}");
        }
    }
    let headers = server.request("/").send().await.unwrap().headers().clone();
    assert!(headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    assert!(!headers.contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn with_a_token_all_but_the_health_check_needs_it() {
    let sandbox = Sandbox::new();
    let server = Serving::with_env(&sandbox, &[], &[("FEATWATCH_TOKEN", TOKEN)]);
    for path in PATHS {
        let refusal = server.request(path).send().await.unwrap();
        assert!(refusal.status() == 401 && refusal.headers().contains_key("www-authenticate"), "{path}");
        assert_eq!(send(server.request(path).bearer_auth(&TOKEN[1..])).await.0, 401);
        assert_eq!(send(server.request(path).basic_auth(TOKEN, Some(""))).await.0, 401);
        assert_eq!(send(server.request(path).bearer_auth(TOKEN).header("host", "any.test")).await.0, 200);
        assert_eq!(send(server.request(path).basic_auth("anyone", Some(TOKEN))).await.0, 200);
    }
    assert_eq!(server.ok("/healthz").await, r#"{"status":"ok"}"#);
    assert!(!server.process.log().contains(TOKEN));
}

#[test]
fn an_unsafe_or_impossible_start_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.fails(&["serve", "--listen", "0.0.0.0:0"], 2, "needs a token: set FEATWATCH_TOKEN");
    sandbox.fails(&["serve", "--every", "0s"], 2, "1s or more");
    sandbox.fails(&["serve", "--config", "absent.yaml"], 2, "absent.yaml");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox.fails(&["serve", "--listen", &taken.local_addr().unwrap().to_string()], 2, "cannot listen on");
    let weak = Outcome::of(sandbox.command(&["serve", "--listen", "0"]).env("FEATWATCH_TOKEN", "hunter2"));
    assert!(weak.code == Some(2) && weak.stderr.contains("16 or more") && !weak.stderr.contains("hunter2"), "{weak:?}");
}

#[tokio::test]
async fn a_name_is_never_opened_as_a_path_or_a_url() {
    let sandbox = Sandbox::new();
    write_sample_table(&sandbox.path("table"), SystemClock.now_millis()).unwrap();
    let bait = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Serving::start(&sandbox, &[]);
    for name in [sandbox.path("table").to_str().unwrap(), &format!("http://{}/table", bait.local_addr().unwrap())] {
        let api = ["tables/N/stats", "tables/N/backtest", "streams/N/features"].map(|path| format!("/api/v1/{path}"));
        for path in api.iter().map(String::as_str).chain(["/table?name=N", "/coverage?stream=N", "/assets/N"]) {
            assert_eq!(server.get(&path.replace('N', &encoded(name))).await.0, 404, "{path} {name}");
        }
    }
    bait.set_nonblocking(true).unwrap();
    assert!(bait.accept().is_err(), "the server connected to an address from a request");
}
