//! A verdict is the same whoever asks, and a finding ends only on evidence.

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_checks::{Checker, Outcome, Report, incidents};
use stats_core::{Column, Grain};

use crate::chronon;
use crate::receiver::Receiver;
use crate::world::{NONE, ROWS, World, day, problems, resize, spoil, usual, verdict, with_webhook};

async fn check_day(world: &World, number: i64) -> Report {
    chronon::write(&*world.store, &world.table).await;
    Checker::new(&world.store, &world.config).only(day(number)..=day(number + 1) - 1).run(&[]).await.unwrap()
}

#[tokio::test]
async fn a_rewritten_period_fails_every_run_until_it_has_expired() {
    let (mut world, receiver) = with_webhook("").await;
    world.check().await;
    world.table.periods[20].nulls[1] = Some(ROWS);
    for _ in 0..80 {
        assert_eq!(problems(&world.check().await), ["fail null_rate age @20"]);
        world.next_day();
    }
    assert_eq!(receiver.events(), ["opened"]);
    for _ in 0..3 {
        world.next_day();
        world.table.periods.retain(|period| period.start > world.store.now_millis() - 90 * DAY_MILLIS);
        world.check().await;
    }
    assert!(receiver.texts()[0].starts_with("CLOSED: the bad periods of table users have expired"));
}

#[tokio::test]
async fn a_backfill_is_noticed_although_a_column_was_added_with_it() {
    let mut world = World::new().await;
    world.collect_and_check().await;
    world.table.columns.push(Column { id: 9, name: "new".into(), data_type: None });
    world.table.periods.iter_mut().for_each(|period| period.nulls.push(Some(0)));
    world.table.periods[20].nulls[1] = Some(ROWS);
    assert_eq!(problems(&world.collect_and_check().await), ["fail null_rate age @20"]);
}

#[tokio::test]
async fn a_healthy_period_ends_an_incident_of_the_pipeline_and_the_bad_ones_are_named() {
    let (mut world, receiver) = with_webhook("").await;
    world.check().await;
    for _ in 0..3 {
        spoil(world.next_day());
        world.check().await;
    }
    world.table.periods[31] = usual(day(31), Grain::Day);
    world.next_day();
    assert_eq!(problems(&world.check().await), NONE);
    let texts = receiver.texts();
    assert!(
        texts[1].contains("earlier ones are still bad") && texts[1].ends_with("Still bad: 2025-09-03, 2025-09-05."),
        "{texts:?}"
    );
}

#[tokio::test]
async fn no_other_configuration_takes_a_rule_away_or_ends_its_incident() {
    let theirs = Receiver::start().await;
    for name in ["users", "'*'"] {
        let ours = format!(
            "tables: [{{name: {name}, automatic: {{min_rate_change: 0.002}}, rules: [row_count: {{max: 102000}}]}}]"
        );
        let (mut world, receiver) = with_webhook(&ours).await;
        let loose = format!("tables: [{{name: {name}, automatic: {{skip: [null_rate]}}, rules: []}}]");
        let others = [String::new(), loose.clone(), format!("{loose}\nalerts: [webhook: {{url: '{}'}}]", theirs.url)];
        world.check().await;
        resize(&mut world.table.periods[20], 104_000);
        world.newest().nulls[0] = Some(ROWS / 100);
        chronon::write(&*world.store, &world.table).await;
        for other in &others {
            assert_eq!(problems(&world.run_under(other).await).len(), 2, "{other}");
        }
        world.run().await;
        assert_eq!(receiver.events(), ["opened"]);
    }
}

#[tokio::test]
async fn a_run_with_a_fast_clock_mutes_no_later_one() {
    for days_ahead in [3, 40, 85, 400] {
        let (mut world, receiver) = with_webhook("").await;
        world.check().await;
        world.table.periods[10].nulls[2] = Some(ROWS);
        chronon::write(&*world.store, &world.table).await;
        world.clock.advance(days_ahead * DAY_MILLIS);
        world.run_under("").await;
        world.clock.advance(-days_ahead * DAY_MILLIS);
        world.newest().nulls[1] = Some(ROWS);
        assert_eq!(
            problems(&world.check().await),
            ["fail null_rate age @29", "fail null_rate city @10"],
            "{days_ahead}"
        );
        assert!(receiver.texts().concat().contains("null_rate age"), "{days_ahead}");
    }
}

#[tokio::test]
async fn one_period_is_judged_as_complete_and_nothing_is_recorded() {
    let mut world = World::with_config("tables: [{name: users, rules: [row_count: {min: 50000}]}]").await;
    spoil(&mut world.table.periods[20]);
    world.table.periods.push(usual(day(30), Grain::Day));
    resize(world.newest(), ROWS / 25);
    assert_eq!(problems(&check_day(&world, 30).await), ["fail row_count @30", "fail row_count [rows >= 50000] @30"]);
    assert_eq!(problems(&check_day(&world, 29).await), NONE);
    assert_eq!(problems(&check_day(&world, 20).await).len(), 3);
    assert_eq!(problems(&check_day(&world, 31).await), ["fail missing_partition @31"]);
    assert_eq!(world.store.datasets().await.unwrap(), ["users_BATCH"]);
}

#[tokio::test]
async fn a_few_rows_end_no_finding() {
    for config in
        ["", "tables: [{name: users, automatic: {skip: [null_rate]}, rules: [null_rate: {columns: age, max: 0.3}]}]"]
    {
        let (mut world, receiver) = with_webhook(config).await;
        world.newest().nulls[1] = Some(ROWS * 6 / 10);
        world.check().await;
        world.table.periods.push(usual(day(30), Grain::Day));
        for rows in [5, 10] {
            resize(world.newest(), rows);
            assert_eq!(problems(&world.check().await).len(), 1);
        }
        assert_eq!(receiver.events(), ["opened"]);
        resize(world.newest(), 500);
        world.check().await;
        assert_eq!(receiver.events(), ["resolved"]);
    }
}

#[tokio::test]
async fn a_moderate_change_that_lasts_is_called_the_new_normal() {
    let changes: [fn(&mut stats_core::Period); 2] =
        [|day| day.nulls[1] = Some(ROWS * 3 / 10), |day| resize(day, ROWS * 6 / 10)];
    for change in changes {
        let (mut world, receiver) = with_webhook("").await;
        let mut failing_days = 0;
        for _ in 0..12 {
            change(world.next_day());
            failing_days += problems(&world.check().await).len();
        }
        let texts = receiver.texts();
        assert_eq!((failing_days, texts.len()), (8, 2));
        assert!(texts[1].contains("is now its new normal") && !texts[1].contains("as expected again"), "{texts:?}");
        let past = incidents(&*world.store).await.unwrap().remove(0);
        assert_eq!(
            (past.findings[0].began, past.findings[0].ending.as_ref().unwrap().outcome),
            (day(30), Outcome::NewNormal)
        );
    }
}

#[tokio::test]
async fn a_loss_of_most_of_the_data_outlasts_the_healthy_history() {
    let losses: [fn(&mut stats_core::Period); 3] =
        [|day| day.nulls[1] = Some(ROWS), |day| day.nulls[1] = Some(ROWS * 8 / 10), |day| resize(day, ROWS / 5)];
    for loss in losses {
        let (mut world, receiver) = with_webhook("").await;
        for number in 30..150 {
            loss(world.next_day());
            world.table.periods.retain(|period| period.start > day(number - 88));
            assert!(problems(&world.check().await).last().unwrap().ends_with(&format!("@{number}")), "day {number}");
        }
        assert_eq!(receiver.events(), ["opened"]);
        world.next_day();
        world.check().await;
        assert_eq!(receiver.events(), ["resolved"]);
    }
}

#[tokio::test]
async fn a_first_check_sees_a_loss_that_began_weeks_ago() {
    let mut world = World::new().await;
    world.table.periods[10..].iter_mut().for_each(|period| period.nulls[1] = Some(ROWS * 9 / 10));
    assert!(verdict(&world.check().await, "null_rate age").starts_with("fail: The null rate is 90%"));
    assert_eq!(incidents(&*world.store).await.unwrap()[0].findings[0].began, day(10));
}

#[tokio::test]
async fn late_rows_in_an_hour_that_was_bad_open_nothing_again() {
    let (mut world, receiver) = with_webhook("").await;
    let hour = |number: i64| usual(day(28) + number * HOUR_MILLIS, Grain::Hour);
    world.table.periods = (0..50).map(hour).collect();
    spoil(world.newest());
    world.collect_and_check().await;
    world.table.periods.push(hour(50));
    world.collect_and_check().await;
    world.table.periods[49].rows = Some(ROWS + 3);
    assert_eq!(problems(&world.collect_and_check().await), NONE);
    assert_eq!(receiver.events(), ["opened", "resolved"]);
}

#[tokio::test]
async fn a_day_of_an_hourly_table_needs_its_last_hours() {
    let mut world = World::new().await;
    world.table.periods = (0..74).map(|hour| usual(day(26) + hour * HOUR_MILLIS, Grain::Hour)).collect();
    assert_eq!(problems(&check_day(&world, 28).await), NONE);
    assert!(verdict(&check_day(&world, 29).await, "missing_partition").starts_with("fail: 22 periods are missing"));
}

#[tokio::test]
async fn a_rule_sees_an_older_backfill_and_every_period_that_arrives_bad() {
    let (mut world, receiver) = with_webhook(
        "tables: [{name: users, automatic: {skip: [null_rate]}, rules: [null_rate: {columns: id, max: 0}]}]",
    )
    .await;
    world.check().await;
    for _ in 0..2 {
        spoil(world.next_day());
    }
    world.check().await;
    *world.newest() = usual(day(31), Grain::Day);
    world.check().await;
    assert!(receiver.texts()[1].ends_with("Still bad: 2025-09-03."));
    world.table.periods.insert(0, usual(day(-1), Grain::Day));
    spoil(&mut world.table.periods[0]);
    assert_eq!(problems(&world.check().await), ["fail null_rate id [null_rate(id) <= 0] @-1"]);
}
