//! Custom metrics: arithmetic, by `exmex`, over a period's statistics.

use exmex::regex::{Captures, Regex};
use exmex::{Express, FlatEx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use stats_core::{Period, TableStats};
use std::sync::{Arc, LazyLock};

const MAX_BYTES: usize = 1000;
const STATISTICS: &str = "rows, nulls(COLUMN), null_rate(COLUMN), nans(COLUMN), minimum(COLUMN) and maximum(COLUMN)";

/// A statistic of a column, whose name may stand in quotes.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"\b(nulls|null_rate|nans|minimum|maximum)\s*\(\s*(?:"([^"]*)"|'([^']*)'|([^()]*?))\s*\)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Arithmetic over `rows`, `nulls(COLUMN)`, `null_rate(COLUMN)`, `nans(COLUMN)`, `minimum(COLUMN)` and
/// `maximum(COLUMN)`, such as `null_rate(price) - null_rate(item_id)`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Formula {
    /// As it was written.
    text: String,
    parsed: Arc<FlatEx<f64>>,
    /// What each of the formula's variables stands for.
    inputs: Vec<Input>,
}

#[derive(Clone, Debug)]
enum Input {
    Rows,
    Column(Statistic, String),
}

#[derive(Clone, Copy, Debug)]
enum Statistic {
    Nulls,
    NullRate,
    Nans,
    Minimum,
    Maximum,
}

impl TryFrom<String> for Formula {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("the expression is longer than {MAX_BYTES} bytes"));
        }
        // Each call such as `nulls(price)` becomes a numbered variable, since its argument is a name and no number.
        let mut calls = Vec::new();
        let formula = CALL.replace_all(&text, |call: &Captures| {
            let (_, [function, column]) = call.extract();
            let statistic = match function {
                "nulls" => Statistic::Nulls,
                "null_rate" => Statistic::NullRate,
                "nans" => Statistic::Nans,
                "minimum" => Statistic::Minimum,
                _ => Statistic::Maximum,
            };
            calls.push(Input::Column(statistic, column.to_owned()));
            format!("{{#{}}}", calls.len() - 1)
        });
        let invalid = |cause: &str| format!("cannot read the expression {text:?} ({cause}); it may use {STATISTICS}");
        let formula = exmex::parse::<f64>(&formula).map_err(|error| invalid(error.msg()))?;
        let input =
            |name: &String| match name.strip_prefix('#').and_then(|number| calls.get(number.parse::<usize>().ok()?)) {
                Some(call) => Ok(call.clone()),
                None if name == "rows" => Ok(Input::Rows),
                None => Err(invalid(&format!("{name} is unknown"))),
            };
        let inputs = formula.var_names().iter().map(input).collect::<Result<_, _>>()?;
        Ok(Self { parsed: Arc::new(formula), inputs, text })
    }
}

impl Serialize for Formula {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl Formula {
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.inputs
            .iter()
            .filter_map(|input| if let Input::Column(_, name) = input { Some(name.as_str()) } else { None })
    }

    pub(super) fn needs_ranges(&self) -> bool {
        use Statistic::{Maximum, Minimum, Nans};
        self.inputs.iter().any(|input| matches!(input, Input::Column(Nans | Minimum | Maximum, _)))
    }

    /// Whether it uses a count, which is still rising in a period that has not ended.
    pub(crate) fn uses_counts(&self) -> bool {
        self.inputs
            .iter()
            .any(|input| matches!(input, Input::Rows | Input::Column(Statistic::Nulls | Statistic::Nans, _)))
    }

    /// `None` if a statistic is unknown or inexact, or the result is no finite number.
    pub(crate) fn evaluate(&self, stats: &TableStats, period: &Period) -> Option<f64> {
        let value = |input: &Input| {
            let Input::Column(statistic, name) = input else { return Some(period.rows? as f64) };
            let column = stats.column_index(name)?;
            let range = period.ranges.get(column);
            match statistic {
                Statistic::Nulls => Some(period.nulls[column]? as f64),
                Statistic::NullRate => period.null_rate(column),
                Statistic::Nans => Some(range?.nans? as f64),
                Statistic::Minimum => range?.min().filter(|bound| bound.exact)?.value.as_f64(),
                Statistic::Maximum => range?.max().filter(|bound| bound.exact)?.value.as_f64(),
            }
        };
        let values: Vec<_> = self.inputs.iter().map(value).collect::<Option<_>>()?;
        self.parsed.eval(&values).ok().filter(|value| value.is_finite())
    }
}
