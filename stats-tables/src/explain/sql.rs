//! The SQL that selects the bad rows. Every name and every value in it is quoted.

use serde::Serialize;
use stats_core::{Period, Scalar, Unit};
use stats_lake::field::Field;

use super::coding::Measure;
use super::term::{Term, Test, comparisons};

/// A condition for a `WHERE` clause. The session's time zone must be UTC.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Filter {
    /// In standard SQL. The functions for lists are DuckDB's.
    pub sql: String,
    /// For Spark, which quotes names and text in other ways.
    pub spark: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Standard,
    Spark,
}

impl Filter {
    /// Selects the rows of `period` that have the `symptom` and lie in any of `slices`. `times` are the columns that
    /// place rows in time, each with its lowest and highest value in the period.
    pub(super) fn new(
        period: &Period,
        times: &[(&Field, &[Scalar; 2])],
        symptom: Option<&Term>,
        slices: &[&[Term]],
    ) -> Self {
        let [sql, spark] = [Dialect::Standard, Dialect::Spark].map(|dialect| {
            let mut parts = dialect.period(period, times);
            parts.extend(symptom.map(|term| dialect.term(term)));
            let all_of =
                |terms: &&[Term]| terms.iter().map(|term| dialect.term(term)).collect::<Vec<_>>().join(" AND ");
            let any = slices.iter().map(all_of).collect::<Vec<_>>().join(" OR ");
            parts.extend((!slices.is_empty()).then(|| if slices.len() > 1 { format!("({any})") } else { any }));
            if parts.is_empty() { "TRUE".to_owned() } else { parts.join(" AND ") }
        });
        Self { sql, spark }
    }
}

impl Dialect {
    fn period(self, period: &Period, times: &[(&Field, &[Scalar; 2])]) -> Vec<String> {
        let condition = |(position, (field, [low, high])): (usize, &(&Field, &[Scalar; 2]))| {
            let name = self.name(&Term::new(field, None, Test::Null));
            Some(match low {
                _ if low == high => format!("{name} = {}", self.literal(low)),
                // It is a finer part of the time, such as the hour within a day.
                _ if position > 0 => return None,
                Scalar::Integer(_, Unit::Micros | Unit::Nanos) => {
                    let ends = [period.start, period.end()];
                    let [start, end] = ends.map(|millis| self.literal(&Scalar::Integer(millis * 1000, Unit::Micros)));
                    format!("{name} >= {start} AND {name} < {end}")
                }
                _ => format!("{name} BETWEEN {} AND {}", self.literal(low), self.literal(high)),
            })
        };
        times.iter().enumerate().filter_map(condition).collect()
    }

    fn term(self, term: &Term) -> String {
        let name = self.name(term);
        let (length, of_list) = if self == Self::Spark { ("size", "array") } else { ("len", "list") };
        match (&term.test, term.measure) {
            (Test::Null, _) => format!("{name} IS NULL"),
            // Both engines order NaN after every number.
            (Test::Nan, Some(Measure::Length)) => self.is_nan(&format!("{of_list}_max({name})")),
            (Test::Nan, _) => self.is_nan(&name),
            (Test::ZeroVector, _) => format!("{of_list}_min({name}) = 0 AND {of_list}_max({name}) = 0"),
            (Test::OneOf(values), _) => match &values.iter().map(|value| self.literal(value)).collect::<Vec<_>>()[..] {
                [only] => format!("{name} = {only}"),
                all => format!("{name} IN ({})", all.join(", ")),
            },
            (Test::Within(low, high), measure) => {
                let subject = match measure {
                    Some(Measure::Hour) => format!("EXTRACT(HOUR FROM {name})"),
                    Some(Measure::Length) => format!("{length}({name})"),
                    _ => name.clone(),
                };
                let compare = |(sign, value)| format!("{subject} {sign} {}", self.literal(&Scalar::Float(value)));
                let mut parts: Vec<_> = comparisons(*low, *high).into_iter().map(compare).collect();
                parts.extend((term.is_float && high.is_none()).then(|| format!("NOT {}", self.is_nan(&name))));
                parts.join(" AND ")
            }
        }
    }

    fn is_nan(self, number: &str) -> String {
        match self {
            Self::Spark => format!("isnan({number})"),
            // DuckDB answers `isnan` from a Parquet file's minimum and maximum, which leave NaNs out.
            Self::Standard => format!("lower(CAST({number} AS VARCHAR)) LIKE '%nan'"),
        }
    }

    fn name(self, term: &Term) -> String {
        let quote = if self == Self::Spark { "`" } else { "\"" };
        let quoted = term.path.iter().map(|name| format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2))));
        quoted.collect::<Vec<_>>().join(".")
    }

    fn literal(self, value: &Scalar) -> String {
        let text = value.to_string();
        match value {
            Scalar::Integer(_, Unit::Plain | Unit::Boolean) | Scalar::Decimal(..) => text,
            Scalar::Float(number) if number.fract() == 0.0 && number.abs() < 1e7 => format!("{number}"),
            // With an exponent it is a 64-bit float, and is not rounded to the column's type.
            Scalar::Float(number) => format!("{number:e}"),
            Scalar::Integer(_, Unit::Date) => format!("DATE '{text}'"),
            Scalar::Integer(..) => format!("TIMESTAMP '{}'", text.replace('T', " ").trim_end_matches('Z')),
            Scalar::Bytes(..) if self == Self::Spark => {
                // Spark replaces `${…}` by a variable even within quotes.
                format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace("${", r"$\{"))
            }
            Scalar::Bytes(..) => format!("'{}'", text.replace('\'', "''")),
        }
    }
}
