//! Profiles as stored bytes.

use stats_sketches::{DecodeError, Profile, ValueKind};

use crate::samples::{SHAPES, draw, merged, profile, words};

#[test]
fn the_first_format_still_reads() {
    let profile = Profile::decode(include_bytes!("data/format-1.bin")).unwrap();
    assert_eq!((profile.kind(), profile.count(), profile.nans()), (ValueKind::Number, 11_002, 1));
    assert_eq!(profile.quantiles(&[0.0, 1.0]).unwrap(), [0.0, 9999.0]);
    assert!((profile.quantile(0.5).unwrap() - 4500.0).abs() < 110.0);
    assert_eq!(profile.frequent_values().unwrap()[0].value, "7");

    // Values must go on hashing as they did, or they would count twice.
    let mut again = profile.clone();
    again.merge(&profile);
    let distinct = again.distinct();
    (0..10_000).for_each(|number: i64| again.add(number));
    assert_eq!(again.distinct(), distinct);
    let mut text = Profile::decode(include_bytes!("data/format-1-text.bin")).unwrap();
    text.add("known");
    assert_eq!((text.count(), text.distinct()), (2, 1));
}

#[test]
fn profiles_are_small_and_the_same_values_give_the_same_bytes() {
    for (name, shape) in SHAPES {
        let numbers = draw(shape, 4, 100_000);
        let bytes = merged(&numbers, 5).encode();
        assert!(bytes.len() <= if name == "few" { 500 } else { 18_500 }, "{name}: {} bytes", bytes.len());
        assert_eq!(bytes, merged(&numbers, 5).encode(), "{name}");
    }
}

#[test]
fn strings_are_in_the_bytes_only_as_frequent_values() {
    let holds_secret = |profile: Profile| {
        let plain = zstd::decode_all(&profile.encode()[1..]).unwrap();
        plain.windows(6).any(|window| window == b"secret")
    };
    let profile = words(&[("secret", 3)]);
    assert!(holds_secret(profile.clone()) && !holds_secret(profile.without_frequent_values()));
}

#[test]
fn damage_is_an_error_and_never_another_profile() {
    let bytes = profile(&draw(SHAPES[0].1, 5, 300)).encode();
    for at in 0..bytes.len() {
        assert!(Profile::decode(&bytes[..at]).is_err(), "cut at {at}");
        let mut changed = bytes.clone();
        changed[at] ^= 1 << (at % 8);
        assert!(Profile::decode(&changed).ok().is_none_or(|same| same.encode() == bytes), "changed at {at}");
    }
    assert_eq!(Profile::decode(&[&[2], &bytes[1..]].concat()).unwrap_err(), DecodeError::Newer { version: 2 });
    for start in [&[][..], &[0]] {
        assert!(matches!(Profile::decode(start), Err(DecodeError::Damaged(_))));
    }
}
