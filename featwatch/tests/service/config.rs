//! `featwatch.yaml` and its schema.

use std::process::Command;

use featwatch::Config;
use test_servers::tools;

const EXAMPLE: &str = include_str!("../../featwatch.example.yaml");

#[test]
fn mistakes_are_named_with_their_line() {
    let rule = |rule: &str| format!("tables:\n  - name: users\n    rules:\n      - {rule}\n");
    let alert = |alert: &str| format!("\n\nalerts:\n  - {alert}\n");
    for (yaml, cause) in [
        (rule("nul_rate: {columns: a, max: 0.1}"), "nul_rate"),
        (rule("null_rate: {columns: a, maks: 0.1}"), "maks"),
        (rule("null_rate: {columns: a, max: 5}"), "must be from 0 to 1"),
        (rule("null_rate: {columns: a, max: 5%}"), "write a plain number"),
        (rule("row_count:\u{a0}{min: 1}"), "no-break space"),
        (rule("null_rate: {columns: a}"), "needs min or max"),
        (rule("null_rate: {columns: [], max: 0.1}"), "no column"),
        (rule("row_count: {min: 9, max: 1}"), "min is above max"),
        (rule("row_count: {min: 1, severity: bad}"), "bad"),
        (rule("distinct: {columns: a}"), "needs min or max"),
        (rule("quantile: {columns: a, rank: 95, max: 1}"), "rank is 95"),
        (rule("drift: {columns: a, max: 2}"), "must be from 0 to 1"),
        (rule("drift: {columns: a, measure: ks}"), "hellinger"),
        (rule("drift: {columns: a, window: 0}"), "window is 0"),
        ("\n\ntables:\n  - {name: t, metadata_only: true, profile: true}".into(), "metadata_only"),
        (rule("freshness: {max_age: soon}"), "length of time"),
        (rule("metric: {name: m, expression: rows +}"), "cannot read the expression"),
        (rule("metric: {name: m, expression: price * 2}"), "price is unknown"),
        ("streams:\n  - name: s\n    rules:\n      - {coverage: 'a &'}".into(), "expression"),
        (alert("slack: {url: 'https://hooks.example/SECRET'}"), "is a secret"),
        (alert("slack: {url_env: 'https://hooks.example/SECRET'}"), "not its value"),
        (alert("webhook: {url: 'https://me:SECRET@example.org'}"), "password"),
        (alert("webhook: {url: 'https://example.org', token: SECRET}"), "token"),
        (alert("webhook: {}"), "either url or url_env"),
    ] {
        let error = Config::parse(&yaml).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("line 4") && !error.contains("SECRET"), "{yaml}{error}");
    }
}

#[test]
fn files_are_read_as_editors_save_them() {
    for yaml in [format!("\u{feff}{EXAMPLE}"), EXAMPLE.replace('\n', "\r\n"), format!("---\n{EXAMPLE}")] {
        assert_eq!(Config::parse(&yaml).unwrap().source_count(), 2);
    }
    for empty in ["", "# nothing yet\n"] {
        assert_eq!(Config::parse(empty).unwrap().source_count(), 0);
    }
}

#[test]
fn a_generated_file_may_quote_its_numbers_and_share_its_rules() {
    let mut yaml = "tables:\n  - {name: first, profile: 'true', rules: &rules [row_count: {min: '1000'}]}\n".to_owned();
    (0..2000).for_each(|number| yaml += &format!("  - {{name: '{number}', source: folder, rules: *rules}}\n"));
    let config = Config::parse(&yaml).unwrap();
    assert!(
        config.source_count() == 2000
            && config.table_settings("first").profile == Some(true)
            && config.table_settings("7").profile.is_none()
    );
}

#[test]
fn no_expression_panics() {
    let mut random = fastrand::Rng::with_seed(3);
    let parts = [
        "rows", "nulls(a)", "(", ")", "+", "-", "/", "^", "1", ".", ",", "max", "abs", "{", "}", "#0", " ", "é", "\"",
        "nulls(",
    ];
    let parse = |expression: &str| {
        Config::parse(&format!("tables: [{{name: t, rules: [metric: {{name: m, expression: '{expression}'}}]}}]"))
    };
    let expressions =
        (0..300).map(|_| (0..random.usize(..7)).map(|_| parts[random.usize(..parts.len())]).collect::<String>());
    assert!(expressions.filter(|expression| parse(expression).is_ok()).count() > 0);
    assert!(parse(&format!("{}1{}", "(".repeat(499), ")".repeat(499))).is_ok());
}

#[test]
fn the_published_schema_is_current() {
    let published: serde_json::Value = serde_json::from_str(include_str!("../../featwatch.schema.json")).unwrap();
    assert!(published == Config::json_schema(), "run: featwatch config schema > featwatch/featwatch.schema.json");
}

#[test]
#[ignore = "needs Python packages: cargo xtask test"]
fn an_independent_validator_accepts_the_example_and_refuses_a_typo() {
    let validator = tools::python(&["check-jsonschema"]).unwrap().with_file_name("check-jsonschema");
    let folder = tempfile::tempdir().unwrap();
    let is_valid = |yaml: &str| {
        std::fs::write(folder.path().join("featwatch.yaml"), yaml).unwrap();
        let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/featwatch.schema.json");
        tools::output(Command::new(&validator).args(["--schemafile", schema, "featwatch.yaml"]).current_dir(&folder))
    };
    is_valid(EXAMPLE).unwrap();
    assert!(is_valid(&EXAMPLE.replace("max_age", "maxage")).is_err());
}

#[test]
fn profiling_is_on_where_it_is_asked_for_or_needed() {
    let yaml = r#"
tables:
  - {name: "a*", profile: true, frequent_values: x}
  - {name: ab, profile: false}
  - {name: ac, frequent_values: ["y*"]}
  - {name: b, rules: [distinct: {columns: x, min: 1}]}
  - {name: c, rules: [row_count: {min: 1}]}
"#;
    let config = Config::parse(yaml).unwrap();
    assert_eq!(
        ["aa", "ab", "ac", "b", "c", "d"].map(|name| config.table_settings(name).profile == Some(true)),
        [true, false, true, true, false, false]
    );
    assert_eq!(
        ["x", "yes", "z"].map(|column| config.table_settings("ac").frequent_values.unwrap().matches(column)),
        [true, true, false]
    );
    assert!(config.table_settings("b").frequent_values.is_none());
}

#[test]
fn a_later_entry_overrides_a_wildcards_metadata_only() {
    let config = Config::parse("tables: [{name: '*', metadata_only: true}, {name: a, metadata_only: false}]").unwrap();
    assert_eq!(["a", "b"].map(|name| config.table_settings(name).metadata_only), [Some(false), Some(true)]);
}

#[test]
fn a_duration_is_spelled_as_on_the_command_line() {
    let parse = |age: &str| Config::parse(&format!("tables: [{{name: t, rules: [freshness: {{max_age: {age}}}]}}]"));
    assert!(parse("1h30m").is_ok() && parse("2 days").is_ok());
    assert!(parse("90M").unwrap_err().to_string().contains("minutes or months"));
}
