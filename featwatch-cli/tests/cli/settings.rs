//! Settings belong to the table: flags override the file, which overrides what is stored.

use std::fs;

use featwatch::kvstore::{Clock, SystemClock};
use featwatch::tables::write_sample_table;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const FAILING_RULE: &str = "{row_count: {max: 1}}";
const RULE_KEY: &str = "rows <= 1";

fn with_table() -> Sandbox {
    let sandbox = Sandbox::new();
    write_sample_table(&sandbox.path("t"), SystemClock.now_millis()).unwrap();
    sandbox
}

fn configure(sandbox: &Sandbox, tables: &str) {
    fs::write(sandbox.path("featwatch.yaml"), format!("tables: [{tables}]")).unwrap();
}

/// The stored settings, whatever file the sandbox has.
fn stored(sandbox: &Sandbox) -> Value {
    fs::write(sandbox.path("empty.yaml"), "").unwrap();
    sandbox.json(&["settings", "t", "--config", "empty.yaml"])[0].take()
}

fn grain(sandbox: &Sandbox) -> Value {
    sandbox.json(&["show", "t"])["partitions"][0]["grain"].take()
}

/// The keys of the rules that a check applies.
fn rules_checked(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let report: Value = serde_json::from_str(&sandbox.run(&[&["check", "--json"], args].concat()).stdout).unwrap();
    let results = report["results"].as_array().unwrap().iter();
    let mut rules: Vec<_> = results.filter_map(|result| Some(result.get("rule")?.as_str()?.to_owned())).collect();
    rules.sort();
    rules.dedup();
    rules
}

#[test]
fn a_flag_overrides_the_file_which_overrides_what_is_stored() {
    let sandbox = with_table();
    sandbox.ok(&["collect", "t", "--time-column", "none"]);
    sandbox.ok(&["collect", "t"]);
    assert_eq!(grain(&sandbox), "snapshot");

    configure(&sandbox, "{name: t, time_column: ds}");
    let notes = sandbox.run(&["collect", "t"]).stderr;
    assert_eq!(grain(&sandbox), "day");
    assert!(notes.contains("featwatch show t --replaced 1"), "{notes}");
    assert_eq!(sandbox.json(&["show", "t", "--replaced", "1"])["partitions"][0]["grain"], "snapshot");
    assert!(sandbox.ok(&["schema", "t"]).contains("snapshots set aside"));

    sandbox.ok(&["collect", "t", "--time-column", "none"]);
    assert_eq!(grain(&sandbox), "snapshot");
    assert_eq!(sandbox.json(&["inspect", "t"])["partitions"][0]["grain"], "day");
    sandbox.ok(&["collect", "t", "--time-column", "auto"]);
    assert_eq!(grain(&sandbox), "day");
}

#[test]
fn a_run_that_mentions_nothing_changes_nothing() {
    let sandbox = with_table();
    configure(&sandbox, &format!("{{name: t, frequent_values: [country], owner: growth, rules: [{FAILING_RULE}]}}"));
    sandbox.ok(&["collect", "t", "--exact-ranges"]);
    let before = (stored(&sandbox), sandbox.json(&["show", "t", "--column", "country"]));
    assert!(before.0["owner"] == "growth" && before.1["profile"]["frequent_values"].is_array(), "{before:?}");

    for tables in ["", "{name: unrelated, frequent_values: [], rules: []}", "{name: t}"] {
        configure(&sandbox, tables);
        for flags in [&[][..], &["--profile"], &["--metadata-only"], &["--best-effort"]] {
            sandbox.ok(&[&["collect", "t"], flags].concat());
        }
        assert_eq!(rules_checked(&sandbox, &["t"]), [RULE_KEY]);
        assert_eq!((stored(&sandbox), sandbox.json(&["show", "t", "--column", "country"])), before, "{tables}");
    }
    sandbox.fails(&["check"], 1, "`rules: []` removes them");
}

#[test]
fn a_setting_is_undone_by_mentioning_it() {
    let sandbox = with_table();
    configure(&sandbox, &format!("{{name: t, frequent_values: [country], rules: [{FAILING_RULE}]}}"));
    sandbox.ok(&["collect", "t"]);
    configure(&sandbox, "{name: t, frequent_values: [], rules: []}");
    assert_eq!(sandbox.json(&["collect", "t", "--no-profile"])["frequent_values_deleted"], 1);
    assert!(!sandbox.ok(&["kv", "list", "t_BATCH"]).contains("FW_PROFILE_VALUES"));

    configure(&sandbox, "");
    assert_eq!(sandbox.json(&["collect", "t"]).get("profile"), None);
    assert!(rules_checked(&sandbox, &[]).is_empty());
}

#[test]
fn another_teams_wildcard_adds_its_rules_and_a_dry_run_stores_none() {
    let sandbox = with_table();
    configure(&sandbox, &format!("{{name: t, source: t, owner: growth, rules: [{FAILING_RULE}]}}"));
    assert_eq!(rules_checked(&sandbox, &["--collect", "--dry-run"]), [RULE_KEY]);
    assert_eq!(stored(&sandbox)["rules"], Value::Null);
    rules_checked(&sandbox, &[]);

    configure(&sandbox, "{name: '*', owner: platform, rules: [row_count: {min: 1}]}");
    assert_eq!(rules_checked(&sandbox, &[]), [RULE_KEY, "rows >= 1"]);
    assert_eq!(stored(&sandbox)["owner"], "growth");
}

#[test]
fn a_check_hands_the_files_settings_to_a_job_that_has_no_file() {
    let sandbox = with_table();
    sandbox.ok(&["collect", "t"]);
    configure(&sandbox, "{name: t, profile: true, time_column: misspelt}");
    sandbox.run(&["check"]);
    fs::remove_file(sandbox.path("featwatch.yaml")).unwrap();
    assert_eq!(sandbox.json(&["collect", "t", "--best-effort"])["profile"]["files"], 42);
}

#[test]
fn a_table_is_collected_by_its_name_but_the_schedule_opens_only_its_own_sources() {
    let sandbox = with_table();
    configure(&sandbox, "{name: configured, source: t}");
    sandbox.ok(&["collect", "configured"]);
    sandbox.ok(&["collect", "t", "--name", "users"]);
    assert_eq!(sandbox.json(&["collect", "users"])["periods"]["unchanged"], 42);
    let run = sandbox.run(&["check", "--collect"]).stderr;
    assert!(run.contains("configured: 0 periods written") && !run.contains("users:"), "{run}");
    sandbox.fails(&["collect", "nowhere"], 2, "cannot open the table nowhere");
}

#[test]
fn the_rules_of_a_file_with_other_channels_stay_until_they_are_reset() {
    let sandbox = with_table();
    let configure = |port: u16, rules: &str| {
        let alerts = format!("alerts: [webhook: {{url: 'http://127.0.0.1:{port}/'}}]");
        fs::write(sandbox.path("featwatch.yaml"), format!("tables: [{{name: t, rules: [{rules}]}}]\n{alerts}"))
            .unwrap();
        sandbox.ok(&["collect", "t"]);
    };
    configure(1, FAILING_RULE);
    configure(2, "");
    assert_eq!(rules_checked(&sandbox, &["--dry-run"]), [RULE_KEY]);
    assert!(sandbox.run(&["check", "--dry-run"]).stderr.contains("a configuration with other alert channels"));
    sandbox.ok(&["settings", "t", "--reset-checks"]);
    assert_eq!(rules_checked(&sandbox, &["--dry-run"]), [""; 0]);
}

#[test]
fn stored_settings_that_this_release_cannot_read_stop_the_check_of_their_table() {
    let sandbox = with_table();
    sandbox.ok(&["collect", "t"]);
    let unknown_rule = json!({"layers": [{"team": [], "is_by_name": true, "rules": [{"later_rule": {}}]}]});
    for record in [json!({"format": 2, "settings": {}}), json!({"format": 1, "settings": unknown_rule})] {
        let key = ["FEATWATCH_CHECKS", "settings/table/t#state"];
        sandbox.ok(&[&["kv", "put"], &key[..], &[&record.to_string()]].concat());
        sandbox.fails(&["check"], 3, "upgrade featwatch");
        assert_eq!(sandbox.ok(&[&["kv", "get", "--raw"], &key[..]].concat()), record.to_string());
    }
}
