//! Numbered samples whose counts are easy to work out.

use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use featwatch::kvstore::{Clock, HOUR_MILLIS, SystemClock};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// The samples fall in this hour and the next two.
pub(super) static FIRST_HOUR: LazyLock<i64> =
    LazyLock::new(|| (SystemClock.now_millis() / HOUR_MILLIS - 3) * HOUR_MILLIS);

/// Has `a` if its number is even, `b` if that is a multiple of 3, and the label 1 if it is a multiple of 5.
/// One of `n0` to `n49` tells which samples were counted, not just how many.
pub(super) fn sample(number: u64) -> String {
    let if_multiple = |of| number.is_multiple_of(of).then_some(number);
    let ts = *FIRST_HOUR + (number % 7 % 3) as i64 * HOUR_MILLIS;
    let experiment = format!("exp{}", number % 11 % 2);
    let label = u8::from(number.is_multiple_of(5));
    let mut sample =
        json!({"ts": ts, "experiment": experiment, "label": label, "a": if_multiple(2), "b": if_multiple(3)});
    sample[format!("n{}", number % 50)] = json!(true);
    sample.to_string()
}

pub(crate) fn lines(numbers: Range<u64>) -> String {
    numbers.map(|number| sample(number) + "\n").collect()
}

/// The records in the stream `s`; none if there is no such stream.
pub(crate) fn stored(sandbox: &Sandbox) -> u64 {
    sandbox.json(&["coverage", "streams"])[0]["records"].as_u64().unwrap_or(0)
}

/// Asserts that the stream `s` holds each of these samples once, and no others.
#[track_caller]
pub(crate) fn assert_holds(sandbox: &Sandbox, numbers: impl Iterator<Item = u64> + Clone) {
    type Test = fn(u64) -> bool;
    let questions: [(&str, Test); 4] = [
        ("a", |n| n % 2 == 0),
        ("a&b", |n| n % 6 == 0),
        ("b&!a|n7", |n| n % 6 == 3 || n % 50 == 7),
        ("n7|n8", |n| matches!(n % 50, 7 | 8)),
    ];
    let mut expected = Vec::new();
    for (experiment, hour) in [0, 1].into_iter().flat_map(|experiment| [0, 1, 2].map(|hour| (experiment, hour))) {
        let cell: Vec<u64> = numbers.clone().filter(|n| n % 11 % 2 == experiment && n % 7 % 3 == hour).collect();
        for (text, test) in questions.into_iter().filter(|_| !cell.is_empty()) {
            let covered = || cell.iter().filter(|n| test(**n));
            let hour = *FIRST_HOUR + hour as i64 * HOUR_MILLIS;
            let positive = covered().filter(|n| *n % 5 == 0).count();
            expected.push(json!([format!("exp{experiment}"), hour, text, cell.len(), covered().count(), positive]));
        }
    }
    let rows =
        sandbox.json(&[&["coverage", "query", "--stream", "s", "--feature"][..], &questions.map(|q| q.0)].concat());
    let columns = ["experiment", "hour", "feature", "total", "covered", "positive_covered"];
    let found: Vec<Value> = rows.as_array().unwrap().iter().map(|row| json!(columns.map(|name| &row[name]))).collect();
    assert_eq!(found, expected);
}

#[track_caller]
pub(super) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A command in the background. Dropping it is `kill -9`.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    pub(crate) fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self(sandbox.command(args).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap())
    }

    pub(super) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Asks it to stop, and asserts that it does so cleanly.
    #[track_caller]
    pub(super) fn stop(mut self) {
        self.signal("TERM");
        assert_eq!(self.0.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
