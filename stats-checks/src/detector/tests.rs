use stats_core::time::{DAY, HOUR, WEEK};

use super::band::{Band, Detector, Measure};
use super::samples::{Sample, cautious_median, ranked};

/// A Monday.
const START: i64 = 1_754_265_600_000;

fn series(period: i64, rows: f64, values: impl IntoIterator<Item = f64>) -> Vec<Sample> {
    (0..).zip(values).map(|(n, value)| Sample { ts: START + n * period, value, rows }).collect()
}

fn anomalies(measure: Measure, series: &[Sample]) -> Vec<usize> {
    let detector = Detector::new(measure, series[1].ts - series[0].ts);
    let flagged =
        detector.bands(series).zip(series).map(|(band, sample)| band.is_some_and(|band| !band.contains(sample.value)));
    flagged.enumerate().filter_map(|(index, flagged)| flagged.then_some(index)).collect()
}

/// `len` values of `shape` with up to 5% of noise.
fn noisy(len: usize, shape: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..len).map(|n| shape(n) * (0.95 + 0.1 * random.f64())).collect()
}

#[test]
fn too_little_history_gives_no_range() {
    let days = series(DAY, 1.0, [100.0; 8]);
    let known: Vec<_> = Detector::new(Measure::Amount, DAY).bands(&days).map(|band| band.is_some()).collect();
    assert_eq!(known, [false, false, false, false, false, false, false, true]);
}

#[test]
fn quiet_weekends_are_normal_from_the_start_and_a_quiet_tuesday_is_not() {
    let days = noisy(60, |day| if day % 7 >= 5 || day == 43 { 4e5 } else { 1e6 });
    assert_eq!(anomalies(Measure::Amount, &series(DAY, 1.0, days)), [43]);
}

#[test]
fn a_night_hour_is_judged_against_other_nights() {
    let shape = |hour: usize| if hour % 24 < 6 { 1e4 } else { 1e5 } * if hour / 24 % 7 >= 5 { 0.5 } else { 1.0 };
    let hours = noisy(24 * 30, |hour| shape(hour) * if hour == 24 * 23 + 2 { 0.4 } else { 1.0 });
    assert_eq!(anomalies(Measure::Amount, &series(HOUR, 1.0, hours)), [24 * 23 + 2]);
}

#[test]
fn a_weekly_job_is_expected_from_its_third_time() {
    let hours = noisy(24 * 35, |hour| if hour % 168 == 51 { 9e5 } else { 1e5 });
    assert_eq!(anomalies(Measure::Amount, &series(HOUR, 1.0, hours)), [51, 51 + 168]);
}

#[test]
fn a_past_incident_does_not_hide_its_repeat() {
    let rates = noisy(50, |day| {
        if [20, 21, 22, 30, 40].contains(&day) {
            0.9
        } else if day == 45 {
            0.2
        } else {
            0.1
        }
    });
    assert_eq!(anomalies(Measure::Rate, &series(DAY, 1e6, rates)), [20, 21, 22, 30, 40, 45]);
}

#[test]
fn a_moderate_lasting_level_is_accepted_after_about_a_week_and_then_guarded() {
    for (measure, before, after) in
        [(Measure::Amount, 1e6, 3e6), (Measure::Amount, 1e6, 6e5), (Measure::Rate, 0.05, 0.3)]
    {
        let values = noisy(100, |day| {
            if day < 60 {
                before
            } else if day == 90 {
                2.0 * after
            } else {
                after
            }
        });
        let found = anomalies(measure, &series(DAY, 1e6, values));
        assert!(found.starts_with(&[60, 61, 62, 63, 64, 65, 66]) && found.ends_with(&[90]), "{found:?}");
        assert!(found.iter().all(|day| *day < 69 || *day == 90), "{found:?}");
    }
}

#[test]
fn a_loss_of_most_of_the_data_is_never_accepted_even_in_steps() {
    for (measure, before, after) in
        [(Measure::Amount, 1e6, 3e5), (Measure::Rate, 0.01, 1.0), (Measure::Rate, 0.9, 0.97)]
    {
        let values = (0..300).map(|day| if day < 30 { before } else { after });
        assert_eq!(anomalies(measure, &series(DAY, 1e6, values)), (30..300).collect::<Vec<_>>());
    }
    let steps = noisy(120, |day| [1e6, 6e5, 3.6e5, 3.6e5][day / 30]);
    assert!(anomalies(Measure::Amount, &series(DAY, 1.0, steps)).ends_with(&(60..120).collect::<Vec<_>>()));
}

#[test]
fn a_fault_never_widens_its_own_range() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let healthy = random.usize(30..200);
        let rates = noisy(healthy + random.usize(1..80), |hour| if hour < healthy { 0.1 } else { 0.4 });
        let found = anomalies(Measure::Rate, &series(HOUR, 1e4, rates.clone()));
        assert_eq!(found, (healthy..rates.len()).collect::<Vec<_>>());
    }
}

#[test]
fn no_range_reaches_down_to_nothing_when_history_never_did() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let most = random.u32(2..100_000);
        let history =
            series(DAY, 1.0, (0..random.usize(7..60)).map(|_| f64::from(random.u32(1..=most))).collect::<Vec<_>>());
        let next = Sample { ts: START + history.len() as i64 * DAY, value: 0.0, rows: 1.0 };
        assert!(Detector::new(Measure::Amount, DAY).band(&history, &next).unwrap().low >= 1.0);
    }
}

#[test]
fn a_slow_ramp_is_not_accepted_as_it_climbs() {
    let rates = (0..100).map(|day| 0.05 + 0.002 * f64::from(day - 60).max(0.0));
    let found = anomalies(Measure::Rate, &series(DAY, 1e6, rates));
    assert!(found.first().is_some_and(|day| *day < 90) && found.ends_with(&[99]), "{found:?}");
}

#[test]
fn a_rate_is_weighed_by_its_denominator() {
    let history = series(DAY, 1e6, [0.1; 30]);
    let high = |rows| {
        Detector::new(Measure::Rate, DAY)
            .band(&history, &Sample { ts: START + 30 * DAY, value: 0.0, rows })
            .unwrap()
            .high
    };
    assert!(high(10.0) > 0.5 && high(1e3) < 0.15 && (high(1e6) - 0.12).abs() < 1e-9);
}

#[test]
fn a_change_too_small_to_matter_is_none_but_a_rare_feature_dying_is() {
    let step = |before: f64, after: f64| (0..31).map(move |day| if day < 30 { before } else { after });
    assert_eq!(anomalies(Measure::Rate, &series(DAY, 1e9, step(0.1, 0.105))), [0; 0]);
    assert_eq!(anomalies(Measure::Amount, &series(DAY, 1.0, step(1e9, 0.97e9))), [0; 0]);
    assert_eq!(anomalies(Measure::Rate, &series(DAY, 1e9, step(0.99, 1.0))), [30]);
}

#[test]
fn the_steadier_an_amount_the_smaller_the_loss_that_counts() {
    let loss = |day: usize| if day == 40 { 0.8e6 } else { 1e6 };
    assert_eq!(anomalies(Measure::Amount, &series(DAY, 1.0, (0..45).map(loss))), [40]);
    assert_eq!(anomalies(Measure::Amount, &series(DAY, 1.0, noisy(45, loss))), [0; 0]);
}

#[test]
fn a_month_end_is_expected_from_its_third_time() {
    let is_month_end = |day: usize| {
        let next = chrono::DateTime::from_timestamp_millis(START + (day as i64 + 1) * DAY).unwrap();
        chrono::Datelike::day(&next) == 1
    };
    let days = noisy(200, |day| if day >= 20 && is_month_end(day) { 3e6 } else { 1e6 });
    let first_two: Vec<_> = (20..200).filter(|day| is_month_end(*day)).take(2).collect();
    assert_eq!(anomalies(Measure::Amount, &series(DAY, 1.0, days)), first_two);
}

#[test]
fn a_rate_that_swings_by_factors_has_a_long_tail_but_no_endless_one() {
    let mut random = fastrand::Rng::with_seed(5);
    let swinging: Vec<_> = (0..56).map(|_| 0.002 * 20_f64.powf(random.f64())).collect();
    let fails = |last: f64| {
        let rates = series(DAY, 1e4, swinging.iter().copied().chain([last]));
        anomalies(Measure::Rate, &rates).contains(&56)
    };
    assert!(!fails(0.09) && fails(0.6));
}

#[test]
fn any_series_gets_an_ordered_finite_range_that_its_own_value_cannot_move() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..400 {
        let measure = if round % 2 == 0 { Measure::Amount } else { Measure::Rate };
        let scale = 10_f64.powi(random.i32(-30..30));
        let zeros = random.f64();
        let shift = f64::from(random.u8(..2)) / 2.0;
        let period = [1, 60_000, HOUR, 5 * HOUR, DAY, WEEK, 30 * DAY][random.usize(..7)];
        let mut values = series(period, 1.0, vec![0.0; random.usize(25..120)]);
        for sample in values.iter_mut().filter(|_| zeros < 0.95) {
            let value = if random.f64() < zeros { 0.0 } else { random.f64() };
            sample.value = if measure == Measure::Rate { value } else { (value - shift) * scale };
            sample.rows = 10_f64.powi(random.i32(0..10));
        }
        let (last, history) = values.split_last().unwrap();
        let band = |value| Detector::new(measure, period).band(history, &Sample { value, ..*last }).unwrap();
        let Band { expected, low, high } = band(0.5);
        assert!(
            low.is_finite() && high.is_finite() && low <= expected && expected <= high,
            "round {round}: {:?}",
            band(0.5)
        );
        assert_eq!(band(0.5), band(0.123));
    }
}

#[test]
fn ranks_and_medians_are_those_of_the_sorted_values() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..2000 {
        let mut values: Vec<_> = (0..random.usize(1..40)).map(|_| f64::from(random.u8(..9)) / 4.0).collect();
        let mut sorted = values.clone();
        let rank = random.usize(..values.len());
        sorted.sort_by(f64::total_cmp);
        assert_eq!(ranked(&mut values, rank), sorted[rank]);
        let middle = 1.0_f64.clamp(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2]);
        assert_eq!(cautious_median(&mut values), middle);
    }
}
