use stats_core::{Extent, Grain, Notation, Scalar, Unit, ValueRange};

#[test]
fn periods_follow_the_calendar_also_before_1970() {
    let leap_day_noon = 1_709_208_000_000;
    let span = |grain: Grain, millis| (grain.label(grain.floor(millis)), grain.label(grain.next(millis)));
    assert_eq!(span(Grain::Hour, leap_day_noon), ("2024-02-29 12:00".into(), "2024-02-29 13:00".into()));
    assert_eq!(span(Grain::Day, leap_day_noon), ("2024-02-29".into(), "2024-03-01".into()));
    assert_eq!(span(Grain::Month, leap_day_noon), ("2024-02".into(), "2024-03".into()));
    assert_eq!(span(Grain::Year, -1), ("1969".into(), "1970".into()));
    assert_eq!(span(Grain::Hour, -1), ("1969-12-31 23:00".into(), "1970-01-01 00:00".into()));
}

#[test]
fn values_print_in_their_own_notation() {
    let uuid: Vec<u8> = (0..16).collect();
    for (value, text) in [
        (Scalar::Decimal(-5, 2), "-0.05"),
        (Scalar::Decimal(120, 0), "120"),
        (Scalar::Integer(-1, Unit::Date), "1969-12-31"),
        (Scalar::Integer(1_500_000, Unit::Micros), "1970-01-01T00:00:01.500Z"),
        (Scalar::Integer(3_600_000_000, Unit::Time), "01:00:00"),
        (Scalar::Integer(i64::MAX, Unit::Date), "9223372036854775807"),
        (Scalar::Float(1e300), "1e300"),
        (Scalar::Bytes(uuid.into(), Notation::Uuid), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
    ] {
        assert_eq!(value.to_string(), text);
    }
}

#[test]
fn merged_ranges_do_not_depend_on_order_and_are_exact_only_when_attained() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..500 {
        let mut parts: Vec<_> = (0..rng.usize(1..6)).map(|_| (rng.i64(0..4), rng.bool())).collect();
        let least = parts.iter().map(|(value, _)| *value).min().unwrap();
        let attained = parts.contains(&(least, true));
        rng.shuffle(&mut parts);
        let mut total = ValueRange::EMPTY;
        for (value, exact) in parts {
            let mut extent = Extent::Empty;
            let value = Scalar::Integer(value, Unit::Plain);
            extent.include((&value, exact), (&value, exact));
            total.merge(&ValueRange { nans: Some(1), extent });
        }
        let min = total.min().unwrap();
        assert_eq!((&min.value, min.exact), (&Scalar::Integer(least, Unit::Plain), attained));
        total.merge(&ValueRange::UNKNOWN);
        assert_eq!(total, ValueRange::UNKNOWN);
    }
}
