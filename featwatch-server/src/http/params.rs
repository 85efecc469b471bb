//! Reads the name and the parameters in a URL, and writes links.
//!
//! A name in a URL is only ever a key in the store, never a path or an address to open.

use std::convert::Infallible;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use featwatch::coverage::TimeRange;
use featwatch::time::{format_time, parse_end, parse_time};
use url::form_urlencoded;

use super::failure::{Failure, HttpResult};

/// The `{name}` of a route.
pub(crate) struct NameInPath(pub(crate) String);

impl<S: Send + Sync> FromRequestParts<S> for NameInPath {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> HttpResult<Self> {
        let name = Path::from_request_parts(parts, state).await;
        name.map(|Path(name)| Self(name)).map_err(|_| Failure::invalid("the name in the URL is not UTF-8"))
    }
}

/// A query string. A parameter with an empty value counts as absent, because that is how a form sends a blank field.
#[derive(Clone, Debug, Default)]
pub(crate) struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned();
        Ok(Self(pairs.filter(|(_, value)| !value.is_empty()).collect()))
    }
}

impl Params {
    pub(crate) fn of(pairs: &[(&str, &str)]) -> Self {
        pairs.iter().fold(Self::default(), |params, (key, value)| params.with(key, value))
    }

    /// Refuses all other parameters. A misspelt filter would otherwise be ignored, and give a wider answer unnoticed.
    pub(crate) fn only(&self, known: &[&str]) -> HttpResult<&Self> {
        match self.pairs().find(|(key, _)| !known.contains(key)) {
            Some((key, _)) => Err(Failure::invalid(format!("no parameter {key:?}; this address takes {known:?}"))),
            None => Ok(self),
        }
    }

    pub(crate) fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The last value of `key`.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.pairs().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub(crate) fn required(&self, key: &str) -> HttpResult<&str> {
        self.get(key).ok_or_else(|| Failure::invalid(format!("the parameter `{key}` is missing")))
    }

    pub(crate) fn all(&self, key: &str) -> Vec<String> {
        self.pairs().filter(|(name, _)| *name == key).map(|(_, value)| value.to_owned()).collect()
    }

    /// The value that `choices` pairs with the word given for `key`. Without `key`, it is that of the first choice.
    pub(crate) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> HttpResult<T> {
        let chosen = choices.iter().find(|(word, _)| self.get(key).is_none_or(|given| given == *word));
        chosen.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).filter(|word| !word.is_empty()).collect();
            Failure::invalid(format!("`{key}` is one of {}", words.join(", ")))
        })
    }

    pub(crate) fn flag(&self, key: &str, default: bool) -> HttpResult<bool> {
        self.choice(key, &[("", default), ("true", true), ("false", false)])
    }

    pub(crate) fn number(&self, key: &str) -> HttpResult<Option<usize>> {
        self.parsed(key, |text| text.parse().map_err(|_| "expected a whole number".to_owned()))
    }

    /// `from` and `to`, spelt as on the command line.
    pub(crate) fn range(&self) -> HttpResult<TimeRange> {
        match (self.parsed("from", parse_time)?, self.parsed("to", parse_end)?) {
            (Some(from), Some(to)) if from > to => {
                Err(Failure::invalid(format!("`from` ({}) is after `to` ({})", format_time(from), format_time(to))))
            }
            (from, to) => Ok(TimeRange { from, to }),
        }
    }

    fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T, String>) -> HttpResult<Option<T>> {
        self.get(key).map(parse).transpose().map_err(|cause| Failure::invalid(format!("in `{key}`: {cause}")))
    }

    /// These parameters with `key` set to `value`. An empty value removes the key.
    pub(crate) fn with(&self, key: &str, value: &str) -> Self {
        let others = self.0.iter().filter(|(name, _)| name != key).cloned();
        Self(others.chain((!value.is_empty()).then(|| (key.to_owned(), value.to_owned()))).collect())
    }

    /// A link to `path` with these parameters.
    pub(crate) fn url(&self, path: &str) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(self.pairs()).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }
}
