//! Late and missing periods.

use stats_core::Grain;
use stats_core::time::{DAY, HOUR, roughly};

use super::schedule::WeeklyPattern;
use super::series::{Judge, ruled};
use crate::policy::{AutomaticCheck, Rule, Severity};
use crate::result::{Check, CheckResult, Expected, Status, Test};

/// How many periods show that a table is written regularly.
const MIN_PERIODS: usize = 7;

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
        match WeeklyPattern::learn(&starts, grain).and_then(|schedule| schedule.after(starts[newest]).next()) {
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
        let age = (self.now - grain.next(newest.start)).max(0);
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

    /// Looks for a gap before each judged period. Periods that left at the old end of the table have expired.
    pub(super) fn missing_partitions(&mut self) {
        let grain = self.timeline.grain;
        if grain == Grain::Snapshot || !self.automatic.runs(AutomaticCheck::MissingPartition) {
            return;
        }
        let test = Test::new(Check::MissingPartition, None);
        let starts = self.starts(self.timeline.points.len());
        let mut previous: Option<usize> = None;
        for (index, point) in self.timeline.points.iter().enumerate().filter(|(_, point)| !point.period.dropped) {
            let start = point.period.start;
            let before = previous.replace(index);
            if !point.judged && !point.follows_removal {
                continue;
            }
            let gap = match before {
                Some(before) if grain.next(starts[before]) >= start => Some(Vec::new()),
                Some(before) if before + 1 >= MIN_PERIODS => WeeklyPattern::learn(&starts[..=before], grain)
                    .map(|schedule| schedule.after(starts[before]).take_while(|&next| next < start).collect()),
                _ => None,
            };
            let (ts, note) = match gap.as_deref() {
                None => {
                    self.push(self.noted(
                        &test,
                        start,
                        Status::Unknown,
                        "The earlier periods are too few or too irregular to tell.",
                    ));
                    continue;
                }
                Some([]) => (start, "No period is missing before this one.".to_owned()),
                Some(&[only]) => (only, format!("{} is missing.", grain.label(only))),
                Some(all @ &[first, .., last]) => (
                    last,
                    format!("{} periods are missing, from {} to {}.", all.len(), grain.label(first), grain.label(last)),
                ),
            };
            let missing = gap.map_or(0, |gap| gap.len());
            let result = self.noted(&test, ts, self.automatic.severity().status(missing > 0), note);
            self.push(CheckResult {
                observed: Some(missing as f64),
                expected: Expected::between(None, Some(0.0)),
                ..result
            });
        }
    }

    fn starts(&self, count: usize) -> Vec<i64> {
        self.timeline.points[..count].iter().map(|point| point.period.start).collect()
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
