//! Late and missing periods.

use kvstore_api::{DAY_MILLIS, HOUR_MILLIS};
use stats_core::Grain;

use crate::world::{NONE, World, day, problems, usual, verdict};

#[tokio::test]
async fn a_day_is_late_a_day_after_its_end() {
    let mut world = World::new().await;
    world.clock.advance(DAY_MILLIS);
    assert_eq!(problems(&world.check().await), NONE);
    world.clock.advance(DAY_MILLIS);
    assert_eq!(
        verdict(&world.check().await, "freshness"),
        "fail: 2025-09-03 is late. The newest period, 2025-09-02, ended 54 hours ago; the limit is 48 hours."
    );
    world.table.periods.push(usual(day(30), Grain::Day));
    assert_eq!(world.check().await.subjects[0].event.as_ref().unwrap().0.to_string(), "resolved");
}

#[tokio::test]
async fn a_table_that_is_always_days_behind_stops_being_late() {
    let mut world = World::new().await;
    world.clock.advance(3 * DAY_MILLIS);
    let mut late = Vec::new();
    for number in 30..36 {
        late.push(!problems(&world.check().await).is_empty());
        world.clock.advance(DAY_MILLIS);
        world.table.periods.push(usual(day(number), Grain::Day));
    }
    assert_eq!(late, [true, true, true, false, false, false]);
}

#[tokio::test]
async fn a_skipped_day_is_missing_until_it_is_filled() {
    let mut world = World::new().await;
    let skipped = world.table.periods.remove(28);
    assert_eq!(verdict(&world.check().await, "missing_partition"), "fail: 2025-09-01 is missing.");
    world.table.periods.insert(28, skipped);
    assert_eq!(world.check().await.subjects[0].event.as_ref().unwrap().0.to_string(), "resolved");
}

#[tokio::test]
async fn a_deleted_day_is_missing_but_expired_ones_are_not() {
    let mut world = World::new().await;
    world.collect_and_check().await;
    world.table.periods.remove(20);
    world.table.periods.drain(..10);
    assert_eq!(problems(&world.collect_and_check().await), ["fail missing_partition @20"]);
}

#[tokio::test]
async fn a_table_without_weekends_misses_only_weekdays() {
    let mut world = World::new().await;
    world.table.periods.retain(|period| (period.start - day(0)) / DAY_MILLIS % 7 < 5);
    for number in 30..45 {
        world.next_day();
        if number % 7 >= 5 || number == 43 {
            world.table.periods.pop();
        }
        let expected: &[&str] = if number == 44 { &["fail missing_partition @43"] } else { &[] };
        assert_eq!(problems(&world.check().await), expected, "day {number}");
    }
}

#[tokio::test]
async fn irregular_snapshots_are_late_only_after_twice_their_longest_pause() {
    let mut world = World::new().await;
    world.table.periods =
        [1, 2, 6, 7, 10, 14, 15, 19, 23].map(|number| usual(day(number) + 3 * HOUR_MILLIS, Grain::Snapshot)).into();
    assert_eq!(problems(&world.collect_and_check().await), NONE);
    world.clock.advance(2 * DAY_MILLIS);
    assert_eq!(problems(&world.run().await), ["fail freshness @23"]);
}

#[tokio::test]
async fn a_column_whose_field_id_goes_to_its_neighbour_was_dropped_and_not_renamed() {
    let mut world = World::new().await;
    world.check().await;
    world.table.columns[1].name = world.table.columns.pop().unwrap().name;
    for _ in 0..2 {
        assert_eq!(verdict(&world.check().await, "schema age"), "fail: The column was dropped.");
    }
}
