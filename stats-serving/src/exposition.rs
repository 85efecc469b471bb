//! A writer of Prometheus' text format. It needs none of this crate's Cargo features.
//!
//! A page in that format is a series of [`Family`]s. Each holds all the samples of one metric name, which differ in
//! their [`Labels`].
//!
//! ```
//! use stats_serving::exposition::{Family, Labels};
//!
//! let mut rows = Family::gauge("featwatch_rows", "Rows in the newest period.");
//! rows.sample(&Labels::new().with("name", "users"), 1200);
//!
//! let page: String = [rows].into_iter().collect();
//! assert!(page.ends_with("# TYPE featwatch_rows gauge\nfeatwatch_rows{name=\"users\"} 1200\n"));
//! ```

use std::fmt::{Display, Write};

/// The `Content-Type` of a page in this format.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The labels of a sample, already escaped, so that many samples can share them cheaply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(String);

impl Labels {
    /// No labels.
    pub fn new() -> Self {
        Self::default()
    }

    /// These labels and one more.
    #[must_use]
    pub fn with(&self, name: &str, value: impl AsRef<str>) -> Self {
        let mut labels = self.clone();
        labels.push(name, value.as_ref());
        labels
    }

    /// Adds a label. Its value may be any text, but its name must be valid in Prometheus.
    pub fn push(&mut self, name: &str, value: &str) {
        if !self.0.is_empty() {
            self.0.push(',');
        }
        self.0.extend([name, "=\""]);
        if value.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
            self.0.push_str(&value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
        } else {
            self.0.push_str(value);
        }
        self.0.push('"');
    }

    /// Removes all labels, and keeps their memory for the next ones.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// The samples of one metric name, under its `HELP` and `TYPE` lines. Families collect into a `String`.
#[derive(Clone, Debug)]
pub struct Family {
    name: String,
    text: String,
}

impl Family {
    /// A metric that only rises. `name` must be valid in Prometheus, and `help` must be one line.
    pub fn counter(name: &str, help: &str) -> Self {
        Self::new(name, help, "counter")
    }

    /// A metric that may rise and fall. `name` must be valid in Prometheus, and `help` must be one line.
    pub fn gauge(name: &str, help: &str) -> Self {
        Self::new(name, help, "gauge")
    }

    fn new(name: &str, help: &str, metric_type: &str) -> Self {
        Self { name: name.to_owned(), text: format!("# HELP {name} {help}\n# TYPE {name} {metric_type}\n") }
    }

    /// Adds a sample. `value` must print as a number.
    pub fn sample(&mut self, labels: &Labels, value: impl Display) {
        // Writing to a `String` cannot fail.
        let _ = match labels.0.as_str() {
            "" => writeln!(self.text, "{} {value}", self.name),
            labels => writeln!(self.text, "{}{{{labels}}} {value}", self.name),
        };
    }
}

impl FromIterator<Family> for String {
    fn from_iter<I: IntoIterator<Item = Family>>(families: I) -> Self {
        families.into_iter().map(|family| family.text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_values_are_escaped_and_a_sample_without_labels_has_no_braces() {
        let mut family = Family::counter("errors", "Errors.");
        family.sample(&Labels::new(), 1);
        family.sample(&Labels::new().with("a", "x\\\"\n").with("b", ""), 2);
        let expected = "# HELP errors Errors.\n# TYPE errors counter\nerrors 1\nerrors{a=\"x\\\\\\\"\\n\",b=\"\"} 2\n";
        assert_eq!(String::from_iter([family]), expected);
    }
}
