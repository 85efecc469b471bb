//! The small values that settings are made of.

use chrono::{DateTime, Datelike, NaiveDate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use stats_core::time::{format_duration, parse_duration};

use crate::distances::Distances;
use crate::result::Status;

/// What a broken check counts as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It opens an incident.
    Warn,
    /// It also fails the command.
    #[default]
    Fail,
}

impl Severity {
    pub(crate) fn status(self, is_broken: bool) -> Status {
        match (is_broken, self) {
            (false, _) => Status::Pass,
            (true, Self::Warn) => Status::Warn,
            (true, Self::Fail) => Status::Fail,
        }
    }
}

/// How the difference between two distributions is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DriftMeasure {
    /// The Jensen-Shannon distance in base 2, from 0 to 1.
    #[default]
    JensenShannon,
    /// The population stability index.
    Psi,
    /// The Hellinger distance, from 0 to 1.
    Hellinger,
}

impl DriftMeasure {
    pub(crate) fn of(self, distances: Distances) -> f64 {
        match self {
            Self::JensenShannon => distances.jensen_shannon,
            Self::Psi => distances.psi,
            Self::Hellinger => distances.hellinger,
        }
    }

    /// About what a normal distribution gives when it moves by half its standard deviation.
    pub(super) fn notable(self) -> f64 {
        self.of(Distances { jensen_shannon: 0.2, psi: 0.25, hellinger: 0.17 })
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::JensenShannon => "Jensen-Shannon distance",
            Self::Psi => "PSI",
            Self::Hellinger => "Hellinger distance",
        }
    }
}

/// A length of time with its unit, such as `90m`, `30h` or `2d`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Age(pub(crate) i64);

impl TryFrom<String> for Age {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self).map_err(|cause| format!("{text:?} is no length of time: {cause}"))
    }
}

impl Serialize for Age {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format_duration(self.0))
    }
}

/// A date such as `2025-11-27`, or a day of every year such as `12-25`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(super) struct Holiday {
    date: NaiveDate,
    is_yearly: bool,
}

impl Holiday {
    pub(super) fn includes(self, millis: i64) -> bool {
        let date = DateTime::from_timestamp_millis(millis).map(|time| time.date_naive());
        date.and_then(|date| if self.is_yearly { date.with_year(self.date.year()) } else { Some(date) })
            == Some(self.date)
    }
}

impl TryFrom<String> for Holiday {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_yearly = text.trim().split(['-', '/']).count() == 2;
        // A leap year has every day.
        let dated = format!("{}{}", if is_yearly { "2000-" } else { "" }, text.trim().replace('/', "-"));
        let date = dated.parse::<NaiveDate>().ok().filter(|date| date.year() >= 1970);
        date.map(|date| Self { date, is_yearly })
            .ok_or(format!("{text:?} is no holiday: write 2025-11-27, or 12-25 for every year"))
    }
}

impl Serialize for Holiday {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.date.to_string()[if self.is_yearly { "2000-".len() } else { 0 }..])
    }
}

pub(super) fn within(name: &str, value: Option<f64>, low: f64, high: f64) -> Result<(), String> {
    match value {
        Some(value) if !(low..=high).contains(&value) => {
            Err(format!("{name} is {value} but must be from {low} to {high}"))
        }
        _ => Ok(()),
    }
}

/// Refuses a value of `key` that is no name of an environment variable. The message leaves the value out, since the
/// likely mistake is to give the secret itself.
pub fn check_variable_name(key: &str, name: &str) -> Result<(), String> {
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then_some(()).ok_or_else(|| format!("{key} takes the name of an environment variable, not its value"))
}
