//! The API, the downloads and the metrics.

use std::io::Read;

use serde_json::{Value, json};
use test_servers::{monitoring, tools, web};

use super::fixtures::{AWKWARD, store_in, write_awkward_names};
use super::serving::{Serving, encoded};
use crate::sandbox::Sandbox;

#[tokio::test]
async fn each_answer_is_that_of_its_command() {
    let sandbox = Sandbox::new();
    let (_demo, store) = Serving::demo(&sandbox);
    sandbox.ok(&["silence", "add", "ad_*", "--for", "1h", "--store", &store]);
    let server = Serving::start(&sandbox, &["--store", &store]);
    let pairs = [
        ("tables", "tables"),
        ("tables/user_activity/stats", "show user_activity"),
        (
            "tables/user_activity/stats?from=9d&to=2d&column=ctr_7d",
            "show user_activity --from 9d --to 2d --column ctr_7d",
        ),
        ("tables/user_activity/stats?column=device.os", "show user_activity --column device.os"),
        ("tables/ad_campaigns/backtest?column=bid_p90", "backtest ad_campaigns --column bid_p90"),
        ("tables/user_activity/schema", "schema user_activity"),
        ("tables/user_activity/backtest", "backtest user_activity"),
        ("streams/feed_ranking/backtest", "backtest feed_ranking"),
        ("tables/user_activity/backtest?column=geo.city", "backtest user_activity --column geo.city"),
        ("incidents", "incidents"),
        ("incidents?all=true", "incidents --all"),
        ("silences", "silence list"),
        ("streams", "coverage streams"),
        ("streams/feed_ranking/experiments", "coverage experiments --stream feed_ranking"),
        ("streams/feed_ranking/features", "coverage features --stream feed_ranking"),
        ("streams/feed_ranking/coverage?feature=ctr_7d", "coverage query --stream feed_ranking --feature ctr_7d"),
        (
            "streams/feed_ranking/coverage?feature=ctr_7d%26!geo.city&feature=item_ctr&experiment=control&by=day",
            "coverage query --stream feed_ranking --feature ctr_7d&!geo.city item_ctr --experiment control --by day",
        ),
    ];
    for (path, command) in pairs {
        let args: Vec<_> = command.split(' ').chain(["--json", "--store", &store]).collect();
        let printed = sandbox.ok(&args);
        assert!(printed.len() > 20, "{command} printed too little to compare: {printed}");
        assert_eq!(server.ok(&format!("/api/v1/{path}")).await, printed.trim_end(), "{path}");
    }

    // Freshness is an age, which grows between the two runs.
    let timeless = |report: Value| {
        let results = report["results"].as_array().unwrap().iter().filter(|result| result["check"] != "freshness");
        (report["counts"].clone(), results.cloned().collect::<Vec<_>>())
    };
    let printed = sandbox.run(&["check", "user_activity", "--dry-run", "--json", "--store", &store]).stdout;
    let answer = timeless(server.json("/api/v1/check?name=user_activity").await);
    assert_eq!(answer, timeless(serde_json::from_str(&printed).unwrap()));
    assert_eq!(answer.0["fail"], 2);
}

#[tokio::test]
async fn the_checks_find_the_faults_of_the_demo_and_no_others() {
    let sandbox = Sandbox::new();
    let incidents = Serving::demo(&sandbox).0.json("/api/v1/incidents?all=true").await;
    let summary = |one: &Value| {
        let state = if one["resolved_at"].is_null() { "open" } else { "resolved" };
        format!("{state} {} {}", one["subject"]["name"], one["findings"][0]["test"]["check"]).replace('"', "")
    };
    let expected = [
        "open user_features null_rate",
        "open feed_ranking coverage",
        "open ad_campaigns drift",
        "open payment_risk freshness",
        "open user_activity null_rate",
        "open item_catalog null_rate",
        "resolved item_engagement null_rate",
        "resolved user_activity row_count",
        "resolved ad_campaigns row_count",
        "resolved user_activity null_rate",
        "resolved user_activity null_rate",
    ];
    assert_eq!(incidents.as_array().unwrap().iter().map(summary).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let store = store_in(&sandbox);
    write_awkward_names(&sandbox, &store).await;
    let server = Serving::start(&sandbox, &["--store", &store]);
    let name = encoded(AWKWARD);
    let mistakes = [
        ("tables/nope/stats".to_owned(), 404, "no table named \"nope\"; /api/v1/tables lists the tables"),
        (format!("tables/{name}/stats?replaced=1"), 404, "number 1; /api/v1/tables/NAME/schema lists them"),
        ("tables/%FF/stats".to_owned(), 400, "UTF-8"),
        (format!("tables/{name}/stats?column=nope"), 404, "no monitored column named \"nope\""),
        (format!("tables/{name}/stats?form=7d"), 400, "no parameter \"form\""),
        (format!("tables/{name}/stats?from=yesterday"), 400, "in `from`"),
        (format!("tables/{name}/stats?from=1d&to=2d"), 400, "is after"),
        (format!("streams/{name}/coverage"), 400, "1 to 20"),
        (format!("streams/{name}/coverage?feature=plain%26"), 400, "at character"),
        (format!("streams/{name}/coverage?feature=plan"), 404, "did you mean \"plain\""),
        (format!("streams/{name}/coverage?feature=plain&by=week"), 400, "hour, day, range"),
        ("nothing".to_owned(), 404, "nothing at this address"),
    ];
    for (path, status, cause) in mistakes {
        let (answered, body) = server.get(&format!("/api/v1/{path}")).await;
        let error = serde_json::from_str::<Value>(&body).unwrap()["error"].as_str().unwrap().to_owned();
        assert!(answered == status && error.contains(cause), "{path}: {answered} {error}");
    }
    for (from, to) in [(i64::MIN, i64::MIN), (i64::MIN, i64::MAX), (i64::MAX, i64::MAX), (-1, 0)] {
        for page in ["table?name=N", "column?table=N&name=full", "column?table=N&name=N", "coverage?feature=plain"] {
            server.ok(&format!("/{}&from={from}&to={to}&page=99999", page.replace('N', &name))).await;
        }
    }
}

#[tokio::test]
async fn downloads_keep_names_as_text_and_unknowns_empty() {
    let sandbox = Sandbox::new();
    let store = store_in(&sandbox);
    write_awkward_names(&sandbox, &store).await;
    assert_eq!(sandbox.run(&["check", "--store", &store]).code, Some(1));
    let server = Serving::start(&sandbox, &["--store", &store]);
    let name = encoded(AWKWARD);
    let download = async |path: &str| {
        let text = server.ok(&format!("{path}&format=csv")).await;
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let rows: Vec<Vec<String>> = reader.deserialize().map(Result::unwrap).collect();
        assert!(rows.len() > 1 && !rows.iter().flatten().any(|cell| cell.starts_with('=')), "{path}: {rows:?}");
        rows
    };
    let as_text = format!("'{AWKWARD}");
    let table = download(&format!("/table?name={name}&sort=schema")).await;
    assert_eq!(table[0], ["period", "rows", &as_text, "full", "gaps"]);
    assert_eq!(table[20][1..], ["1000", "0.9", "0", ""]);
    assert_eq!(download(&format!("/table?name={name}&q=gaps&from=3d")).await.concat().len(), 3 * 3);
    assert_eq!(download(&format!("/column?table={name}&name={name}")).await[20][1..4], ["1000", "900", "0.9"]);
    assert_eq!(download("/?status=fail").await[1][..3], [&as_text, "table", "fail"]);
    assert_eq!(download("/incidents?state=open").await[1][1], as_text);
    assert_eq!(download("/coverage?feature=plain").await[1][1..6], [&as_text, "plain", "1", "1", "1"]);
    assert_eq!(download(&format!("/coverage?experiment={name}")).await[1], [&as_text, "1", "1", "1"]);
}

#[tokio::test]
async fn long_answers_are_compressed_for_those_who_ask() {
    let sandbox = Sandbox::new();
    let server = Serving::start(&sandbox, &[]);
    let fetch = async |encodings| {
        let request = server.request("/api/v1/openapi.json").header("accept-encoding", encodings);
        request.send().await.unwrap().bytes().await.unwrap()
    };
    let plain = fetch("br, gzip;q=0").await;
    let packed = fetch("br, gzip").await;
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
    assert!(packed.len() < plain.len() / 3 && unpacked == plain);
}

#[tokio::test]
#[ignore = "needs Prometheus: cargo xtask test"]
async fn prometheus_scrapes_the_statistics_and_states() {
    let sandbox = Sandbox::new();
    let store = store_in(&sandbox);
    write_awkward_names(&sandbox, &store).await;
    let server = Serving::start(&sandbox, &["--store", &store]);
    std::fs::write(sandbox.path("metrics"), server.ok("/metrics").await).unwrap();
    let mut lint = std::process::Command::new(monitoring::promtool().unwrap());
    tools::output(lint.args(["check", "metrics"]).stdin(std::fs::File::open(sandbox.path("metrics")).unwrap()))
        .unwrap();
    assert!(!server.ok("/metrics?columns=false").await.contains("column=\""));

    let target = json!({"targets": [server.url.trim_start_matches("http://")]});
    let job = json!({"job_name": "featwatch", "scrape_interval": "2s", "static_configs": [target]});
    let prometheus = monitoring::prometheus(&json!({"scrape_configs": [job]}).to_string()).unwrap();
    let query = async |query: &str| {
        let answer =
            super::serving::request(&prometheus.url, "/api/v1/query").query(&[("query", query)]).send().await.unwrap();
        answer.json::<Value>().await.unwrap()["data"]["result"].as_array().cloned().unwrap_or_default()
    };
    for _ in 0..600 {
        if !query("featwatch_null_ratio").await.is_empty() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    let rates = query("sort(featwatch_null_ratio)").await;
    let rates: Vec<_> = rates.iter().map(|rate| json!([rate["metric"]["column"], rate["value"][1]])).collect();
    assert_eq!(rates, [json!(["full", "0"]), json!([AWKWARD, "0.9"])], "the unknown column has no sample");
    let failing = query("featwatch_status{status='fail'} == 1").await;
    assert_eq!((failing.len(), &failing[0]["metric"]["name"]), (1, &json!(AWKWARD)));
    assert_eq!(query("featwatch_check_results{check='null_rate',status='fail'}").await[0]["value"][1], "1");
    assert_eq!(query("featwatch_drift == 0").await[0]["metric"]["column"], AWKWARD);
    assert_eq!(query("featwatch_rows{kind='table'}").await[0]["value"][1], "1000");
}

#[test]
#[ignore = "needs schemathesis: cargo xtask test"]
fn generated_requests_meet_no_server_error_and_answers_fit_the_document() {
    let sandbox = Sandbox::new();
    let (server, _) = Serving::demo(&sandbox);
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let mut command = web::schemathesis().unwrap();
    command.args(["run", &format!("{}/api/v1/openapi.json", server.url), "--checks", checks, "--no-color"]);
    command.args(["--seed", "1", "--max-examples", "25", "--request-timeout", "60", "--suppress-health-check", "all"]);
    let report = tools::output(command.current_dir(sandbox.path(""))).unwrap();
    println!("{report}");
    assert!(report.contains("Tested: 14"), "{report}");
}
