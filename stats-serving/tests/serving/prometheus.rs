//! The endpoint, the alert rules and the dashboard, with a real Prometheus.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use serde_json::Value;
use stats_serving::Error;
use test_servers::{Server, free_port, monitoring, tools};

use crate::{RANKING, enabled, fetcher};

const MONITORING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/monitoring");

fn client() -> Client {
    Client::builder().no_proxy().build().expect("a client")
}

/// The value of a query for each feature.
fn query(prometheus: &str, expression: &str) -> BTreeMap<String, f64> {
    let request = client().get(format!("{prometheus}/api/v1/query")).query(&[("query", expression)]);
    let answer: Value = request.send().and_then(|response| response.json()).expect("an answer");
    let samples = answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{expression}: {answer}"));
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    samples.iter().map(|s| (text(&s["metric"]["feature"]), text(&s["value"][1]).parse().expect("a number"))).collect()
}

#[test]
#[ignore = "needs Prometheus: cargo xtask test"]
fn chronons_ratio_and_the_dashboard_show_the_examples_null_rates() {
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let _fetcher = Server::start(|_| {
        let mut command = fetcher::command();
        command
            .arg(&address)
            .envs([("FEATWATCH_METRICS_SAMPLE_RATE", "1"), ("FEATWATCH_METRICS_SAMPLE_WINDOW", "500")]);
        Ok(command)
    })
    .unwrap();
    let config =
        format!("scrape_configs: [{{job_name: f, scrape_interval: 1s, static_configs: [{{targets: ['{address}']}}]}}]");
    let prometheus = monitoring::prometheus(&config).unwrap();
    let started = Instant::now();
    while query(&prometheus.url, "count_over_time(join_fetch_feature_count[5m]) > 3").is_empty() {
        assert!(started.elapsed() < Duration::from_secs(120), "the example was not scraped");
        std::thread::sleep(Duration::from_millis(500));
    }

    let assert_null_rates = |expression: &str| {
        let rates = query(&prometheus.url, expression);
        assert_eq!(rates.keys().collect::<Vec<_>>(), ["fraud_score", "home_city", "last_click", "user_age"]);
        for (rate, expected) in rates.values().zip([0.0, 0.05, 0.25, 0.0]) {
            assert!((rate - expected).abs() < 0.005, "{rates:?}");
        }
    };
    assert_null_rates(
        r#"rate(join_fetch_feature_null_count{production="true"}[5m]) / rate(join_fetch_feature_count{production="true"}[5m])"#,
    );

    assert_eq!(query(&prometheus.url, "join_fetch_feature_max")["user_age"], 77.0);
    assert_eq!(query(&prometheus.url, "join_fetch_feature_distinct")["home_city"], 1.0);

    let mut dashboard = include_str!("../../monitoring/dashboard.json").replace("$__rate_interval", "5m");
    for variable in ["$production", "$join", "$feature"] {
        dashboard = dashboard.replace(variable, ".*");
    }
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let expression = |panel: usize| panels[panel]["targets"][0]["expr"].as_str().unwrap();
    assert_eq!([0, 1, 2].map(|panel| query(&prometheus.url, expression(panel))[""]), [4.0, 1.0, 0.0]);
    assert_null_rates(expression(3));
    assert_eq!(query(&prometheus.url, expression(4)).len(), 4);
}

#[test]
#[ignore = "needs promtool: cargo xtask test"]
fn the_alert_rules_pass_their_promtool_tests() {
    let mut promtool = Command::new(monitoring::promtool().unwrap());
    tools::output(promtool.args(["test", "rules", "alerts.test.yml"]).current_dir(MONITORING)).unwrap();
}

#[test]
fn the_endpoint_serves_until_shutdown_and_names_an_address_in_use() {
    let metrics = enabled().prometheus("127.0.0.1:0").start().unwrap();
    metrics.record(&RANKING, [("age", true)]);
    let address = metrics.local_addr().unwrap();
    let body = client().get(format!("http://{address}/metrics")).send().unwrap().text().unwrap();
    assert_eq!(body, metrics.prometheus_text());

    let in_runtime = tokio::runtime::Runtime::new().unwrap().block_on(async { enabled().prometheus(address).start() });
    assert!(matches!(in_runtime, Err(Error::Listen { address: named, .. }) if named == address.to_string()));
    metrics.shutdown().unwrap();
    enabled().prometheus(address).start().unwrap();
}
