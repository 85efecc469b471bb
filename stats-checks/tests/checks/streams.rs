//! Coverage streams.

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_checks::{Checker, Event, backtest_stream};
use stats_coverage::{Label, Samples, Stream};

use crate::receiver::Receiver;
use crate::world::{NONE, World, day, problems, verdict};

/// Stores 1,000 samples for each hour. `age` is in 80% of them and `city` in `city` of them.
async fn append(world: &World, experiment: &str, hours: std::ops::Range<i64>, city: usize) {
    let stream = Stream::new(world.store.clone(), "clicks").unwrap();
    let mut samples = Samples::new(vec!["age".into(), "city".into()]);
    (0..1000).for_each(|n| samples.push(Label::Positive, &[u64::from(n < 800) | u64::from(n < city) << 1]));
    let samples = stream.encode(samples).await.unwrap();
    stream
        .append(&hours.map(|hour| (day(28) + hour * HOUR_MILLIS, experiment, &samples)).collect::<Vec<_>>())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_fall_in_one_experiment_fails_but_a_rise_or_a_new_experiment_does_not() {
    let world = World::new().await;
    append(&world, "a", 0..50, 900).await;
    append(&world, "b", 0..50, 500).await;
    assert_eq!(problems(&world.run().await), NONE);
    append(&world, "a", 50..51, 300).await;
    append(&world, "a", 51..52, 900).await;
    append(&world, "b", 50..52, 1000).await;
    append(&world, "c", 50..52, 0).await;
    let report = world.run().await;
    assert_eq!(problems(&report), ["fail coverage city in a @30"]);
    assert!(verdict(&report, "coverage city in c").starts_with("unknown"));
    assert!(report.subjects[0].event.as_ref().unwrap().1.findings[0].message.starts_with("The coverage is 30%, below"));
}

#[tokio::test]
async fn rules_hold_expressions_to_limits_and_a_schema_change_names_the_stream() {
    let mut world = World::with_config(
        "
streams:
  - name: clicks
    rules:
      - {coverage: age & city, min: 0.6}
      - {coverage: zip, experiments: a}
",
    )
    .await;
    append(&world, "a", 40..50, 900).await;
    append(&world, "b", 40..50, 500).await;
    assert_eq!(
        problems(&world.check().await),
        [
            "fail coverage zip in a [coverage(zip)] @30",
            "fail coverage age & city in b [coverage(age & city) >= 0.6] @30"
        ]
    );
    world.table.columns.pop();
    assert_eq!(
        verdict(&world.check().await, "schema city"),
        "fail: The column was dropped. It is named by the stream clicks; the rule coverage(age & city) >= 0.6 of clicks."
    );
}

#[tokio::test]
async fn a_stream_that_has_stopped_and_a_rule_for_no_experiment_do_not_pass() {
    let world = World::with_config("streams: [{name: clicks, rules: [{coverage: age, experiments: prdo}]}]").await;
    append(&world, "prod", 0..50, 900).await;
    let report = world.run().await;
    assert_eq!(verdict(&report, "freshness"), "pass: The newest hour ended 4 hours ago; 72 are allowed.");
    assert_eq!(verdict(&report, "coverage age [coverage(age)]"), "unknown: The rule matches no running experiment.");
    world.clock.advance(4 * DAY_MILLIS);
    assert_eq!(verdict(&world.run().await, "freshness"), "warn: The newest hour ended 100 hours ago; 72 are allowed.");
    append(&world, "prod", 148..149, 900).await;
    assert_eq!(world.run().await.subjects[0].event.as_ref().unwrap().0, Event::Resolved);
}

#[tokio::test]
async fn a_stopped_streams_incident_outlasts_its_hours_and_ends_with_the_stream() {
    let receiver = Receiver::start().await;
    let world = World::with_config(&format!("alerts: [webhook: {{url: '{}'}}]", receiver.url)).await;
    append(&world, "a", 0..50, 900).await;
    for days in [4, 100] {
        world.clock.advance(days * DAY_MILLIS);
        world.run().await;
    }
    assert_eq!(receiver.events(), ["opened"]);
    Stream::new(world.store.clone(), "clicks").unwrap().delete().await.unwrap();
    world.check().await;
    let is_of_stream = |post: &serde_json::Value| post["incident"]["subject"]["name"] == "clicks";
    assert_eq!(receiver.take().into_iter().find(is_of_stream).unwrap()["event"], "resolved");
}

#[tokio::test]
async fn an_experiment_that_falls_silent_beside_another_warns_until_it_is_back() {
    let world = World::new().await;
    append(&world, "a", 0..53, 900).await;
    append(&world, "b", 0..47, 900).await;
    let expected = "warn: The experiment is 6 hours behind the newest one; 3 are allowed.";
    assert_eq!(verdict(&world.run().await, "freshness in b"), expected);
    append(&world, "b", 52..53, 900).await;
    assert_eq!(world.run().await.subjects[0].event.as_ref().unwrap().0, Event::Resolved);
}

#[tokio::test]
async fn a_stream_is_replayed_and_one_hour_of_it_judged() {
    let world = World::new().await;
    append(&world, "a", 0..40, 900).await;
    append(&world, "a", 40..42, 300).await;
    append(&world, "a", 42..50, 900).await;
    let hour = |number: i64| day(28) + number * HOUR_MILLIS;
    let replay = backtest_stream(&world.store, world.config.policy(), "clicks", None, |result| result.is_problem());
    let (fired, hours) = replay.await.unwrap();
    assert_eq!((fired.iter().map(|result| result.ts).collect::<Vec<_>>(), hours), (vec![hour(40), hour(41)], 50));
    for (number, failures) in [(41, 1), (45, 0), (52, 1)] {
        let checker = Checker::new(&world.store, &world.config).only(hour(number)..=hour(number));
        assert_eq!(checker.run(&[]).await.unwrap().counts.fail, failures, "hour {number}");
    }
}
