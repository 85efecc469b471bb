//! Custom metrics: arithmetic, by `exmex`, over a period's statistics.

use std::sync::{Arc, LazyLock};

use exmex::regex::{Captures, Regex};
use exmex::{Express, FlatEx, FloatOpsFactory, MakeOperators};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use stats_core::wording::did_you_mean;

use super::statistic::{OF_COLUMN, OF_TABLE, Statistic};

const MAX_BYTES: usize = 1000;
const EXAMPLE: &str = "an expression is arithmetic such as zeros(price) / rows";

/// A statistic of a column, whose name may stand in quotes, and perhaps a rank.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let names = OF_COLUMN.map(|(name, _)| name).join("|");
    let pattern = format!(r#"\b(?i:({names}))\s*\(\s*(?:"([^"]*)"|'([^']*)'|([^()]*?))\s*(?:,\s*([-+\d.]+)\s*)?\)"#);
    Regex::new(&pattern).expect("the pattern is valid")
});
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\p{L}\w*").expect("the pattern is valid"));

/// Arithmetic over `rows` and statistics of columns such as `nulls(c)`, `null_rate(c)`, `mean(c)`, `sum(c)`, `zeros(c)`,
/// `distinct(c)`, `uniqueness(c)` and `quantile(c, 0.5)`. An example is `null_rate(price) - null_rate(item_id)`.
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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Input {
    pub(crate) statistic: Statistic,
    pub(crate) column: Option<String>,
}

impl Input {
    fn of(call: &Captures) -> Result<Self, String> {
        let name = call[1].to_lowercase();
        let column = (2..=4).find_map(|group| call.get(group)).map_or("", |column| column.as_str());
        let rank = call.get(5).map(|rank| rank.as_str().parse().ok().filter(|rank| (0.0..=1.0).contains(rank)));
        let statistic = match (find(&OF_COLUMN, &name), rank) {
            _ if column.is_empty() => return Err(format!("{name}() needs a column")),
            (Some(Statistic::Quantile(_)), Some(Some(rank))) => Statistic::Quantile(rank),
            (Some(Statistic::Quantile(_)), _) => {
                return Err(format!("write quantile({column}, RANK) with a rank from 0 to 1"));
            }
            (Some(statistic), None) => statistic,
            _ => return Err(format!("{name}() takes one column; put a name that has a comma in quotes")),
        };
        Ok(Self { statistic, column: Some(column.to_owned()) })
    }
}

fn find(named: &[(&str, Statistic)], name: &str) -> Option<Statistic> {
    named.iter().find(|(known, _)| *known == name).map(|(_, statistic)| *statistic)
}

/// What is wrong with a formula whose calls have become variables, if it can be told in a user's own words.
fn likely_mistake(formula: &str) -> Option<String> {
    if formula.matches('(').count() != formula.matches(')').count() {
        return Some("its brackets do not match".to_owned());
    }
    let operators = FloatOpsFactory::<f64>::make();
    let is_known = |word: &&str| find(&OF_TABLE, word).is_some() || operators.iter().any(|it| it.repr() == *word);
    let word = WORD.find_iter(formula).map(|word| word.as_str()).find(|word| !is_known(word))?;
    Some(match find(&OF_COLUMN, word) {
        Some(_) => format!("{word} takes the name of one column, in brackets"),
        None => {
            format!("{word} is unknown{}", did_you_mean(word, OF_TABLE.iter().chain(&OF_COLUMN).map(|(name, _)| name)))
        }
    })
}

impl TryFrom<String> for Formula {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("the expression is longer than {MAX_BYTES} bytes"));
        }
        let invalid = |cause: String| format!("cannot read the expression {text:?}: {cause}; {EXAMPLE}");
        // Each call such as `nulls(price)` becomes a numbered variable, since its argument is a name and no number.
        let mut calls = Vec::new();
        let formula = CALL.replace_all(&text, |call: &Captures| {
            calls.push(Input::of(call));
            format!("{{#{}}}", calls.len() - 1)
        });
        let calls: Vec<_> = calls.into_iter().collect::<Result<_, _>>().map_err(invalid)?;
        let mistake =
            || invalid(likely_mistake(&formula).unwrap_or("an operator or a value is missing or misplaced".into()));
        let parsed = exmex::parse::<f64>(&formula).map_err(|_| mistake())?;
        let input = |name: &String| match name.strip_prefix('#') {
            Some(number) => calls.get(number.parse::<usize>().ok()?).cloned(),
            None => find(&OF_TABLE, name).map(|statistic| Input { statistic, column: None }),
        };
        let inputs = parsed.var_names().iter().map(input).collect::<Option<_>>().ok_or_else(mistake)?;
        Ok(Self { parsed: Arc::new(parsed), inputs, text })
    }
}

impl Serialize for Formula {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl Formula {
    pub(crate) fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().filter_map(|input| input.column.as_deref())
    }

    pub(super) fn uses(&self, is_of_kind: impl Fn(Statistic) -> bool) -> bool {
        self.inputs.iter().any(|input| is_of_kind(input.statistic))
    }

    /// Whether it uses a count, which is still rising in a period that has not ended.
    pub(crate) fn uses_counts(&self) -> bool {
        self.uses(Statistic::accumulates)
    }

    /// `None` if a statistic has no `value`, or the result is no finite number.
    pub(crate) fn evaluate(&self, value: impl Fn(&Input) -> Option<f64>) -> Option<f64> {
        let values: Vec<_> = self.inputs.iter().map(value).collect::<Option<_>>()?;
        self.parsed.eval(&values).ok().filter(|value| value.is_finite())
    }
}
