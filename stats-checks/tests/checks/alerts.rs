//! Incidents and their messages.

use std::sync::Arc;

use featwatch::Config;
use kvstore_api::{DAY_MILLIS, GetRequest, HOUR_MILLIS, KVStoreExt, PutRequest};
use serde_json::Value;
use stats_checks::{Checker, Silence, Silences, incidents};
use stats_core::Grain;

use crate::chronon;
use crate::receiver::Receiver;
use crate::world::{NONE, ROWS, World, day, spoil, usual, with_webhook};

#[tokio::test]
async fn an_incident_is_one_message_across_columns_and_days_and_one_when_it_resolves() {
    let (mut world, receiver) = with_webhook("tables: [{name: users, owner: growth}]").await;
    spoil(world.newest());
    world.check().await;
    let [opened] = &receiver.take()[..] else { panic!("not one message") };
    assert_eq!((&opened["incident"]["finding_count"], &opened["incident"]["owner"]), (&3.into(), &"growth".into()));

    world.check().await;
    spoil(world.next_day());
    world.check().await;
    world.next_day().nulls.fill(None);
    world.check().await;
    assert_eq!(receiver.events(), NONE, "an unknown figure resolves nothing");

    world.next_day();
    world.check().await;
    world.check().await;
    let [resolved] = &receiver.take()[..] else { panic!("not one message") };
    assert_eq!((&resolved["event"], &resolved["incident"]["id"]), (&"resolved".into(), &opened["incident"]["id"]));

    spoil(world.next_day());
    world.check().await;
    assert_ne!(receiver.take()[0]["incident"]["id"], opened["incident"]["id"]);
    let all = incidents(&*world.store).await.unwrap();
    assert_eq!(all.iter().map(|incident| incident.resolved_at.is_some()).collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn a_bad_backfill_stays_open_until_it_is_repaired() {
    let (mut world, receiver) = with_webhook("").await;
    world.check().await;
    let good = world.table.periods[20].clone();
    spoil(&mut world.table.periods[20]);
    world.check().await;
    world.check().await;
    assert_eq!(receiver.events(), ["opened"]);
    world.table.periods[20] = good;
    world.check().await;
    assert_eq!(receiver.events(), ["resolved"]);
}

#[tokio::test]
async fn a_warning_escalates_once_and_a_run_without_the_rules_does_not_resolve_it() {
    let (mut world, receiver) =
        with_webhook("tables: [{name: users, rules: [row_count: {max: 1, severity: warn}]}]").await;
    world.check().await;
    Checker::new(&world.store, &Config::default()).run(&[]).await.unwrap();
    for _ in 0..2 {
        spoil(world.next_day());
        world.check().await;
        world.next_day();
        world.check().await;
    }
    assert_eq!(receiver.events(), ["opened", "escalated", "updated"]);
}

#[tokio::test]
async fn a_failed_delivery_is_retried_in_order_and_only_where_it_failed() {
    let flaky = Receiver::start().await;
    let steady = Receiver::start().await;
    let mut world =
        World::with_config("alerts: [webhook: {url_env: FLAKY, token_env: TOKEN}, webhook: {url_env: STEADY}]").await;
    let variables = |name: &str| {
        Some(match name {
            "FLAKY" => flaky.url.clone(),
            "STEADY" => steady.url.clone(),
            _ => "t0ken".into(),
        })
    };
    let check = async |world: &World| {
        chronon::write(&*world.store, &world.table).await;
        Checker::new(&world.store, &world.config).variables(&variables).run(&[]).await.unwrap().errors
    };
    flaky.set_down(true);
    spoil(world.newest());
    let errors = check(&world).await;
    assert_eq!(
        errors[0].to_string(),
        "an alert will be retried on the next run: cannot post to $FLAKY: it answered 503 Service Unavailable"
    );
    world.next_day();
    check(&world).await;
    flaky.set_down(false);
    assert_eq!(check(&world).await, []);
    check(&world).await;
    assert_eq!(steady.events(), ["opened", "resolved"]);
    let posts = flaky.take();
    assert_eq!(posts.iter().map(|post| &post["event"]).collect::<Vec<_>>(), ["opened", "resolved"]);
    assert_eq!(posts[0]["authorization"], "Bearer t0ken");

    let unset = Checker::new(&world.store, &world.config).variables(&|_| None).run(&[]).await.unwrap_err();
    assert_eq!(unset.to_string(), "the environment variable FLAKY is not set");
}

#[tokio::test]
async fn the_message_of_a_run_that_died_while_sending_is_sent_by_a_later_one() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let receiver = Receiver::start().await;
    let mut world = World::with_config("alerts: [webhook: {url_env: URL}]").await;
    spoil(world.newest());
    chronon::write(&*world.store, &world.table).await;
    let checker = Checker::new(&world.store, &world.config);
    let to_silent = |_: &str| Some(format!("http://{}", silent.local_addr().unwrap()));
    tokio::select! {
        _ = checker.variables(&to_silent).run(&[]) => panic!("nobody answered"),
        _ = silent.accept() => {}
    }
    world.clock.advance(HOUR_MILLIS);
    checker.variables(&|_| Some(receiver.url.clone())).run(&[]).await.unwrap();
    assert_eq!(receiver.events(), ["opened"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn checks_running_at_once_open_one_incident_and_send_one_message() {
    for _ in 0..5 {
        let (mut world, receiver) = with_webhook("").await;
        spoil(world.newest());
        chronon::write(&*world.store, &world.table).await;
        let world = Arc::new(world);
        let run = |world: Arc<World>| {
            tokio::spawn(async move {
                world.clock.advance(1);
                world.run().await.subjects.remove(0).event
            })
        };
        let events = futures::future::try_join_all((0..6).map(|_| run(world.clone()))).await.unwrap();
        assert_eq!((events.iter().flatten().count(), receiver.events()), (1, vec!["opened".to_owned()]));
    }
}

#[tokio::test]
async fn a_silence_holds_back_what_it_covers_until_it_ends() {
    let (mut world, receiver) = with_webhook("").await;
    let silence = Silence::new("us*".into(), Some("age".into()), world.store.now_millis() + 5 * DAY_MILLIS / 2, None);
    Silences::add(&*world.store, &silence).await.unwrap();
    let mut heard = Vec::new();
    for nulls in [ROWS, ROWS / 10, ROWS, ROWS] {
        world.newest().nulls[1] = Some(nulls);
        world.check().await;
        heard.push(receiver.events().len());
        world.next_day();
    }
    assert_eq!(heard, [0, 0, 0, 1]);
    assert_eq!(Silences::read(&*world.store).await.unwrap().0, []);

    let (mut world, receiver) = with_webhook("").await;
    Silences::add(&*world.store, &silence).await.unwrap();
    spoil(world.newest());
    world.check().await;
    assert_eq!(receiver.events(), ["opened"], "other columns are not silenced");
}

#[tokio::test]
async fn a_dry_run_records_and_sends_nothing() {
    let (mut world, receiver) = with_webhook("").await;
    spoil(world.newest());
    chronon::write(&*world.store, &world.table).await;
    Checker::new(&world.store, &world.config).dry_run(true).run(&[]).await.unwrap();
    assert_eq!((world.store.datasets().await.unwrap(), receiver.events()), (vec!["users_BATCH".to_owned()], vec![]));
}

#[tokio::test]
async fn names_stay_text_in_slack_and_other_owners_hear_nothing() {
    let slack = Receiver::start().await;
    let yaml =
        "tables: [{name: users, owner: a}]\nalerts: [slack: {url_env: A, owners: a}, slack: {url_env: B, owners: b}]";
    let mut world = World::with_config(yaml).await;
    world.table.columns[1].name = "<!channel> & co\nFAIL".into();
    spoil(world.newest());
    chronon::write(&*world.store, &world.table).await;
    Checker::new(&world.store, &world.config).variables(&|_| Some(slack.url.clone())).run(&[]).await.unwrap();
    let [post] = &slack.take()[..] else { panic!("not one message") };
    let text = post["text"].as_str().unwrap();
    assert!(
        text.starts_with("FAIL: table users has 3 problems")
            && text.contains("null_rate &lt;!channel&gt; &amp; co FAIL, 2025-09-02"),
        "{text}"
    );
    assert_eq!(post["mrkdwn"], false);
}

#[tokio::test]
async fn state_in_a_later_format_is_an_error_and_is_left_alone() {
    let world = World::new().await;
    chronon::write(&*world.store, &world.table).await;
    world.store.put(PutRequest::new("FEATWATCH_CHECKS", "alerts/table/users#state", vec![99])).await.unwrap();
    let report = Checker::new(&world.store, &world.config).run(&[]).await.unwrap();
    assert!(report.errors[0].to_string().contains("upgrade featwatch"));
    assert_eq!(
        world.store.get(GetRequest::new("FEATWATCH_CHECKS", "alerts/table/users#state")).await.unwrap()[0].bytes,
        vec![99]
    );
}

#[tokio::test]
#[ignore = "needs Alertmanager: cargo xtask test"]
async fn alertmanager_holds_one_alert_from_opening_to_resolution() {
    use kvstore_api::{Clock, SystemClock};

    let server = test_servers::monitoring::alertmanager().unwrap();
    let rules = "tables: [{name: users, owner: growth, rules: [null_rate: {columns: id, max: 0, severity: warn}]}]";
    let mut world = World::with_config(&format!("alerts: [alertmanager: {{url: '{}'}}]\n{rules}", server.url)).await;
    // Alertmanager goes by the real time.
    let behind = SystemClock.now_millis() - world.store.now_millis();
    world.clock.advance(behind);
    world.table.periods.iter_mut().for_each(|period| period.start += behind / DAY_MILLIS * DAY_MILLIS);
    let mut seen = Vec::new();
    for nulls in [1, 1, ROWS, 0] {
        world.newest().nulls[0] = Some(nulls);
        world.check().await;
        let alerts: Vec<Value> =
            reqwest::get(format!("{}/api/v2/alerts", server.url)).await.unwrap().json().await.unwrap();
        let labels = |alert: &Value| {
            ["table", "owner", "severity"].map(|name| alert["labels"][name].as_str().unwrap().to_owned()).join(" ")
        };
        seen.push(alerts.iter().map(labels).collect::<Vec<_>>().join(", "));
    }
    assert_eq!(seen, ["users growth warning", "users growth warning", "users growth critical", ""]);
}

#[tokio::test]
async fn a_count_that_is_still_rising_resolves_nothing() {
    let (mut world, receiver) = with_webhook("tables: [{name: users, rules: [row_count: {max: 150000}]}]").await;
    world.newest().rows = Some(3 * ROWS);
    world.check().await;
    world.table.periods.push(usual(day(30), Grain::Day));
    world.check().await;
    assert_eq!(receiver.events(), ["opened"]);
    world.clock.advance(DAY_MILLIS);
    world.table.periods.push(usual(day(31), Grain::Day));
    world.check().await;
    assert_eq!(receiver.events(), ["resolved"]);
}

#[tokio::test]
async fn two_routes_to_one_channel_send_one_message() {
    let receiver = Receiver::start().await;
    let route = |filter| format!("webhook: {{url: '{}', {filter}}}", receiver.url);
    let yaml = format!("alerts: [{}, {}]", route("tables: users"), route("tables: 'u*'"));
    let mut world = World::with_config(&yaml).await;
    spoil(world.newest());
    world.check().await;
    assert_eq!(receiver.events(), ["opened"]);
}

#[tokio::test]
async fn a_rollback_resolves_the_incident_of_the_snapshot_that_it_undoes() {
    let (mut world, receiver) = with_webhook("").await;
    world.table.periods.push(usual(day(30), Grain::Day));
    world.table.periods.iter_mut().for_each(|period| period.grain = Grain::Snapshot);
    spoil(world.newest());
    world.collect_and_check().await;
    world.table.periods.pop();
    world.collect_and_check().await;
    assert_eq!(receiver.events(), ["opened", "resolved"]);
}
