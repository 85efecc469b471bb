//! The small values that settings are made of.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{SeqAccess, Visitor, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use crate::Status;

/// What a broken check counts as. Both open an incident; only `fail` fails the command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Warn,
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

pub(crate) fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    if is_pattern(pattern) { WildMatch::new(pattern).matches(name) } else { pattern == name }
}

/// One name or a list of names, in which `*` and `?` are wildcards.
#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns(Vec<WildMatch>);

impl Patterns {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }

    pub(crate) fn extend(&mut self, more: &Self) {
        self.0.extend_from_slice(&more.0);
    }

    /// The patterns that match none of `names`.
    pub(crate) fn unmatched<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> impl Iterator<Item = String> {
        self.0.iter().filter(move |pattern| !names.clone().any(|name| pattern.matches(name))).map(WildMatch::to_string)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(WildMatch::to_string).collect::<Vec<_>>().join(","))
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<String>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a name (quoted, if it looks like a number or a boolean) or a list of names")
            }

            fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
                Ok(vec![name.to_owned()])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(names))
            }
        }

        Ok(Self(deserializer.deserialize_any(OneOrMany)?.iter().map(|pattern| WildMatch::new(pattern)).collect()))
    }
}

impl JsonSchema for Patterns {
    fn schema_name() -> Cow<'static, str> {
        "Patterns".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "One name or a list of names, in which * and ? are wildcards.",
            "type": ["string", "array"],
            "items": {"type": "string"},
        })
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
        let millis = humantime::parse_duration(&text).ok().and_then(|age| age.as_millis().try_into().ok());
        millis.map(Self).ok_or_else(|| format!("{text:?} is not a length of time such as 90m, 30h or 2d"))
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

/// The message leaves the text out, since the likely mistake is to give the secret itself.
pub(super) fn variable_name(key: &str, name: &str) -> Result<(), String> {
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then_some(()).ok_or_else(|| format!("{key} takes the name of an environment variable, not its value"))
}
