//! The measures of drift.

use std::process::Command;

use serde_json::json;
use stats_sketches::{Drift, Profile, ValueBatch, ValueKind};
use tempfile::NamedTempFile;
use test_servers::tools;

use crate::samples::{SHAPES, draw, merged, profile, words};

fn bins(baseline: &Profile, current: &Profile) -> Vec<(String, f64, f64)> {
    let bins = Drift::between(baseline, current).unwrap().bins;
    bins.into_iter().map(|bin| (bin.label, bin.baseline, bin.current)).collect()
}

#[test]
#[ignore = "needs SciPy: cargo xtask test"]
fn drift_agrees_with_scipy_on_the_values_themselves() {
    let changes: [fn(usize, f64) -> f64; 5] = [
        |_, number| number,
        |_, number| number * 1.3,
        |_, number| number + 0.2,
        |index, number| if index % 5 == 0 { f64::NAN } else { number },
        |index, number| if index % 3 == 0 { 0.0 } else { number },
    ];
    let mut cases = Vec::new();
    let mut found = Vec::new();
    for (name, shape) in &SHAPES[..6] {
        let baseline = draw(*shape, 6, 40_000);
        for (number, change) in changes.iter().enumerate() {
            let current: Vec<_> = draw(*shape, 7, 10_000).iter().enumerate().map(|(at, it)| change(at, *it)).collect();
            let drift = Drift::between(&merged(&baseline, 7), &merged(&current, 1));
            found.push((format!("{name}, change {number}"), drift, *name == "few"));
            cases.push(json!([baseline, current]));
        }
    }
    for spread in [1.0, 1.5, 4.0] {
        let text = |seed, spread: f64| -> Vec<_> {
            draw(SHAPES[1].1, seed, 5000).iter().map(|number| format!("v{:.0}", number * 5.0 * spread)).collect()
        };
        let sides = [text(8, 1.0), text(9, spread)];
        let [baseline, current] =
            sides.each_ref().map(|side| words(&side.iter().map(|word| (word.as_str(), 1)).collect::<Vec<_>>()));
        found.push((format!("words, spread {spread}"), Drift::between(&baseline, &current), true));
        cases.push(json!(sides));
    }

    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(cases).to_string()).unwrap();
    let mut oracle = Command::new(tools::python(&["scipy"]).unwrap());
    oracle.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sketches/drift.py")).arg(file.path());
    let expected: Vec<[f64; 3]> = serde_json::from_str(&tools::output(&mut oracle).unwrap()).unwrap();
    assert_eq!(expected.len(), 33);
    for ((case, drift, exact), [psi, jensen_shannon, hellinger]) in found.into_iter().zip(expected) {
        let drift = drift.unwrap();
        let (on_psi, on_distances) = if exact { (1e-9, 1e-9) } else { (0.01 + 0.05 * psi, 0.01) };
        let agrees = (drift.psi - psi).abs() <= on_psi
            && (drift.jensen_shannon - jensen_shannon).abs() <= on_distances
            && (drift.hellinger - hellinger).abs() <= on_distances;
        assert!(agrees, "{case}: {drift:?}, where SciPy has {psi}, {jensen_shannon} and {hellinger}");
    }
}

#[test]
fn a_profile_has_not_drifted_from_itself() {
    for (name, shape) in SHAPES {
        let profile = profile(&draw(shape, 8, 5000));
        let drift = Drift::between(&profile, &profile).unwrap();
        assert_eq!([drift.psi, drift.jensen_shannon, drift.hellinger], [0.0; 3], "{name}");
    }
}

#[test]
fn a_constant_that_moves_either_way_or_turns_to_nan_is_seen() {
    let zeros = profile(&[0.0; 4]);
    let expected = [("< 0", 0.0, 0.25), ("0", 1.0, 0.25), ("> 0", 0.0, 0.25), ("NaN", 0.0, 0.25)];
    assert_eq!(bins(&zeros, &profile(&[-1.0, 0.0, 1.0, f64::NAN])), expected.map(|(it, p, q)| (it.into(), p, q)));
    let drift = Drift::between(&profile(&[f64::NAN]), &zeros).unwrap();
    assert!((drift.jensen_shannon, drift.hellinger) == (1.0, 1.0) && drift.psi.is_finite());
}

#[test]
fn labels_have_the_digits_that_tell_the_bins_apart() {
    let labels =
        |numbers: &[f64]| bins(&profile(numbers), &profile(numbers)).into_iter().map(|bin| bin.0).collect::<Vec<_>>();
    assert_eq!(labels(&[1.0 / 3.0, 123_456.0]), ["0.3333", "123456"]);
    assert_eq!(labels(&[1.000_011, 1.000_022]), ["1.00001", "1.00002"]);
}

#[test]
fn rounding_to_a_narrower_float_is_no_drift() {
    let prices: Vec<_> = (0..1000).map(|row| [0.1, 0.2, 0.3, 19.99][row % 4]).collect();
    let narrowed: Vec<_> = prices.iter().map(|price| f64::from(*price as f32)).collect();
    assert_eq!(Drift::between(&profile(&prices), &profile(&narrowed)).unwrap().hellinger, 0.0);
}

#[test]
fn integer_codes_with_frequent_values_are_categories() {
    let codes = |step: i64| {
        let mut profile = Profile::new(ValueKind::Number).with_frequent_values();
        let codes: Vec<_> = (0..4000).map(|row| (row % 200) * 10 + step).map(|code| code as f64).collect();
        profile.add_batch(ValueBatch::Floats(&codes));
        profile
    };
    assert!(Drift::between(&codes(0), &codes(1)).unwrap().hellinger > 0.99);
    let [before, after] = [0, 1].map(|step| codes(step).without_frequent_values());
    assert!(Drift::between(&before, &after).unwrap().hellinger < 0.2);
}

#[test]
fn booleans_have_two_named_bins() {
    let [no, yes] = [0, 1].map(|flag| {
        let mut profile = Profile::new(ValueKind::Boolean);
        profile.add_batch(ValueBatch::Decimals(&[flag], 0));
        profile
    });
    assert_eq!(bins(&no, &yes), [("false".into(), 1.0, 0.0), ("true".into(), 0.0, 1.0)]);
    assert_eq!(bins(&yes, &no), [("false".into(), 0.0, 1.0), ("true".into(), 1.0, 0.0)]);
}

#[test]
fn drift_is_unknown_rather_than_zero() {
    let ids = |prefix: &str| {
        let mut profile = Profile::new(ValueKind::Text).with_frequent_values();
        (0..5000).for_each(|id| profile.add(format!("{prefix}{id}").as_str()));
        profile
    };
    let numbers = profile(&[1.0]);
    let text = words(&[("a", 1)]);
    assert_eq!(Drift::between(&numbers, &profile(&[])), None);
    assert_eq!(Drift::between(&numbers, &text), None);
    assert_eq!(Drift::between(&text, &text.clone().without_frequent_values()), None);
    assert_eq!(Drift::between(&ids("a"), &ids("b")), None);
    assert_eq!(Drift::between(&ids("a"), &words(&[("unknown", 5000)])).unwrap().hellinger, 1.0);
}
