//! A sample of the simulation behind the figures in the docs.

use stats_core::Grain;

use crate::simulation::{Fault, false_alarms};

fn assert_targets(grain: Grain, trials: u64, tables: u64) {
    for fault in Fault::ALL {
        let is_caught =
            |seed: &u64| fault.delay(*seed, grain).is_some_and(|delay| delay == 0 || fault == Fault::NullRamp);
        let caught = (0..trials).filter(is_caught).count() as u64;
        assert!(
            caught * 100 >= trials * if fault == Fault::NullRamp { 70 } else { 95 },
            "{fault:?}: {caught} of {trials}"
        );
    }
    assert!(false_alarms(grain, tables) < 1.0);
}

#[test]
fn daily_faults_are_caught_and_healthy_tables_left_alone() {
    assert_targets(Grain::Day, 200, 4);
}

mod long {
    #[test]
    #[ignore = "takes minutes: cargo xtask test --long"]
    fn hourly_faults_are_caught_and_healthy_tables_left_alone() {
        super::assert_targets(super::Grain::Hour, 20, 1);
    }
}
