//! Configured rules, and schema changes.

use stats_core::{Bound, Extent, Scalar, ValueRange};

use crate::world::{NONE, ROWS, World, problems, verdict};

fn range(min: f64, max: f64, exact: bool) -> ValueRange {
    let bound = |value| Bound { value: Scalar::Float(value), exact };
    ValueRange { nans: Some(0), extent: Extent::Between(bound(min), bound(max)) }
}

#[tokio::test]
async fn each_kind_of_rule_holds_or_breaks() {
    let mut world = World::with_config(
        r#"
tables:
  - name: "*"
    rules:
      - null_rate: {columns: ["*i*", agee], max: 0.05, severity: warn}
  - name: users
    rules:
      - row_count: {min: 200000}
      - minimum: {columns: age, min: 0}
      - maximum: {columns: age, max: 120}
      - freshness: {max_age: 2h}
      - schema: {columns: {id: INT, age: long, zip: any}, exact: true}
      - metric: {name: known, expression: '(rows - nulls(age) - nulls("city")) / rows', min: 0.9}
      - metric: {name: span, expression: maximum(age) - minimum(age), max: 200}
"#,
    )
    .await;
    world.newest().ranges = vec![range(0.0, 130.0, true); 3];
    let report = world.collect_and_check().await;
    assert_eq!(
        problems(&report),
        [
            "fail freshness [age <= 2 hours] @29",
            "warn null_rate agee [null_rate(*i*,agee) <= 0.05] @29",
            "warn null_rate city [null_rate(*i*,agee) <= 0.05] @29",
            "fail row_count [rows >= 200000] @29",
            "fail maximum age [maximum(age) <= 120] @29",
            "fail schema age [expected schema] @29",
            "fail schema zip [expected schema] @29",
            "fail schema city [expected schema] @29",
            "fail metric known [metric known >= 0.9] @29",
        ]
    );
    assert_eq!(
        verdict(&report, "metric known [metric known >= 0.9]"),
        "fail: The value is 0.8, below the allowed range of 0.9 or more."
    );
    assert_eq!(
        verdict(&report, "metric span [metric span <= 200]"),
        "pass: The value is 130, within the allowed range of up to 200."
    );
}

#[tokio::test]
async fn an_inexact_bound_decides_only_what_it_proves() {
    let mut world = World::with_config("tables: [{name: users, rules: [minimum: {columns: '*', min: 0}]}]").await;
    world.newest().ranges = vec![range(1.0, 9.0, false), range(-1.0, 9.0, false), range(-9.0, -1.0, false)];
    let report = world.collect_and_check().await;
    let statuses: Vec<_> =
        report.results().filter(|result| result.test.rule.is_some()).map(|result| result.status.to_string()).collect();
    assert_eq!(statuses, ["pass", "unknown", "fail"]);
}

#[tokio::test]
async fn rules_on_what_chronon_does_not_store_are_unknown() {
    let world = World::with_config(
        "tables: [{name: users, rules: [minimum: {columns: age, min: 0}, schema: {columns: {id: int}}]}]",
    )
    .await;
    let report = world.check().await;
    assert!(verdict(&report, "minimum age [minimum(age) >= 0]").starts_with("unknown"));
    assert!(verdict(&report, "schema id [expected schema]").starts_with("unknown"));
}

#[tokio::test]
async fn a_metric_without_limits_is_judged_by_its_past_and_settings_apply() {
    let mut world = World::with_config(
        "
tables:
  - name: users
    automatic: {severity: warn, ignore: age, skip: [row_count]}
    rules: [metric: {name: gap, expression: null_rate(age) * 100}]
",
    )
    .await;
    world.newest().rows = Some(ROWS / 2);
    world.newest().nulls = vec![Some(0), Some(ROWS / 4), Some(ROWS / 4)];
    assert_eq!(problems(&world.check().await), ["warn null_rate city @29", "fail metric gap [metric gap] @29"]);
}

#[tokio::test]
async fn a_dropped_column_fails_and_names_what_uses_it() {
    let mut world = World::with_config(
        "tables: [{name: users, rules: [null_rate: {columns: '*', max: 1}, metric: {name: m, expression: nulls(city), min: 0}]}]",
    )
    .await;
    world.check().await;
    world.table.columns.pop();
    for _ in 0..2 {
        assert_eq!(
            verdict(&world.check().await, "schema city"),
            "fail: The column was dropped. It is named by the rule null_rate(*) <= 1; the rule metric m >= 0."
        );
    }
    world.next_day();
    assert_eq!(problems(&world.check().await), ["fail schema city @29", "fail metric m [metric m >= 0] @30"]);
}

#[tokio::test]
async fn retyping_fails_and_renaming_warns_even_before_the_first_check_and_undoing_clears_both() {
    let mut world = World::new().await;
    world.collect().await;
    let original = world.table.columns.clone();
    world.table.columns[1].data_type = Some("long".into());
    world.table.columns[2].name = "town".into();
    let report = world.collect_and_check().await;
    assert_eq!(verdict(&report, "schema age"), "fail: The column was retyped from int to long.");
    assert_eq!(verdict(&report, "schema city"), "warn: The column was renamed to town.");
    world.table.columns = original;
    assert_eq!(problems(&world.collect_and_check().await), NONE);
}
