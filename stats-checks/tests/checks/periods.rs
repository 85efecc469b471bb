//! Which periods are judged, and against which.

use kvstore_api::{DAY_MILLIS, GetRequest, HOUR_MILLIS, KVStoreExt, PutRequest};
use stats_checks::{Checker, Status};
use stats_core::{Grain, Period, TableStats};

use crate::world::{NONE, ROWS, World, day, problems, resize, usual, verdict};
use crate::{chronon, simulation};

#[tokio::test]
async fn a_spike_in_chronons_cells_fails_with_its_figures() {
    let mut world = World::new().await;
    world.newest().nulls[1] = Some(ROWS * 4 / 10);
    let report = world.check().await;
    assert_eq!(problems(&report), ["fail null_rate age @29"]);
    assert_eq!(
        verdict(&report, "null_rate age"),
        "fail: The null rate is 40%, above the expected range of up to 12% (usually 10%)."
    );
    assert_eq!(problems(&world.check().await), problems(&report), "checking again must not make it pass");
}

#[tokio::test]
async fn unknown_figures_and_short_history_are_unknown() {
    let mut world = World::new().await;
    world.table.periods.drain(..27);
    world.newest().nulls[1] = None;
    let report = world.check().await;
    assert_eq!(verdict(&report, "null_rate age"), "unknown: The figure is not known for this period.");
    assert_eq!(verdict(&report, "row_count"), "unknown: Too little history: 2 of the 7 earlier periods needed.");
    assert_eq!(report.results().map(|result| result.status).max(), Some(Status::Unknown));
}

#[tokio::test]
async fn every_period_stored_or_changed_since_the_last_check_is_judged() {
    let mut world = World::new().await;
    world.table.periods[15].nulls[1] = Some(ROWS);
    assert_eq!(problems(&world.check().await), NONE, "a first check starts from the present");
    world.table.periods[20].nulls[2] = Some(ROWS);
    resize(world.next_day(), ROWS / 2);
    world.next_day();
    for _ in 0..2 {
        assert_eq!(problems(&world.check().await), ["fail row_count @30", "fail null_rate city @20"]);
    }
    world.next_day();
    assert_eq!(problems(&world.check().await), ["fail null_rate city @20"]);
}

#[tokio::test]
async fn a_new_column_does_not_bring_back_old_incidents() {
    let mut world = World::new().await;
    world.table.periods[15].nulls[1] = Some(ROWS);
    world.check().await;
    world.table.columns.push(stats_core::Column { id: 9, name: "new".into(), data_type: None });
    assert_eq!(problems(&world.check().await), NONE);
}

#[tokio::test]
async fn an_open_period_is_judged_on_its_rates_and_on_its_rows_once_it_has_ended() {
    let mut world = World::new().await;
    world.table.periods.push(Period {
        rows: Some(5000),
        nulls: vec![Some(0), Some(500), Some(4000)],
        ..usual(day(30), Grain::Day)
    });
    let report = world.check().await;
    assert_eq!(problems(&report), ["fail null_rate city @30"]);
    assert_eq!(verdict(&report, "row_count"), "unknown: The period has not ended, so its counts may still rise.");

    world.clock.advance(DAY_MILLIS);
    assert!(verdict(&world.check().await, "row_count").starts_with("unknown"), "nothing was collected since");
    world.table.periods.push(Period { rows: Some(10), nulls: vec![Some(0); 3], ..usual(day(31), Grain::Day) });
    assert_eq!(problems(&world.check().await), ["fail row_count @30", "fail null_rate city @30"]);
}

#[tokio::test]
async fn a_stray_future_period_does_not_hide_the_newest() {
    let mut world = World::new().await;
    world.newest().nulls[0] = Some(ROWS);
    world.table.periods.push(Period { rows: Some(1), nulls: vec![Some(0); 3], ..usual(day(45), Grain::Day) });
    assert_eq!(problems(&world.check().await), ["fail null_rate id @29"]);
}

#[tokio::test]
async fn hours_are_not_compared_with_days() {
    let mut world = World::new().await;
    let hour =
        |n| Period { rows: Some(ROWS / 24), nulls: vec![Some(0); 3], ..usual(day(30) + n * HOUR_MILLIS, Grain::Hour) };
    world.table.periods.extend((0..6).map(hour));
    let report = world.check().await;
    assert_eq!(verdict(&report, "row_count"), "unknown: Too little history: 5 of the 24 earlier periods needed.");
    assert_eq!(problems(&report), NONE);
}

#[tokio::test]
async fn a_healthy_table_of_a_thousand_columns_does_not_fail_by_chance() {
    let mut world = World::new().await;
    world.table = simulation::healthy(5, Grain::Day, 1000, 37);
    let later = world.table.periods.split_off(30);
    for period in later {
        assert_eq!(problems(&world.check().await), NONE);
        *world.next_day() = period;
    }
}

#[tokio::test]
async fn an_empty_store_and_unknown_names_are_errors_and_a_damaged_table_stops_no_other() {
    let world = World::with_config("tables:\n  - name: user\n").await;
    let checker = Checker::new(&world.store, &world.config);
    assert!(checker.run(&[]).await.unwrap_err().to_string().contains("no table or stream"));
    chronon::write(&*world.store, &world.table).await;
    assert!(checker.run(&["Users".into()]).await.unwrap_err().to_string().ends_with("did you mean \"users\"?"));

    chronon::write(&*world.store, &TableStats { name: "broken".into(), ..world.table.clone() }).await;
    world.store.put(PutRequest::new("broken_BATCH", "broken#NULL_COUNTS", "!").at(day(3))).await.unwrap();
    // Spawned, as a server would.
    let report =
        tokio::spawn(async move { Checker::new(&world.store, &world.config).run(&[]).await }).await.unwrap().unwrap();
    assert!(
        verdict(&report, "statistics").starts_with("fail: No check could run (cannot read the statistics of broken")
    );
    assert_eq!(report.subjects.len(), 2);
    assert!(
        report.errors[1].to_string().starts_with("line 2 of the configuration: the store has no table named \"user\"")
    );
    assert!(report.errors[0].to_string().contains("broken"));
}

#[tokio::test]
async fn a_backtest_agrees_with_checks_made_day_by_day() {
    let mut world = World::new().await;
    world.check().await;
    let mut live = Vec::new();
    for n in 0..12 {
        world.next_day().nulls[1] = Some(if n % 5 == 2 { ROWS } else { ROWS / 10 + n * 100 });
        live.extend(world.check().await.results().filter(|result| result.test.to_string() == "null_rate age").cloned());
    }
    let replayed =
        stats_checks::backtest(&world.table, &world.config, Some("age"), world.store.now_millis(), |result| {
            result.ts >= day(30)
        });
    live.dedup_by_key(|result| result.ts);
    assert_eq!(replayed.iter().filter(|result| result.is_problem()).count(), 2);
    assert_eq!(serde_json::json!(replayed), serde_json::json!(live));
}

#[tokio::test]
async fn what_was_seen_is_remembered_for_months_in_one_cell() {
    let mut world = World::new().await;
    world.check().await;
    for _ in 0..3 {
        (0..35).for_each(|_| _ = world.next_day());
        let spoilt = world.table.periods.len() - 5;
        world.table.periods[spoilt].nulls[0] = Some(ROWS);
        assert_eq!(problems(&world.check().await), [format!("fail null_rate id @{spoilt}")]);
        world.table.periods[spoilt].nulls[0] = Some(0);
        assert_eq!(problems(&world.check().await), NONE);
        let cells = world.store.get(GetRequest::new("FEATWATCH_CHECKS", "progress/table/users#state")).await.unwrap();
        assert_eq!(cells.len(), 1);
    }
}
