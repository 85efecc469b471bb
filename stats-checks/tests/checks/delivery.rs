//! Alerts arrive: each new finding, at any size, and at the pace of the channel.

use kvstore_api::HOUR_MILLIS;
use stats_checks::{Checker, Report, Silence, Silences, incidents};
use stats_core::{Column, TableStats};

use crate::chronon;
use crate::receiver::Receiver;
use crate::world::{NONE, ROWS, World, day, resize, spoil, with_webhook};

/// Stores `count` copies of the table, and checks them with `url` in every variable.
async fn check_copies(world: &World, count: usize, url: &str) -> Report {
    for number in 0..count {
        chronon::write(&*world.store, &TableStats { name: format!("t{number}"), ..world.table.clone() }).await;
    }
    Checker::new(&world.store, &world.config).variables(&|_| Some(url.to_owned())).run(&[]).await.unwrap()
}

#[tokio::test]
async fn a_new_finding_in_an_open_incident_is_announced_first_and_once() {
    let (mut world, receiver) =
        with_webhook("tables: [{name: users, rules: [null_rate: {columns: age, max: 0.05}]}]").await;
    world.check().await;
    receiver.take();
    resize(world.next_day(), ROWS / 10);
    world.newest().nulls[0] = Some(ROWS / 10);
    world.check().await;
    world.check().await;
    let [update] = &receiver.take()[..] else { panic!("not one message") };
    assert_eq!((&update["event"], &update["sequence"]), (&"updated".into(), &2.into()));
    assert!(update["text"].as_str().unwrap().lines().nth(1).unwrap().starts_with("- row_count"));

    world.next_day();
    world.check().await;
    assert_eq!(receiver.events(), NONE);
    let incident = incidents(&*world.store).await.unwrap().remove(0);
    assert_eq!(incident.columns.iter().map(|name| &**name).collect::<Vec<_>>(), ["age", "id"]);
    assert_eq!((incident.findings[0].began, incident.ended_findings[0].began), (day(29), day(30)));
}

#[tokio::test]
async fn a_cause_goes_with_the_first_message_or_follows_it() {
    for (is_late, events) in [(false, &["opened"][..]), (true, &["opened", "explained"])] {
        let (mut world, receiver) = with_webhook("").await;
        spoil(world.newest());
        world.collect().await;
        let url = |_: &str| Some(receiver.url.clone());
        let mut run = Checker::new(&world.store, &world.config).variables(&url).start().await.unwrap();
        let subjects = stats_checks::subjects(&world.store).await.unwrap();
        let incident = run.check_without_sending(&subjects).await[0].incident.clone().unwrap();
        if is_late {
            run.send_alerts().await;
        }
        run.note_cause(&incident, &["It is in\nNorway.".to_owned()]).await;
        run.send_alerts().await;
        world.check().await;

        let messages = receiver.take();
        assert_eq!(messages.iter().map(|message| &message["event"]).collect::<Vec<_>>(), events);
        assert!(messages.last().unwrap()["text"].as_str().unwrap().ends_with("\nIt is in Norway."));
    }
}

#[tokio::test]
async fn thousands_of_findings_are_one_short_message_and_resolve_together() {
    const COLUMNS: usize = 6000;
    let (mut world, receiver) = with_webhook("").await;
    let column = |id| Column { id, name: format!("feature_{id}"), data_type: None };
    world.table.columns = (0..COLUMNS as i32).map(column).collect();
    world.table.periods.drain(..20);
    world.table.periods.iter_mut().for_each(|period| period.nulls = vec![Some(0); COLUMNS]);
    spoil(world.newest());
    world.check().await;
    assert_eq!(world.check().await.counts.fail, COLUMNS);
    let [text] = &receiver.texts()[..] else { panic!("not one message") };
    assert!(text.len() < 2000 && text.ends_with("and 5,990 more; 6,000 columns affected so far"), "{text}");

    world.next_day().nulls = (0..COLUMNS).map(|index| Some(if index == 5999 { ROWS } else { 0 })).collect();
    assert_eq!(world.check().await.counts.fail, 1);
    world.next_day().nulls = vec![Some(0); COLUMNS];
    world.check().await;
    assert_eq!(receiver.events(), ["resolved"]);
    assert_eq!(incidents(&*world.store).await.unwrap()[0].columns.len(), COLUMNS);
}

#[tokio::test]
async fn a_chat_channel_gets_one_digest_that_names_every_table_and_links_to_the_dashboard() {
    let slack = Receiver::start().await;
    let mut world = World::with_config("alerts: [slack: {url_env: URL}]\ndashboard_url: https://example.com/fw/").await;
    spoil(world.newest());
    assert_eq!(check_copies(&world, 40, &slack.url).await.errors, []);
    let [digest] = &slack.texts()[..] else { panic!("not one message") };
    assert!((0..40).all(|number| digest.contains(&format!("FAIL: table t{number} has"))));
    assert!(digest.ends_with("\nhttps://example.com/fw/incidents"));
    check_copies(&world, 41, &slack.url).await;
    assert!(slack.texts()[0].ends_with("\nhttps://example.com/fw/table?name=t40"));
}

#[tokio::test]
async fn a_short_wait_is_kept_within_the_run_and_a_long_one_by_later_runs() {
    let receiver = Receiver::start().await;
    let mut world = World::with_config("alerts: [webhook: {url_env: URL}]").await;
    spoil(world.newest());
    receiver.throttle(1, "1");
    let started = std::time::Instant::now();
    assert_eq!(check_copies(&world, 3, &receiver.url).await.errors, []);
    assert!(started.elapsed().as_millis() >= 1000);
    assert_eq!(receiver.events().len(), 3);

    receiver.throttle(1, "600");
    for _ in 0..2 {
        assert_eq!(check_copies(&world, 5, &receiver.url).await.errors.len(), 1);
    }
    assert_eq!(receiver.events(), NONE);
    world.clock.advance(HOUR_MILLIS);
    check_copies(&world, 5, &receiver.url).await;
    assert_eq!(receiver.events(), ["opened", "opened"]);
}

#[tokio::test]
async fn a_channel_hears_of_an_incident_that_only_other_runs_saw() {
    let (mut world, ours) = with_webhook("").await;
    let theirs = Receiver::start().await;
    world.check().await;
    for is_bad in [true, false] {
        world.next_day().nulls[0] = Some(if is_bad { ROWS } else { 0 });
        chronon::write(&*world.store, &world.table).await;
        world.run_under(&format!("alerts: [webhook: {{url: '{}'}}]", theirs.url)).await;
    }
    world.run().await;
    assert_eq!([ours.events(), theirs.events()], [["opened", "resolved"]; 2]);
}

#[tokio::test]
async fn a_replaced_url_gets_what_the_old_one_never_did() {
    let [old, new] = [Receiver::start().await, Receiver::start().await];
    let mut world = World::with_config("alerts: [webhook: {url_env: URL}]").await;
    old.set_down(true);
    spoil(world.newest());
    check_copies(&world, 1, &old.url).await;
    world.next_day();
    check_copies(&world, 1, &old.url).await;
    for _ in 0..2 {
        check_copies(&world, 1, &new.url).await;
    }
    assert_eq!(new.events(), ["opened", "resolved"]);
}

#[tokio::test]
async fn a_silenced_incident_says_why_and_a_finding_outside_the_silence_is_still_announced() {
    let (mut world, receiver) = with_webhook("").await;
    let silence = Silence::new("users".into(), Some("age".into()), day(40), Some("backfill".into()));
    Silences::add(&*world.store, &silence).await.unwrap();
    world.newest().nulls[1] = Some(ROWS);
    let silenced = world.check().await.subjects.remove(0).incident.unwrap().silenced.unwrap();
    assert_eq!((silenced.silence, silenced.reason), (silence.id, silence.reason));
    world.newest().nulls[2] = Some(ROWS);
    assert_eq!(world.check().await.subjects.remove(0).incident.unwrap().silenced, None);
    assert_eq!(receiver.events(), ["opened"]);
}
