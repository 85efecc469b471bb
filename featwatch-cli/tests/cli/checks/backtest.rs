use std::fs;

use serde_json::Value;

use super::{days_ago, healthy, put_day};
use crate::sandbox::Sandbox;

const AUGUST_FIRST: i64 = 1_754_006_400_000;

/// Twenty days of 1200.5, but for three times that on the 15th.
fn csv(header: &str, row: impl Fn(i64, f64) -> String) -> String {
    (1..=20).fold(header.to_owned(), |text, day| text + &row(day, if day == 15 { 3601.5 } else { 1200.5 }))
}

fn millis(day: i64) -> i64 {
    AUGUST_FIRST + (day - 1) * 86_400_000
}

fn anomalies(points: &Value) -> Vec<i64> {
    let flagged = points.as_array().unwrap().iter().filter(|point| point["anomaly"] == true);
    flagged.map(|point| point["ts"].as_i64().unwrap()).collect()
}

#[test]
fn a_series_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let backtest = |text: String| {
        fs::write(sandbox.path("series.csv"), text).unwrap();
        sandbox.json(&["backtest", "series.csv"])
    };
    let clean = backtest(csv("ts,value\n", |day, value| format!("{},{value}\n", millis(day))));
    assert_eq!(anomalies(&clean), [millis(15)]);
    for text in [
        csv("\u{feff}Rows per day\r\n\r\nValue;Note;TimeStamp\r\n", |day, value| {
            format!("{value};;2025/08/{day}\r\n;;\r\n").replace('.', ",")
        }),
        csv("", |day, value| format!("{}\t{value}\n", millis(day) / 1000)),
        csv("", |day, value| format!("\"2025-08-{day:02} 00:00:00\", {value}\n"))
            .lines()
            .rev()
            .fold("ts,value\n2025-09-01,n/a".into(), |text, row| text + "\n" + row),
    ] {
        assert_eq!(backtest(text.clone()), clean, "{text}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("", "no header"),
        ("ts,value\n", "no values"),
        ("ts,value\n01/02/2025,1\n", "line 2: \"01/02/2025\" is no time"),
        ("ts,value\n45870,1\n", "day numbers"),
        ("ts,value\n2025080113,1\n", "2025-08-01 13:00"),
        ("ts,value\n2025-08-01,\"1,200\"\n", "line 2: \"1,200\" is no plain number"),
        ("ts,value\n2025-08-01,1,200\n", "3 cells"),
        ("ts;value\n2025-08-01;1.200\n", "may mark thousands"),
        ("ts,value\n2025-08-01,inf\n", "no plain number"),
        ("ts,value\n2025-08-01,1\n2025-08-01,2\n", "lines 2 and 3 have the same time"),
        ("t\0s\0", "UTF-8"),
    ] {
        fs::write(sandbox.path("series.csv"), text).unwrap();
        sandbox.fails(&["backtest", "series.csv"], 2, cause);
    }
    sandbox.fails(&["backtest", "absent"], 2, "neither a file nor a table");
}

#[test]
fn a_stored_table_shows_what_would_have_fired_and_records_nothing() {
    let sandbox = healthy();
    put_day(&sandbox, 2, 6000);
    assert_eq!(anomalies(&sandbox.json(&["backtest", "users"])), [days_ago(2)]);
    assert_eq!(sandbox.json(&["backtest", "users", "--column", "age"]).as_array().unwrap().len(), 10);
    assert!(sandbox.ok(&["backtest", "users"]).ends_with("fired in 1 of 10 periods.\n"));
    sandbox.fails(&["backtest", "users", "--column", "agee"], 2, "agee");
    assert_eq!(sandbox.ok(&["incidents", "--all"]), "There has been no incident.\n");
}
