//! A schema registry that answers as Confluent's API reference says, and samples in Avro as its specification has it.

use std::net::TcpListener;

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::samples::sample;

pub(super) const LOGIN: &str = "basic.auth.user.info=reader:s3cret";

fn schemas(path: &str) -> Option<Value> {
    let field = |name: &str, kind: Value| json!({"name": name, "type": kind});
    let record = |name: &str, fields: &[Value]| json!({"type": "record", "name": name, "fields": fields}).to_string();
    let sample = [
        field("ts", json!({"type": "long", "logicalType": "timestamp-micros"})),
        field("experiment", json!({"type": "enum", "name": "Arm", "symbols": ["exp0", "exp1"]})),
        field("label", json!("boolean")),
        field("a", json!(["null", "long"])),
        field("b", json!("double")),
        field("features", json!({"type": "array", "items": "string"})),
        field("user", json!("User")),
    ];
    let reference = json!({"name": "User", "subject": "the user", "version": 1});
    match path.strip_prefix("/registry")? {
        "/schemas/ids/7" => Some(json!({"schema": record("Sample", &sample), "references": [reference]})),
        "/subjects/the%20user/versions/1" => {
            Some(json!({"schema": record("User", &[field("city", json!(["null", "string"]))])}))
        }
        _ => None,
    }
}

/// Returns its port. It runs until the process ends.
pub(super) fn start() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    listener.set_nonblocking(true).unwrap();
    let answer = async |uri: Uri, headers: HeaderMap| match schemas(uri.path()) {
        _ if headers.get("authorization").is_none_or(|login| login != "Basic cmVhZGVyOnMzY3JldA==") => {
            (StatusCode::UNAUTHORIZED, Json(json!({"error_code": 40101})))
        }
        Some(schema) => (StatusCode::OK, Json(schema)),
        None => (StatusCode::NOT_FOUND, Json(json!({"error_code": 40403, "message": "Schema not found"}))),
    };
    let serve = async move {
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), Router::new().fallback(answer)).await
    };
    std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serve));
    port
}

/// The [`sample`] of that number, with NaN for a missing `b`, and with a city if the number is a multiple of 4.
pub(super) fn message(number: u64) -> Vec<u8> {
    let long = |value: u64| {
        let mut rest = 2 * value;
        let mut bytes = Vec::new();
        while rest >= 128 {
            bytes.push(rest as u8 | 128);
            rest >>= 7;
        }
        [bytes, vec![rest as u8]].concat()
    };
    let text = |text: &str| [long(text.len() as u64), text.into()].concat();
    let optional = |value: Option<Vec<u8>>| value.map_or(long(0), |value| [long(1), value].concat());
    let sample: Value = serde_json::from_str(&sample(number)).unwrap();
    [
        vec![0, 0, 0, 0, 7],
        long(sample["ts"].as_u64().unwrap() * 1000),
        long(u64::from(sample["experiment"] == "exp1")),
        vec![u8::from(sample["label"] == 1)],
        optional(sample["a"].as_u64().map(long)),
        sample["b"].as_f64().unwrap_or(f64::NAN).to_le_bytes().into(),
        [long(1), text(&format!("n{}", number % 50)), long(0)].concat(),
        optional(number.is_multiple_of(4).then(|| text("Oslo"))),
    ]
    .concat()
}
