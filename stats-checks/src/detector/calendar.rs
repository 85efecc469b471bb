//! The days of earlier months that play the same part as a given one.

use chrono::{DateTime, Datelike, Months, NaiveDate, Weekday};
use stats_core::time::DAY;

/// For each way to name the day of `ts` within its month, the same time on that day of the two months before. A day is
/// counted from the month's start or from its end, among all days or among those from Monday to Friday.
pub(super) fn monthly_twins(ts: i64) -> impl Iterator<Item = [i64; 2]> {
    let twins = move |(only_weekdays, from_end): (bool, bool)| {
        let today = DateTime::from_timestamp_millis(ts)?.date_naive();
        let days = |months_ago| {
            let first = today.with_day(1)?.checked_sub_months(Months::new(months_ago))?;
            let counts = |day: &NaiveDate| !only_weekdays || !matches!(day.weekday(), Weekday::Sat | Weekday::Sun);
            let mut days: Vec<_> = first.iter_days().take(first.num_days_in_month().into()).filter(counts).collect();
            if from_end {
                days.reverse();
            }
            Some(days)
        };
        let place = days(0)?.iter().position(|day| *day == today)?;
        let twin = |months_ago| Some(ts - (today - *days(months_ago)?.get(place)?).num_days() * DAY);
        Some([twin(1)?, twin(2)?])
    };
    [(false, true), (false, false), (true, true), (true, false)].into_iter().filter_map(twins)
}

#[cfg(test)]
mod tests {
    use stats_core::time::parse_absolute;

    use super::*;

    #[test]
    fn a_month_ends_on_its_last_day_or_on_its_last_weekday() {
        let at = |text| parse_absolute(text).unwrap();
        let twins = |text| monthly_twins(at(text)).collect::<Vec<_>>();
        assert_eq!(twins("2025-03-31T05:00:00Z")[0], ["2025-02-28T05:00:00Z", "2025-01-31T05:00:00Z"].map(at));
        assert!(twins("2025-08-29").contains(&["2025-07-31", "2025-06-30"].map(at)));
        assert!(twins("2025-08-15").contains(&["2025-07-15", "2025-06-15"].map(at)));
    }
}
