//! Names in which `*` and `?` are wildcards.

use std::fmt;

use foldhash::HashMap;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wildmatch::WildMatch;

/// Whether a name has a wildcard.
pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// Whether one pattern matches a name.
pub fn matches(pattern: &str, name: &str) -> bool {
    if is_pattern(pattern) { WildMatch::new(pattern).matches(name) } else { pattern == name }
}

/// One name or a list of names, in which `*` and `?` are wildcards.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    texts: Vec<String>,
    /// The positions of those without wildcards. They are looked up, since a generated file names everything.
    names: HashMap<String, Vec<usize>>,
    wildcards: Vec<(usize, WildMatch)>,
}

impl Patterns {
    /// The list of these patterns.
    pub fn of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut patterns = Self::default();
        texts.into_iter().for_each(|text| patterns.push(text.as_ref()));
        patterns
    }

    fn push(&mut self, text: &str) {
        match is_pattern(text) {
            true => self.wildcards.push((self.texts.len(), WildMatch::new(text))),
            false => self.names.entry(text.to_owned()).or_default().push(self.texts.len()),
        }
        self.texts.push(text.to_owned());
    }

    /// Appends more patterns.
    pub fn extend(&mut self, more: &Self) {
        more.texts.iter().for_each(|text| self.push(text));
    }

    /// The patterns as they were written.
    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    /// Whether any of them matches.
    pub fn matches(&self, name: &str) -> bool {
        self.matching(name).next().is_some()
    }

    /// Whether there are none, so that no name matches.
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// All of them, without repeats, unless any has a wildcard.
    pub fn plain_names(&self) -> Option<impl Iterator<Item = &String>> {
        self.wildcards.is_empty().then(|| self.names.keys())
    }

    fn matching(&self, name: &str) -> impl Iterator<Item = usize> {
        let wildcards = self.wildcards.iter().filter(|(_, pattern)| pattern.matches(name));
        self.names.get(name).into_iter().flatten().chain(wildcards.map(|(position, _)| position)).copied()
    }

    /// The positions of those that match, in order.
    pub fn positions(&self, name: &str) -> Vec<usize> {
        let mut positions: Vec<_> = self.matching(name).collect();
        positions.sort_unstable();
        positions
    }

    /// Those that match none of `names`.
    pub fn unmatched<'a>(&self, names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &str> {
        let mut is_matched = vec![false; self.texts.len()];
        names.flat_map(|name| self.matching(name)).for_each(|position| is_matched[position] = true);
        self.texts.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched).map(|(text, _)| text.as_str())
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.texts == other.texts
    }
}

impl Eq for Patterns {}

impl Serialize for Patterns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.texts.serialize(serializer)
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

        Ok(Self::of(deserializer.deserialize_any(OneOrMany)?))
    }
}

#[cfg(feature = "json-schema")]
impl schemars::JsonSchema for Patterns {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Patterns".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "One name or a list of names, in which * and ? are wildcards.",
            "type": ["string", "array"],
            "items": {"type": "string"},
        })
    }
}
