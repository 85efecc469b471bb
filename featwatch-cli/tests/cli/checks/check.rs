use std::fs;

use featwatch::tables::{SAMPLE_SPIKE_COLUMN, write_sample_table};
use serde_json::{Value, json};

use super::{days_ago, healthy, put_day, sql_catalog};
use crate::sandbox::{Outcome, Sandbox};

#[test]
fn a_spike_exits_1_with_its_reason_in_every_format_until_it_is_repaired() {
    let sandbox = healthy();
    assert!(sandbox.ok(&["check"]).starts_with("Checked users: 0 fail, 0 warn"));
    put_day(&sandbox, 0, 6000);

    let text = sandbox.run(&["check", "users", "--junit", "junit.xml", "--openlineage", "events.jsonl"]);
    assert_eq!(text.code, Some(1));
    assert!(
        text.stdout.contains("The null rate is 60%, above the expected range")
            && text.stdout.contains("of users opened")
    );
    assert!(fs::read_to_string(sandbox.path("junit.xml")).unwrap().contains("<failure message=\"The null rate is 60%"));
    assert_eq!(fs::read_to_string(sandbox.path("events.jsonl")).unwrap().lines().count(), 2);

    let report: Value = serde_json::from_str(&sandbox.run(&["check", "--json"]).stdout).unwrap();
    let failed: Vec<_> =
        report["results"].as_array().unwrap().iter().filter(|result| result["status"] == "fail").collect();
    let fields = |result: &&Value| json!(["table", "column", "check", "ts", "observed"].map(|name| &result[name]));
    assert_eq!(failed.iter().map(fields).collect::<Vec<_>>(), [json!(["users", "age", "null_rate", days_ago(0), 0.6])]);
    assert!(sandbox.ok(&["incidents"]).contains("null_rate age"));

    put_day(&sandbox, 0, 500);
    assert_eq!(sandbox.json(&["check"])["events"][0]["event"], "resolved");
    assert_eq!(sandbox.json(&["incidents"]), json!([]));
    assert_eq!(sandbox.json(&["incidents", "--all"]).as_array().unwrap().len(), 1);
}

#[test]
fn nothing_to_check_and_bad_configuration_exit_2() {
    Sandbox::new().fails(&["check"], 2, "no table or stream");
    let sandbox = healthy();
    sandbox.fails(&["check", "user"], 2, "did you mean \"users\"");
    sandbox.fails(&["check", "--config", "absent.yaml"], 2, "absent.yaml");
    for (yaml, cause) in [
        ("tables:\n  - name: users\n    owmer: me\n", "line 3"),
        ("tables:\n  - name: orders\n", "no table named \"orders\""),
        ("alerts: [slack: {url_env: SLACK_URL}]", "SLACK_URL is not set"),
    ] {
        fs::write(sandbox.path("featwatch.yaml"), yaml).unwrap();
        sandbox.fails(&["check"], 2, cause);
    }
    sandbox.ok(&["config", "validate"]);
}

#[test]
fn a_warning_exits_0_unless_asked_and_an_undelivered_alert_exits_3_without_its_url() {
    let sandbox = healthy();
    let rule = "tables: [{name: users, rules: [null_rate: {columns: age, max: 0.01, severity: warn}]}]\n";
    fs::write(sandbox.path("featwatch.yaml"), rule).unwrap();
    sandbox.ok(&["check"]);
    assert_eq!(sandbox.run(&["check", "--fail-on", "warn"]).code, Some(1));

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/SECRET", listener.local_addr().unwrap());
    std::thread::spawn(move || drop(listener.accept()));
    fs::write(sandbox.path("featwatch.yaml"), format!("{rule}alerts: [slack: {{url_env: SLACK_URL}}]")).unwrap();
    let outcome = crate::sandbox::Outcome::of(sandbox.command(&["check", "--json"]).env("SLACK_URL", url));
    assert_eq!(outcome.code, Some(3));
    assert!(outcome.stderr.contains("cannot post to $SLACK_URL") && !format!("{outcome:?}").contains("SECRET"));
}

#[test]
fn processes_checking_at_once_open_one_incident() {
    let sandbox = healthy();
    put_day(&sandbox, 0, 6000);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let runs: Vec<_> = (0..4).map(|_| scope.spawn(|| sandbox.run(&["check"]))).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    assert!(outcomes.iter().all(|outcome| outcome.code == Some(1) && outcome.stderr.is_empty()), "{outcomes:#?}");
    assert_eq!(outcomes.iter().filter(|outcome| outcome.stdout.contains("opened")).count(), 1);
}

#[test]
fn silences_need_an_end_and_a_known_name() {
    let sandbox = healthy();
    sandbox.fails(&["silence", "add", "users"], 2, "--for");
    sandbox.fails(&["silence", "add", "orders", "--for", "1h"], 2, "matches \"orders\"");
    sandbox.fails(&["silence", "add", "users", "--until", "2020-01-01"], 2, "ended already");
    let silence = sandbox.json(&["silence", "add", "us*", "--for", "2d", "--reason", "backfill"]);
    assert_eq!(sandbox.json(&["silence", "list"]), json!([silence]));
    sandbox.ok(&["silence", "remove", silence["id"].as_str().unwrap()]);
    sandbox.fails(&["silence", "remove", silence["id"].as_str().unwrap()], 2, "no silence");
}

#[test]
fn configured_tables_are_collected_first_and_one_that_is_missing_stops_no_other() {
    let sandbox = Sandbox::new();
    write_sample_table(&sandbox.path("project/table"), days_ago(0)).unwrap();
    let yaml = "tables: [{name: absent, source: nowhere}, {name: sample, source: table, rules: [row_count: {min: 1}]}]";
    fs::write(sandbox.path("project/checks.yaml"), yaml).unwrap();
    let outcome = sandbox.run(&["check", "--collect", "--config", "project/checks.yaml", "--json"]);
    assert!(outcome.code == Some(1) && outcome.stderr.contains("cannot collect absent"), "{outcome:#?}");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let failed = report["results"].as_array().unwrap().iter().filter(|result| result["status"] == "fail");
    assert_eq!(failed.map(|result| &result["column"]).collect::<Vec<_>>(), [SAMPLE_SPIKE_COLUMN]);
}

#[test]
fn the_configuration_turns_profiling_on_and_alone_names_the_columns_whose_values_are_kept() {
    let sandbox = Sandbox::new();
    write_sample_table(&sandbox.path("table"), days_ago(0)).unwrap();
    let check = |settings: &str| {
        let yaml = format!("tables: [{{name: sample, source: table}}, {{name: 's*', {settings}}}]");
        fs::write(sandbox.path("featwatch.yaml"), yaml).unwrap();
        let report: Value = serde_json::from_str(&sandbox.run(&["check", "--collect", "--json"]).stdout).unwrap();
        let drifts = report["results"].as_array().unwrap().iter().filter(|result| result["check"] == "drift");
        drifts.map(|result| result["column"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let country = || sandbox.json(&["show", "sample", "--column", "country"])["profile"].clone();
    assert!(check("owner: me").is_empty() && country().is_null());

    let drifts = check("profile: true");
    assert!(drifts.contains(&SAMPLE_SPIKE_COLUMN.to_owned()) && !drifts.contains(&"country".to_owned()), "{drifts:?}");
    assert!(country()["distinct"].as_u64() > Some(1) && country()["frequent_values"].is_null());
    assert!(sandbox.ok(&["show", "sample", "--column", "country"]).contains("under frequent_values"));

    assert!(check("frequent_values: 'coun*'").contains(&"country".to_owned()));
    let text = sandbox.ok(&["show", "sample", "--column", "country"]);
    assert!(
        text.contains(country()["frequent_values"][0]["value"].as_str().unwrap()) && text.contains("Jensen-Shannon")
    );

    let from = days_ago(4).to_string();
    let to = days_ago(2).to_string();
    let shown = sandbox.json(&["show", "sample", "--column", SAMPLE_SPIKE_COLUMN, "--from", &from, "--to", &to]);
    let values = |day: &Value| day["rows"].as_u64().unwrap() - day["nulls"][SAMPLE_SPIKE_COLUMN].as_u64().unwrap();
    let profile = &shown["profile"];
    assert_eq!(profile["values"], shown["partitions"].as_array().unwrap().iter().map(values).sum::<u64>());
    let span = |span: &Value| json!([span["from"], span["to"], span["periods"]]);
    assert_eq!(span(profile), json!([days_ago(4), days_ago(2), 3]));
    assert_eq!(span(&profile["drift"]["baseline"]), json!([days_ago(9), days_ago(3), 7]));
    assert_eq!(span(&profile["range_drift"]["baseline"]), json!([days_ago(7), days_ago(5), 3]));
}

#[test]
fn one_entry_collects_a_namespace_and_a_dry_run_opens_no_incident() {
    let sandbox = Sandbox::new();
    write_sample_table(&sandbox.path("table"), days_ago(0)).unwrap();
    let catalog = sql_catalog(&sandbox, &sandbox.path("table"), &["user_a", "user_b", "item"]);
    let collect = |name: &str| {
        let config = json!({"tables": [{"name": name, "source": "features", "catalog_env": "CATALOG"}]});
        fs::write(sandbox.path("featwatch.yaml"), config.to_string()).unwrap();
        Outcome::of(sandbox.command(&["check", "--collect", "--dry-run"]).env("CATALOG", &catalog))
    };
    let nothing = collect("user_*");
    assert!(nothing.code == Some(2) && nothing.stderr.contains("cannot collect user_*"), "{nothing:#?}");

    assert_eq!(collect("features.user_*").code, Some(1));
    let tables = sandbox.json(&["tables"]);
    let names: Vec<_> = tables["tables"].as_array().unwrap().iter().map(|table| &table["name"]).collect();
    assert_eq!(names, ["features.user_a", "features.user_b"]);
    assert_eq!(sandbox.json(&["incidents"]), json!([]));

    // A table's own entry applies too, and a catalog that the named table is not in is left alone.
    let config = json!({"tables": [
        {"name": "features.*", "source": "features", "catalog_env": "CATALOG"},
        {"name": "features.item", "time_column": "none"},
        {"name": "other.*", "source": "other", "catalog_env": "UNSET"},
    ]});
    fs::write(sandbox.path("featwatch.yaml"), config.to_string()).unwrap();
    let item = Outcome::of(sandbox.command(&["check", "--collect", "features.item"]).env("CATALOG", &catalog));
    assert!(item.code == Some(0) && item.stderr.contains("features.item: 1 period written"), "{item:#?}");
}
