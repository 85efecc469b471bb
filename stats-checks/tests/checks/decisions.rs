//! Accepting findings.

use stats_checks::{Acceptance, Checker, backtest};

use crate::world::{NONE, ROWS, World, day, problems, resize, with_webhook};

async fn accept(world: &World, column: Option<&str>, at: Option<i64>) -> Result<usize, String> {
    let at = at.map(|number| day(number)..=day(number));
    let acceptance = Acceptance { column: column.map(Into::into), at, reason: "planned".into() };
    let settlement = Checker::new(&world.store, &world.config).accept("users", &acceptance).await;
    settlement.map(|settlement| settlement.accepted.len()).map_err(|error| error.to_string())
}

#[tokio::test]
async fn an_accepted_period_is_an_exception_for_its_column_until_it_gets_worse() {
    let (mut world, receiver) = with_webhook("").await;
    world.check().await;
    world.table.periods[20].nulls = vec![Some(0), Some(ROWS / 2), Some(ROWS / 2)];
    world.check().await;
    assert_eq!(accept(&world, Some("id"), None).await, Err("users has no finding about id to accept".into()));
    assert_eq!(accept(&world, Some("AGE"), Some(20)).await, Ok(1));
    assert_eq!(problems(&world.check().await), ["fail null_rate city @20"]);
    assert_eq!(accept(&world, None, None).await, Ok(1));
    let texts = receiver.texts();
    assert!(
        texts[1].starts_with("CLOSED: the findings on table users were accepted")
            && texts[1].ends_with("Accepted: planned")
    );

    world.table.periods[20].nulls[1] = Some(ROWS);
    world.next_day().nulls[2] = Some(ROWS / 2);
    assert_eq!(problems(&world.check().await), ["fail null_rate age @20", "fail null_rate city @30"]);
}

#[tokio::test]
async fn an_accepted_level_is_the_new_normal_and_is_guarded_in_turn() {
    let mut world = World::new().await;
    resize(world.newest(), ROWS / 5);
    world.check().await;
    assert_eq!(accept(&world, None, None).await, Ok(1));
    for _ in 0..20 {
        resize(world.next_day(), ROWS / 5);
        assert_eq!(problems(&world.check().await), NONE);
    }
    let policy = world.config.policy().of_table(&*world.store, "users").await.unwrap();
    assert_eq!(backtest(&world.table, &policy, None, world.store.now_millis(), |result| result.is_problem()), []);
    resize(world.next_day(), ROWS / 10);
    assert_eq!(problems(&world.check().await), ["fail row_count @50"]);
}

#[tokio::test]
async fn accepting_a_fault_hides_neither_the_return_to_normal_nor_the_next_fault() {
    let mut world = World::new().await;
    resize(world.newest(), ROWS / 5);
    world.check().await;
    accept(&world, None, None).await.unwrap();
    world.next_day();
    assert_eq!(problems(&world.check().await), NONE);
    resize(world.next_day(), ROWS / 5);
    assert_eq!(problems(&world.check().await), ["fail row_count @31"]);
}

#[tokio::test]
async fn a_broken_rule_and_a_dropped_column_can_be_accepted() {
    let mut world = World::with_config("tables: [{name: users, rules: [row_count: {min: 98000}]}]").await;
    world.collect_and_check().await;
    world.table.columns.pop();
    resize(world.newest(), 97_000);
    world.collect_and_check().await;
    assert_eq!(accept(&world, None, None).await, Ok(2));
    assert_eq!(problems(&world.run().await), NONE);
    resize(world.next_day(), 97_000);
    assert_eq!(problems(&world.collect_and_check().await), ["fail row_count [rows >= 98000] @30"]);
}
