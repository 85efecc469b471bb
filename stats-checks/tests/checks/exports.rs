//! JUnit and OpenLineage, read back by independent programs.

use std::process::Command;

use serde_json::json;
use stats_checks::Report;
use test_servers::tools;

use crate::receiver::Receiver;
use crate::world::{ROWS, World};

const ODD_NAME: &str = "a<b>&\"c\"\u{1}";

/// One failure, in a column with an odd name, and a column whose count is unknown.
async fn report(world: &mut World) -> Report {
    world.table.columns[1].name = ODD_NAME.into();
    world.newest().nulls = vec![Some(0), Some(ROWS), None];
    world.collect_and_check().await
}

#[tokio::test]
async fn openlineage_events_are_posted_and_leave_out_what_is_unknown() {
    let receiver = Receiver::start().await;
    report(&mut World::with_config(&format!("openlineage: {{url: '{}', namespace: lake}}", receiver.url)).await).await;
    let [start, complete] = &receiver.take()[..] else { panic!("not two events") };
    assert_eq!((&start["run"], &complete["inputs"][0]["namespace"]), (&complete["run"], &json!("lake")));
    let facets = &complete["inputs"][0]["inputFacets"];
    assert_eq!(
        facets["dataQualityMetrics"]["columnMetrics"],
        json!({"id": {"nullCount": 0}, ODD_NAME: {"nullCount": ROWS}, "city": {}})
    );
    let assertions = facets["dataQualityAssertions"]["assertions"].as_array().unwrap();
    assert_eq!(
        assertions
            .iter()
            .filter(|assertion| assertion["success"] == false)
            .map(|assertion| &assertion["column"])
            .collect::<Vec<_>>(),
        [ODD_NAME]
    );
}

#[tokio::test]
#[ignore = "needs Python packages: cargo xtask test"]
async fn the_openlineage_client_and_a_junit_parser_read_the_exports() {
    let mut world = World::new().await;
    let report = report(&mut world).await;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("junit.xml"), report.junit().unwrap()).unwrap();
    std::fs::write(folder.path().join("event.json"), report.openlineage(&world.config).last().unwrap().to_string())
        .unwrap();
    let python = tools::python(&["openlineage-python==1.54.0", "junitparser"]).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/checks/read_exports.py");
    let output = tools::output(Command::new(python).arg(script).current_dir(&folder)).unwrap();
    assert_eq!(output, "7 tests, 1 failed, 1 skipped\n6 assertions, 3 columns, 100000 rows\n");
}
