//! The ways in which programs spell the time zone at the end of a time.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, NaiveDateTime, TimeZone};
use chrono_tz::Tz;

/// A time zone. It is parsed from an offset such as `+02:00`, or from a name such as `Europe/Berlin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Zone(Rules);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rules {
    Offset(FixedOffset),
    Named(Tz),
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| "expected a time zone such as Europe/Berlin, +02:00 or UTC".to_owned())
    }
}

/// Its name, or its offset as `+02:00`. Streams store a hash of this, so the spelling must never change.
impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Rules::Offset(offset) => offset.fmt(f),
            Rules::Named(zone) => f.write_str(zone.name()),
        }
    }
}

impl Zone {
    /// Reads `Z`, `UTC`, `+02`, `+0200`, `+02:00`, `GMT+2`, `Europe/Berlin`, or an offset followed by any name.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let universal = ["UTC", "GMT", "Z"].into_iter().find_map(|name| {
            let (start, rest) = text.split_at_checked(name.len())?;
            start.eq_ignore_ascii_case(name).then_some(rest)
        });
        let offset = universal.unwrap_or(text);
        // Java writes +02:00[Europe/Berlin], and Go +0200 CEST. The offset says it all.
        let rules = match offset.split(['[', ' ']).next() {
            Some("") if universal.is_some() && !offset.contains(['+', '-']) => {
                FixedOffset::east_opt(0).map(Rules::Offset)
            }
            Some(offset) if offset.starts_with(['+', '-']) => parse_offset(offset).map(Rules::Offset),
            _ => text.trim_matches(['[', ']']).parse().ok().map(Rules::Named),
        };
        rules.map(Self)
    }

    /// The moment at which the zone's clocks show what those of UTC show at `millis`. `None` if they skip that time.
    pub fn same_clock_as(self, millis: i64) -> Option<i64> {
        self.millis_of(DateTime::from_timestamp_millis(millis)?.naive_utc())
    }

    /// The epoch milliseconds at which the zone's clocks show `local`. Of a time that they show twice, the first.
    pub(crate) fn millis_of(self, local: NaiveDateTime) -> Option<i64> {
        Some(match self.0 {
            Rules::Offset(offset) => offset.from_local_datetime(&local).earliest()?.timestamp_millis(),
            Rules::Named(zone) => zone.from_local_datetime(&local).earliest()?.timestamp_millis(),
        })
    }
}

/// `text` starts with its sign.
fn parse_offset(text: &str) -> Option<FixedOffset> {
    let (sign, digits) = text.split_at(1);
    let packed = || digits.split_at_checked(2).filter(|_| digits.len() == 4);
    let (hours, minutes) = digits.split_once(':').or_else(packed).unwrap_or((digits, "0"));
    let hours = i32::from(hours.parse::<u8>().ok()?);
    let minutes = i32::from(minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?);
    FixedOffset::east_opt((hours * 60 + minutes) * if sign == "-" { -60 } else { 60 })
}
