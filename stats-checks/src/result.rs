//! What a check concludes.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use stats_core::Grain;
use stats_core::sketches::JsonNumber;
use stats_core::wording::{percent_beside, significant};

pub(crate) use crate::check::Check;
use crate::detector::Band;
use crate::named_enum::named_enum;

named_enum! {
    /// A verdict, from best to worst.
    Status {
        /// As expected.
        Pass = "pass",
        /// There is too little to judge by.
        Unknown = "unknown",
        /// Not as expected, at the severity `warn`.
        Warn = "warn",
        /// Not as expected.
        Fail = "fail",
    }
}

named_enum! {
    /// Why a finding has ended.
    Outcome {
        /// A newer period is as expected.
        Recovered = "recovered",
        /// What was wrong has been put right.
        Repaired = "repaired",
        /// The change has lasted, and is now expected.
        NewNormal = "new_normal",
        /// A person has accepted it.
        Accepted = "accepted",
        /// Its period has left the table or the store.
        Expired = "expired",
        /// The check is no longer made, or has other limits.
        NoLongerChecked = "no_longer_checked",
    }
}

/// Why a run judges a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// It is the newest, and has not changed.
    Newest,
    /// It is new, or the pipeline is still adding to it.
    Arrived,
    /// It was written again after a newer one had arrived. Newer periods say nothing about it.
    Rewritten,
    /// An open finding is about it. Only that finding's test is made again.
    Recheck,
}

impl Outcome {
    /// Whether the data is as it was before the finding.
    pub fn is_recovery(self) -> bool {
        matches!(self, Self::Recovered | Self::Repaired)
    }
}

/// One question that is asked of a subject, period after period.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Test {
    /// What it checks.
    pub check: Check,
    /// The column, feature, expression or metric.
    pub column: Option<Arc<str>>,
    /// The experiment, in a stream.
    pub experiment: Option<Arc<str>>,
    /// The key of the configured rule; `None` for a check that needs no configuration.
    pub rule: Option<Arc<str>>,
    /// The slice of a table, such as `country=NO`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<Arc<str>>,
}

impl Test {
    pub(crate) fn new(check: Check, column: Option<&str>) -> Self {
        Self { check, column: column.map(Arc::from), experiment: None, rule: None, slice: None }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.check)?;
        self.column.iter().try_for_each(|column| write!(f, " {column}"))?;
        self.experiment
            .iter()
            .chain(&self.slice)
            .filter(|name| !name.is_empty())
            .try_for_each(|name| write!(f, " in {name}"))?;
        self.rule.iter().try_for_each(|rule| write!(f, " [{rule}]"))
    }
}

/// What a value was held against. An absent end is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Expected {
    /// The most likely value, if it was learnt from history.
    pub value: Option<f64>,
    /// The lowest that passes.
    pub low: Option<f64>,
    /// The highest that passes.
    pub high: Option<f64>,
}

impl Expected {
    pub(crate) fn between(low: Option<f64>, high: Option<f64>) -> Self {
        Self { value: None, low, high }
    }

    pub(crate) fn is_below(&self, value: f64) -> bool {
        self.low.is_some_and(|low| value < low)
    }

    pub(crate) fn is_above(&self, value: f64) -> bool {
        self.high.is_some_and(|high| value > high)
    }

    /// The detector's range, if that is where it came from.
    pub(crate) fn band(&self) -> Option<Band> {
        let low = self.low.unwrap_or(f64::NEG_INFINITY);
        Some(Band { expected: self.value?, low, high: self.high.unwrap_or(f64::INFINITY) })
    }
}

impl From<Band> for Expected {
    fn from(band: Band) -> Self {
        let finite = |end: f64| end.is_finite().then_some(end);
        Self { value: Some(band.expected), low: finite(band.low), high: finite(band.high) }
    }
}

/// One test's verdict on one period.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckResult {
    /// The table or stream.
    pub table: Arc<str>,
    /// What was asked.
    pub test: Test,
    /// The start of the period.
    pub ts: i64,
    /// The length of the period.
    pub grain: Grain,
    /// The verdict.
    pub status: Status,
    /// The value found: a rate from 0 to 1, a count, a distance, or for freshness an age in hours.
    pub observed: Option<f64>,
    /// The values that pass.
    pub expected: Expected,
    pub(crate) grounds: Grounds,
    /// The reason, where the figures do not give it. Most results are never read, so theirs is put together on demand.
    pub(crate) note: Option<Cow<'static, str>>,
}

/// What incidents need to know of a result besides its verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grounds {
    pub(crate) occasion: Occasion,
    /// The rows of the period.
    pub(crate) rows: Option<u64>,
    /// For a problem, the first of the periods in a row that have it.
    pub(crate) began: i64,
    /// Whether rows that are still to come may turn a pass into a problem.
    pub(crate) is_provisional: bool,
    /// For a pass, how it ends an open finding, if only the judge can know that.
    pub(crate) outcome: Option<Outcome>,
}

impl CheckResult {
    /// A result about a subject as it is now.
    pub(crate) fn about_now(table: Arc<str>, test: Test, ts: i64, grain: Grain, status: Status) -> Self {
        let occasion = Occasion::Newest;
        let grounds = Grounds { occasion, rows: None, began: ts, is_provisional: false, outcome: None };
        Self { table, test, ts, grain, status, observed: None, expected: Expected::default(), grounds, note: None }
    }

    /// The same result with another verdict, and the reason for it.
    pub(crate) fn overruled(self, status: Status, note: impl Into<Cow<'static, str>>) -> Self {
        Self { status, note: Some(note.into()), ..self }
    }

    /// The same result as a pass that ends an open finding in this way.
    pub(crate) fn ending(mut self, outcome: Outcome, note: impl Into<Cow<'static, str>>) -> Self {
        self.grounds.outcome = Some(outcome);
        self.overruled(Status::Pass, note)
    }

    /// Whether it is a warning or a failure.
    pub fn is_problem(&self) -> bool {
        self.status >= Status::Warn
    }

    /// A sentence that says why.
    pub fn message(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match (&self.note, self.observed) {
            (None, Some(observed)) => self.compare(observed, f),
            (note, _) => f.write_str(note.as_deref().unwrap_or("The figure was not stored for this period.")),
        })
    }

    fn compare(&self, observed: f64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let check = self.test.check;
        let Expected { low, high, .. } = self.expected;
        let compared: Vec<_> = [Some(observed), low, high].into_iter().flatten().collect();
        let show = |value| show(check, value, &compared);
        let noun = check.noun();
        let place = match (self.expected.is_below(observed), self.expected.is_above(observed)) {
            (true, _) => "below",
            (_, true) => "above",
            _ => "within",
        };
        let basis = if self.expected.value.is_some() { "expected" } else { "allowed" };
        write!(f, "The {noun} ")?;
        self.test.slice.iter().try_for_each(|slice| write!(f, "in {slice} "))?;
        write!(f, "is {}, {place} the {basis} range of ", show(observed))?;
        match (low, high) {
            (Some(low), Some(high)) => write!(f, "{} to {}", show(low), show(high)),
            (Some(low), None) => write!(f, "{} or more", show(low)),
            (None, high) => write!(f, "up to {}", show(high.unwrap_or(f64::INFINITY))),
        }?;
        match self.expected.value {
            Some(usual) => write!(f, " (usually {}).", show(usual)),
            None => f.write_str("."),
        }
    }
}

/// A figure as people read it. A share gets enough digits to tell it from the figures that it is `compared` with.
pub(crate) fn show(check: Check, value: f64, compared: &[f64]) -> String {
    match check {
        _ if check.is_share() => percent_beside(value, compared),
        Check::Drift => format!("{value:.3}"),
        Check::RowCount | Check::Distinct => format!("{value:.0}"),
        // An extreme is shown with all its digits, and the ends of a fitted range are not.
        Check::Minimum | Check::Maximum if compared.first() == Some(&value) || value.to_string().len() < 12 => {
            value.to_string()
        }
        _ => significant(value),
    }
}

impl Serialize for CheckResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("table", &self.table)?;
        map.serialize_entry("column", &self.test.column)?;
        map.serialize_entry("check", &self.test.check)?;
        map.serialize_entry("ts", &self.ts)?;
        map.serialize_entry("status", &self.status)?;
        map.serialize_entry("observed", &self.observed.map(JsonNumber))?;
        map.serialize_entry("expected", &self.expected)?;
        map.serialize_entry("message", &format_args!("{}", self.message()))?;
        for (name, value) in
            [("experiment", &self.test.experiment), ("rule", &self.test.rule), ("slice", &self.test.slice)]
        {
            value.iter().try_for_each(|value| map.serialize_entry(name, value))?;
        }
        map.end()
    }
}
