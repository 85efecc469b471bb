//! What real REST catalogs do and Iceberg's reference server does not. Mocks answer as their sources say.

use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;
use serde_json::{Value, json};

use super::lake::{Lake, S3};
use crate::mock::{answering, gate, header};
use crate::sandbox::{Outcome, Sandbox};

fn error(status: u16, kind: &str) -> Option<Response> {
    let body = json!({"error": {"message": "staged", "type": kind, "code": status}});
    Some((StatusCode::from_u16(status).unwrap(), Json(body)).into_response())
}

/// A catalog in which every namespace has the local table `t`. What `stage` answers takes the place of its own answer.
fn catalog(sandbox: &Sandbox, stage: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> String {
    let folder = sandbox.path("t");
    if !folder.exists() {
        write_sample_table(&folder, SystemClock.now_millis()).unwrap();
    }
    let files = fs::read_dir(folder.join("metadata")).unwrap().map(|file| file.unwrap().path());
    let newest = files.filter(|file| file.to_str().unwrap().ends_with(".metadata.json")).max().unwrap();
    let metadata: Value = serde_json::from_slice(&fs::read(newest).unwrap()).unwrap();
    let stage = Arc::new(stage);
    answering(move |request| {
        let usual = || match request.uri().path().rsplit('/').next() {
            Some("config") => Some(Json(json!({})).into_response()),
            Some("tables") => Some(Json(json!({"identifiers": [{"name": "t"}]})).into_response()),
            Some("t") => Some(Json(json!({"metadata": metadata})).into_response()),
            _ => error(404, "NoSuchTableException"),
        };
        stage(request).or_else(usual).unwrap()
    })
}

fn is_for(request: &Request, last_segment: &str) -> bool {
    request.uri().path().rsplit('/').next() == Some(last_segment)
}

#[test]
fn a_secret_goes_only_to_the_catalog_that_it_was_given_for() {
    let sandbox = Sandbox::new();
    let seen = Arc::new(Mutex::new([String::new(), String::new()]));
    let [first, second] = [0, 1].map(|nth| {
        let seen = seen.clone();
        catalog(&sandbox, move |request| {
            seen.lock().unwrap()[nth] = header(request, "authorization").replace("Bearer ", "");
            None
        })
    });
    let tokens_sent = |tables: usize, environment: &[(&str, &str)]| {
        let entries = [("a", "FIRST"), ("b", "SECOND")]
            .map(|(name, it)| json!({"name": name, "source": "db.t", "catalog_env": it}));
        fs::write(sandbox.path("featwatch.yaml"), json!({"tables": entries[..tables]}).to_string()).unwrap();
        let mut command = sandbox.command(&["check", "--collect"]);
        command.envs([("FIRST", &*first), ("SECOND", &second), ("FEATWATCH_CATALOG_TOKEN", "shared")]);
        let outcome = Outcome::of(command.envs(environment.iter().copied()));
        assert!(matches!(outcome.code, Some(0 | 1)), "{outcome:#?}");
        std::mem::take(&mut *seen.lock().unwrap())
    };
    assert_eq!(tokens_sent(1, &[]), ["shared", ""]);
    assert_eq!(tokens_sent(2, &[]), ["", ""]);
    assert_eq!(tokens_sent(2, &[("FEATWATCH_CATALOG", &second)]), ["", "shared"]);
    assert_eq!(tokens_sent(2, &[("FIRST_TOKEN", "own")]), ["own", "shared"]);

    let closed =
        catalog(&sandbox, |request| error(if header(request, "authorization").is_empty() { 401 } else { 500 }, "Any"));
    let mut command = sandbox.command(&["inspect", "db.t", "--catalog", &closed]);
    let outcome = Outcome::of(command.env("FEATWATCH_CATALOG", &first).env("FEATWATCH_CATALOG_TOKEN", "shared"));
    assert!(outcome.code == Some(3) && outcome.stderr.contains("it got no secret"), "{outcome:#?}");
}

#[test]
fn a_catalog_that_cannot_vend_is_asked_without_the_header() {
    let sandbox = Sandbox::new();
    let refusals = Arc::new(AtomicUsize::new(0));
    let counted = refusals.clone();
    let url = catalog(&sandbox, move |request| {
        request.headers().get("x-iceberg-access-delegation")?;
        counted.fetch_add(1, SeqCst);
        error(400, "IllegalArgumentException")
    });
    for url in [url.clone(), format!("{url}?delegation=none")] {
        sandbox.ok(&["inspect", "db.t", "--catalog", &url]);
        assert_eq!(refusals.load(SeqCst), 1);
    }
}

#[test]
fn the_catalogs_config_may_send_its_clients_elsewhere() {
    let sandbox = Sandbox::new();
    let elsewhere =
        catalog(&sandbox, |request| if request.uri().path().starts_with("/api/v1/p/") { None } else { error(404, "") });
    let config = json!({"overrides": {"uri": format!("{elsewhere}/api"), "prefix": "p"}});
    let url = catalog(&sandbox, move |request| match is_for(request, "config") {
        true => Some(Json(config.clone()).into_response()),
        false => error(404, "NoSuchTableException"),
    });
    sandbox.ok(&["inspect", "db.t", "--catalog", &url]);
}

#[test]
fn a_servers_own_failure_and_its_wish_for_a_pause_are_waited_out() {
    let sandbox = Sandbox::new();
    let started = Instant::now();
    let loads = AtomicUsize::new(0);
    let url = catalog(&sandbox, move |request| match is_for(request, "t").then(|| loads.fetch_add(1, SeqCst))? {
        0 => error(500, "SdkClientException"),
        _ if started.elapsed() < Duration::from_secs(8) => {
            Some(([("retry-after", "8")], error(429, "")?).into_response())
        }
        _ => None,
    });
    sandbox.ok(&["inspect", "db.t", "--catalog", &url]);

    let url =
        catalog(&sandbox, |_| Some(([("retry-after", "3600")], error(503, "SlowDownException")?).into_response()));
    sandbox.fails(&["inspect", "db.t", "--catalog", &url], 3, "it answered 503");
}

#[test]
fn a_namespace_is_collected_although_a_table_of_its_name_is_forbidden() {
    let sandbox = Sandbox::new();
    let url = catalog(&sandbox, |request| match request.uri().path() {
        "/v1/config" | "/v1/namespaces/a%1Fb/tables" | "/v1/namespaces/a%1Fb/tables/t" => None,
        _ => error(403, "ForbiddenException"),
    });
    sandbox.ok(&["collect", "a.b", "--catalog", &url]);
    sandbox.fails(&["collect", "a.c", "--catalog", &url], 3, "cannot load a.c");

    // The table's files give it its name in OpenLineage.
    sandbox.run(&["check", "--openlineage", "events.jsonl"]);
    let events = fs::read_to_string(sandbox.path("events.jsonl")).unwrap();
    let dataset = &serde_json::from_str::<Value>(events.lines().next().unwrap()).unwrap()["inputs"][0];
    assert_eq!(json!([dataset["namespace"], dataset["name"]]), json!(["file", sandbox.path("t")]));
    assert_eq!(dataset["facets"]["symlinks"]["identifiers"][0]["name"], "a.b.t");
}

#[test]
#[ignore = "needs MinIO: cargo xtask test"]
fn vended_keys_are_chosen_by_prefix_and_renewed_when_they_expire() {
    let lake = Lake::new("public-vended", &[]);
    let expected: Value = serde_json::from_slice(&fs::read(lake.0.path("second/expected/000.json")).unwrap()).unwrap();
    let location = expected["metadata"].as_str().unwrap().replace("s3:/", &S3.url());
    let metadata: Value = reqwest::blocking::get(location).unwrap().json().unwrap();

    // The keys expire after the first request, and after the fourth.
    let served = Arc::new(AtomicUsize::new(0));
    let key = move |served: &AtomicUsize, folder: &str| {
        format!("{folder}{}", [1, 4].partition_point(|it| *it <= served.load(SeqCst)))
    };
    let counted = served.clone();
    let storage = gate(S3.url(), move |request| {
        let folder = request.uri().path().split('/').nth(3).unwrap();
        if !header(request, "authorization").contains(&format!("Credential={}/", key(&counted, folder))) {
            return Some((StatusCode::BAD_REQUEST, "<Error><Code>ExpiredToken</Code></Error>").into_response());
        }
        counted.fetch_add(1, SeqCst);
        None
    });
    let loads = Arc::new(AtomicUsize::new(0));
    let counted = loads.clone();
    let url = catalog(&lake.0, move |request| {
        is_for(request, "second").then(|| counted.fetch_add(1, SeqCst))?;
        let vended = ["metadata", "data"].map(|folder| {
            let keys =
                json!({"s3.access-key-id": key(&served, folder), "s3.secret-access-key": "s", "s3.session-token": "t"});
            json!({"prefix": format!("s3://public-vended/second/{folder}"), "config": keys})
        });
        Some(
            Json(json!({"metadata": metadata, "config": {"s3.endpoint": storage}, "storage-credentials": vended}))
                .into_response(),
        )
    });
    lake.inspects("db.second", "second", &[("FEATWATCH_CATALOG", &url)]);
    assert!((3..=4).contains(&loads.load(SeqCst)), "{loads:?}");
}
