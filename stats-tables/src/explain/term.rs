//! A condition on one column, as people read it.

use std::fmt;

use serde::{Serialize, Serializer};
use stats_core::Scalar;
use stats_core::wording::shortened;
use stats_lake::field::{Field, FieldKind};

use super::coding::{Edge, Measure};

const VALUES_SHOWN: usize = 3;
const LONGEST_VALUE: usize = 60;

/// A condition on one column, such as `country=NO` or `price >= 100`.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// The column's name.
    pub column: String,
    /// The names of the structs around the column, and then its own.
    pub(super) path: Vec<String>,
    pub(super) is_float: bool,
    pub(super) measure: Option<Measure>,
    pub(super) test: Test,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Test {
    Null,
    Nan,
    ZeroVector,
    OneOf(Vec<Scalar<'static>>),
    /// From the first edge up to the second. Either end may be open.
    Within(Option<Edge>, Option<Edge>),
}

impl Term {
    pub(super) fn new(field: &Field, measure: Option<Measure>, test: Test) -> Self {
        let path = field.name.splitn(field.parents.len() + 1, '.').map(str::to_owned).collect();
        Self { column: field.name.clone(), path, is_float: field.kind == FieldKind::Float, measure, test }
    }

    /// The column, or the figure of it that is tested, such as `hour(created_at)`.
    pub fn subject(&self) -> String {
        match (self.measure, &self.test) {
            (Some(Measure::Hour), Test::Within(..)) => format!("hour({})", self.column),
            (Some(Measure::Length), Test::Within(..)) => format!("length({})", self.column),
            _ => self.column.clone(),
        }
    }

    /// The value that the subject has, or else words for its values, such as `>= 100`. It is `None` for null.
    pub fn value(&self) -> Option<String> {
        Some(match &self.test {
            Test::Null => return None,
            Test::Nan => "NaN".to_owned(),
            Test::ZeroVector => "a vector of zeros".to_owned(),
            Test::OneOf(values) if values.len() == 1 => values[0].to_string(),
            Test::OneOf(values) => {
                let shown: Vec<_> = values.iter().take(VALUES_SHOWN).map(|value| quoted(&value.to_string())).collect();
                format!("one of {} new values, such as {}", values.len(), shown.join(", "))
            }
            Test::Within(low, high) => {
                let comparisons = comparisons(*low, *high).into_iter();
                let spelled = comparisons.map(|(sign, value)| format!("{sign} {}", number(value)));
                spelled.collect::<Vec<_>>().join(" and ").trim_start_matches("= ").to_owned()
            }
        })
    }

    /// Whether it gives away any of the table's values.
    pub(super) fn has_values(&self) -> bool {
        matches!(self.test, Test::OneOf(_) | Test::Within(..))
    }
}

/// The signs and numbers that a value is compared with.
pub(super) fn comparisons(low: Option<Edge>, high: Option<Edge>) -> Vec<(&'static str, f64)> {
    if let Some((only, _)) = low.zip(high).filter(|(low, high)| low.value == high.value) {
        return vec![("=", only.value)];
    }
    let low = low.map(|edge| (if edge.is_above { ">" } else { ">=" }, edge.value));
    low.into_iter().chain(high.map(|edge| (if edge.is_above { "<=" } else { "<" }, edge.value))).collect()
}

fn number(value: f64) -> String {
    Scalar::Float(value).to_string().trim_end_matches(".0").to_owned()
}

/// Text that could be mistaken for something else gets quotes.
fn quoted(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "-_.:".contains(letter));
    let text = shortened(text, LONGEST_VALUE);
    if is_plain && !stats_sketches::traits::is_null_word(text.as_bytes()) { text } else { format!("{text:?}") }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = self.subject();
        let Some(value) = self.value() else { return write!(f, "{subject} is null") };
        match &self.test {
            Test::OneOf(values) if values.len() == 1 => write!(f, "{subject}={}", quoted(&value)),
            Test::Within(..) if value.starts_with(['<', '>']) => write!(f, "{subject} {value}"),
            Test::Within(..) => write!(f, "{subject}={value}"),
            Test::Nan if self.measure == Some(Measure::Length) => write!(f, "{subject} has a NaN"),
            _ => write!(f, "{subject} is {value}"),
        }
    }
}

/// Terms as one object, with the value of each subject.
pub(super) fn as_object<S: Serializer>(terms: &[Term], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(terms.iter().map(|term| (term.subject(), term.value())))
}

impl Serialize for Term {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        as_object(std::slice::from_ref(self), serializer)
    }
}
