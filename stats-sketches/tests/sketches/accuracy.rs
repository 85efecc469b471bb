//! The stated errors of distinct counts, quantiles and frequent values.

use std::collections::HashMap;

use fastrand::Rng;
use stats_sketches::{DISTINCT_ERROR, Profile, RANK_ERROR, ValueBatch, ValueKind};

use crate::samples::{SHAPES, draw, merged, profile, stored};

/// Asserts every stated error, and gives the worst found in a rank and that in the distinct count.
fn check(profile: &Profile, numbers: &[f64], case: &str) -> [f64; 2] {
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let total = sorted.len() as f64;
    let below = |number: f64| sorted.partition_point(|other| *other < number) as f64 / total;
    let up_to = |number: f64| sorted.partition_point(|other| *other <= number) as f64 / total;
    assert_eq!(profile.count(), sorted.len() as u64, "{case}");
    let ends = [profile.min(), profile.max()].map(|end| end.unwrap().as_f64().unwrap());
    assert_eq!(ends, [sorted[0], sorted[sorted.len() - 1]], "{case}");

    let ranks: Vec<_> = (0..=1000).map(|step| f64::from(step) / 1000.0).collect();
    let quantiles = ranks.iter().zip(profile.quantiles(&ranks).unwrap());
    let of_quantiles = quantiles.map(|(rank, quantile)| (below(quantile) - rank).max(rank - up_to(quantile)));
    let probes = sorted.iter().step_by(sorted.len().div_ceil(20));
    let of_ranks = probes.map(|number| (profile.rank(*number).unwrap() - up_to(*number)).abs());
    let rank_error = of_quantiles.chain(of_ranks).fold(0.0, f64::max);
    assert!(rank_error <= RANK_ERROR, "{case}: a rank is off by {rank_error}");

    let histogram = profile.histogram(20);
    assert_eq!(histogram.iter().map(|bin| bin.count).sum::<u64>(), profile.count(), "{case}");
    for pair in histogram.windows(2).skip(1) {
        let error = (pair[0].count as f64 / total - (below(pair[1].lower) - below(pair[0].lower))).abs();
        assert!(error <= RANK_ERROR, "{case}: the bin {:?} is off by {error}", pair[0]);
    }

    let distinct = sorted.chunk_by(|a, b| a == b).count() as f64;
    let distinct_error = (profile.distinct() as f64 / distinct - 1.0).abs();
    assert!(distinct_error <= DISTINCT_ERROR, "{case}: {} distinct, not {distinct}", profile.distinct());
    [rank_error, distinct_error]
}

#[test]
fn one_batch_of_any_shape_and_size_is_within_the_stated_errors() {
    for (name, shape) in SHAPES {
        for size in [5, 256, 257, 512, 513, 1024, 1025, 4095, 30_000] {
            let numbers = draw(shape, size as u64, size);
            check(&stored(&profile(&numbers)), &numbers, &format!("{size} of {name}"));
        }
    }
}

#[test]
fn values_added_one_by_one_or_with_counts_are_too() {
    for (name, shape) in SHAPES {
        let numbers = draw(shape, 1, 10_000);
        let mut single = Profile::new(ValueKind::Number);
        numbers.iter().for_each(|number| single.add(*number));
        check(&single, &numbers, name);

        let counts: Vec<_> = (1..=3000).map(|place| 1 + 2000 / place).collect();
        let mut counted = Profile::new(ValueKind::Number);
        counted.add_counted(ValueBatch::Floats(&numbers[..counts.len()]), &counts);
        let repeated = numbers.iter().zip(&counts).flat_map(|(number, count)| vec![*number; *count as usize]);
        check(&counted, &repeated.collect::<Vec<_>>(), name);
    }
}

#[test]
fn the_errors_hold_after_many_merges() {
    for (name, shape) in SHAPES {
        let numbers = draw(shape, 2, 120_000);
        for periods in [30, 1000] {
            check(&stored(&merged(&numbers, periods)), &numbers, &format!("{periods} periods of {name}"));
        }
    }
}

#[test]
fn a_profile_of_any_weight_is_a_valid_sketch() {
    let numbers: Vec<_> = (0..300).map(f64::from).collect();
    for count in (0..54).map(|bits| (1 << bits) + 1) {
        let mut profile = Profile::new(ValueKind::Number);
        profile.add_counted(ValueBatch::Floats(&numbers), &[count; 300]);
        assert!((stored(&profile).quantile(0.5).unwrap() - 150.0).abs() <= 3.0, "{count}");
    }
}

#[test]
fn counts_of_frequent_values_are_within_their_error_after_merges() {
    let mut rng = Rng::with_seed(3);
    let mut truth = HashMap::<_, u64>::new();
    let mut all = Profile::new(ValueKind::Text);
    for _ in 0..20 {
        let mut period = Profile::new(ValueKind::Text).with_frequent_values();
        for word in (0..3000).map(|_| format!("w{}", (rng.f64() * 12.0).exp() as u64)) {
            period.add(word.as_str());
            *truth.entry(word).or_default() += 1;
        }
        all.merge(&stored(&period));
    }
    let found = all.frequent_values().unwrap();
    for frequent in &found {
        assert!((frequent.count - frequent.error..=frequent.count).contains(&truth[&frequent.value]), "{frequent:?}");
        assert!((1..=60_000 * 35 / 10_000).contains(&frequent.error), "{frequent:?}");
    }
    let mut common = truth.iter().filter(|(_, count)| **count >= 60_000 / 100);
    assert!(common.all(|(word, _)| found.iter().any(|frequent| frequent.value == *word)));
    assert!((all.distinct() as f64 / truth.len() as f64 - 1.0).abs() <= DISTINCT_ERROR);
}

mod long {
    use super::*;

    #[test]
    #[ignore = "takes minutes: cargo xtask test --long"]
    fn the_errors_hold_for_millions_of_values_and_a_quarter_of_hours() {
        let mut worst = [0.0f64; 2];
        for (seed, (name, shape)) in (10..).zip(SHAPES) {
            let numbers = draw(shape, seed, 2_000_000);
            for periods in [1, 90, 2160] {
                let errors = check(&merged(&numbers, periods), &numbers, &format!("{periods} periods of {name}"));
                worst = [worst[0].max(errors[0]), worst[1].max(errors[1])];
            }
        }
        println!("worst errors: rank {:.4}, distinct {:.4}", worst[0], worst[1]);
    }
}
