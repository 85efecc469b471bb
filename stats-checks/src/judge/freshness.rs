//! Whether the next period has arrived in time.

use stats_core::Grain;
use stats_core::time::{DAY, HOUR, roughly};

use super::schedule::{MIN_PERIODS, WeeklyPattern};
use super::series::{Judge, ruled};
use crate::policy::{AutomaticCheck, Rule, Severity};
use crate::result::{Check, CheckResult, Expected, Status, Test};

/// The hours of a month.
const MOST_SKIPPED: usize = 744;

impl Judge<'_> {
    pub(super) fn freshness(&mut self, rules: &[Rule], delays: &[i64]) {
        let mut has_rule = false;
        for rule in rules {
            if let Rule::Freshness(limit) = rule {
                self.age(&ruled(Check::Freshness, None, rule.key()), limit.max_age.0, None, limit.severity);
                has_rule = true;
            }
        }
        if has_rule || !self.automatic.runs(AutomaticCheck::Freshness) {
            return;
        }
        let test = Test::new(Check::Freshness, None);
        let severity = self.automatic.severity();
        let Some(newest) = self.timeline.newest() else { return self.age(&test, 0, None, severity) };
        let starts = self.starts(newest + 1);
        if starts.len() < MIN_PERIODS {
            let note = format!("Too little history: {} of the {MIN_PERIODS} periods needed.", starts.len());
            return self.push(self.noted(&test, self.present(), Status::Unknown, note));
        }
        let grain = self.timeline.grain;
        let allowance = allowance(self.timeline.grain, delays);
        match WeeklyPattern::learn(&starts, grain).and_then(|schedule| {
            // A list of nothing but holidays must not be searched for ever.
            schedule
                .after(starts[newest])
                .take(MOST_SKIPPED)
                .find(|start| grain > Grain::Day || !self.automatic.is_holiday(*start))
        }) {
            Some(next) => {
                self.age(&test, grain.next(next) - grain.next(starts[newest]) + allowance, Some(next), severity)
            }
            None => {
                let longest_pause = starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default();
                self.age(&test, 2 * longest_pause + allowance, None, severity);
            }
        }
    }

    /// Holds the time since the newest period ended to `max_age`. `next` is the period that is awaited.
    fn age(&mut self, test: &Test, max_age: i64, next: Option<i64>, severity: Severity) {
        let Some(newest) = self.newest() else {
            let status = if test.rule.is_some() { severity.status(true) } else { Status::Unknown };
            return self.push(self.noted(test, self.present(), status, "No period is stored within the retention."));
        };
        let grain = self.timeline.grain;
        let age = (self.circumstances.now - grain.next(newest.start)).max(0);
        let late = next.filter(|_| age > max_age);
        let awaited = late.map(|next| format!("{} is late. ", grain.label(next))).unwrap_or_default();
        let label = grain.label(newest.start);
        let limit = roughly(max_age);
        let note = match age {
            0 => format!("The newest period, {label}, has not ended."),
            _ => format!("{awaited}The newest period, {label}, ended {} ago; the limit is {limit}.", roughly(age)),
        };
        let hours = |millis: i64| Some(millis as f64 / HOUR as f64);
        let result = self.noted(test, late.unwrap_or(newest.start), severity.status(age > max_age), note);
        self.push(CheckResult { observed: hours(age), expected: Expected::between(None, hours(max_age)), ..result });
    }
}

/// How long after its end a period may take to arrive: a default, or half again the table's usual delay.
fn allowance(grain: Grain, delays: &[i64]) -> i64 {
    let default = match grain {
        Grain::Snapshot | Grain::Hour => 3 * HOUR,
        Grain::Day => DAY,
        Grain::Month => 10 * DAY,
        Grain::Year => 60 * DAY,
    };
    let mut delays = delays.to_vec();
    delays.sort_unstable();
    if delays.len() < 3 { default } else { default.max(delays[delays.len() / 2] * 3 / 2) }
}
