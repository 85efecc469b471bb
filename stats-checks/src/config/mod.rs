//! `featwatch.yaml`. The comments on these types are also the descriptions in its JSON Schema.

mod channel;
mod expression;
mod rule;
mod values;
mod yaml;

use std::path::Path;

use channel::Lineage;
pub(crate) use channel::{Channel, Endpoint, parse_url};
pub(crate) use rule::{Bounds, CoverageRule, DriftRule, MetricRule, Rule, SchemaRule};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;
pub use stats_core::Patterns;
pub(crate) use stats_core::patterns::matches;
use stats_core::patterns::{self, is_pattern};
use stats_core::{Error, Result};
pub(crate) use values::{DriftMeasure, Severity};

use crate::{Detector, Kind, Measure, Subject};

/// What to collect, what to check and whom to tell. All of it is optional.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "featwatch.yaml")]
pub struct Config {
    /// Settings for tables. Every entry whose name matches applies: rules add up, and later settings win.
    #[schemars(with = "Vec<TableConfig>")]
    pub(crate) tables: Vec<Spanned<TableConfig>>,
    /// Settings for coverage streams, combined in the same way.
    #[schemars(with = "Vec<StreamConfig>")]
    pub(crate) streams: Vec<Spanned<StreamConfig>>,
    /// Where incidents are sent.
    #[schemars(with = "Vec<Channel>")]
    pub(crate) alerts: Vec<Spanned<Channel>>,
    /// Where OpenLineage events are sent.
    #[schemars(with = "Option<Lineage>")]
    pub(crate) openlineage: Option<Spanned<Lineage>>,
    #[serde(skip)]
    is_loaded: bool,
    #[serde(skip)]
    table_names: Patterns,
    #[serde(skip)]
    stream_names: Patterns,
}

/// The settings of one table, or of all whose names match.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableConfig {
    /// The name in the store; `*` and `?` are wildcards.
    pub name: String,
    /// Where to collect it from: a URL, a folder relative to this file, or with `catalog_env` a name in that catalog.
    pub source: Option<String>,
    /// The environment variable that holds the catalog's URL.
    pub catalog_env: Option<String>,
    /// The column that places rows in time, if there are several candidates.
    pub time_column: Option<String>,
    /// Collect without reading any data file.
    #[serde(default)]
    pub metadata_only: bool,
    /// Also collect each column's distinct count and distribution, which reads the data. The default is to do so if
    /// `frequent_values` or a rule needs it.
    profile: Option<bool>,
    /// The columns whose frequent values are copied into the store. Text can be checked for drift only with them.
    #[serde(default)]
    frequent_values: Patterns,
    /// Who answers for it. Alerts name the owner and can be routed by it.
    pub owner: Option<String>,
    /// The checks that need no rule.
    #[serde(default)]
    automatic: Automatic,
    /// Further checks.
    #[serde(default)]
    #[schemars(with = "Vec<Rule>")]
    pub(crate) rules: Vec<Spanned<Rule>>,
}

/// The settings of one coverage stream, or of all whose names match.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StreamConfig {
    /// The name in the store; `*` and `?` are wildcards.
    pub(crate) name: String,
    /// Who answers for it.
    owner: Option<String>,
    /// The checks that need no rule.
    #[serde(default)]
    automatic: Automatic,
    /// Limits on the coverage of expressions.
    #[serde(default)]
    #[schemars(with = "Vec<CoverageRule>")]
    rules: Vec<Spanned<CoverageRule>>,
}

/// Settings of the checks that need no rule.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Automatic {
    /// What an anomaly counts as. The default is `fail`, and `warn` for a stream that has stopped.
    severity: Option<Severity>,
    /// Checks to leave out.
    skip: Vec<AutomaticCheck>,
    /// Columns or features to leave out.
    ignore: Patterns,
    /// Standard deviations beyond an ordinary day's extreme that make an anomaly. The default is 3.
    #[schemars(range(min = 1, max = 100))]
    deviations: Option<f64>,
    /// The smallest change of a null rate or of coverage that matters. The default is 0.02, two points.
    #[schemars(range(min = 0, max = 1))]
    min_rate_change: Option<f64>,
    /// The smallest fall of a row count that matters; a rise must be twice that. The default is 0.3.
    #[schemars(range(min = 0, max = 1))]
    min_count_change: Option<f64>,
    /// The smallest Jensen-Shannon distance from earlier periods that matters. The default is 0.2.
    #[schemars(range(min = 0, max = 1))]
    min_drift: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AutomaticCheck {
    Coverage,
    Drift,
    Freshness,
    MissingPartition,
    NullRate,
    RowCount,
    Schema,
}

impl Automatic {
    fn merge(&mut self, later: &Self) {
        self.severity = later.severity.or(self.severity);
        self.skip.extend(&later.skip);
        self.ignore.extend(&later.ignore);
        self.deviations = later.deviations.or(self.deviations);
        self.min_rate_change = later.min_rate_change.or(self.min_rate_change);
        self.min_count_change = later.min_count_change.or(self.min_count_change);
        self.min_drift = later.min_drift.or(self.min_drift);
    }

    fn validate(&self) -> Result<(), String> {
        values::within("deviations", self.deviations, 1.0, 100.0)?;
        values::within("min_rate_change", self.min_rate_change, 0.0, 1.0)?;
        values::within("min_drift", self.min_drift, 0.0, 1.0)?;
        values::within("min_count_change", self.min_count_change, 0.0, 1.0)
    }

    pub(crate) fn severity(&self) -> Severity {
        self.severity_or(Severity::Fail)
    }

    pub(crate) fn severity_or(&self, default: Severity) -> Severity {
        self.severity.unwrap_or(default)
    }

    pub(crate) fn runs(&self, check: AutomaticCheck) -> bool {
        !self.skip.contains(&check)
    }

    pub(crate) fn watches(&self, column: &str) -> bool {
        !self.ignore.matches(column)
    }

    pub(crate) fn min_drift(&self) -> f64 {
        self.min_drift.unwrap_or(DriftMeasure::JensenShannon.notable())
    }

    pub(crate) fn detector(&self, measure: Measure, period: i64) -> Detector {
        let detector = Detector::new(measure, period).deviations(self.deviations.unwrap_or(Detector::DEVIATIONS));
        let min_change = if measure == Measure::Rate { self.min_rate_change } else { self.min_count_change };
        min_change.map_or(detector, |min_change| detector.min_change(min_change))
    }
}

/// All entries that match one name, combined.
#[derive(Debug)]
pub(crate) struct Settings<'a, R> {
    pub(crate) owner: Option<&'a str>,
    pub(crate) automatic: Automatic,
    pub(crate) rules: Vec<&'a R>,
}

impl<'a, R> Settings<'a, R> {
    fn combine(entries: impl Iterator<Item = (&'a Option<String>, &'a Automatic, &'a Vec<Spanned<R>>)>) -> Self {
        let mut settings = Self { owner: None, automatic: Automatic::default(), rules: Vec::new() };
        for (owner, automatic, rules) in entries {
            settings.owner = owner.as_deref().or(settings.owner);
            settings.automatic.merge(automatic);
            settings.rules.extend(rules.iter().map(|rule| &rule.value));
        }
        settings
    }
}

impl Config {
    /// The file that commands read from the working folder when they are given no other.
    pub const FILE_NAME: &str = "featwatch.yaml";

    /// Reads a file. An error names the file and the line.
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(Error::invalid);
        let mut config = text.and_then(|text| Self::parse(&text)).map_err(|error| error.context(path.display()))?;
        for table in config.tables.iter_mut().map(|table| &mut table.value).filter(|table| table.catalog_env.is_none())
        {
            if let Some(source) = table.source.as_mut().filter(|source| !source.contains(":/")) {
                *source = path.with_file_name("").join(&source).to_string_lossy().into_owned();
            }
        }
        Ok(config)
    }

    /// Reads the text of a file. An error names the line.
    pub fn parse(yaml: &str) -> Result<Self> {
        let config: Option<Self> = yaml::read(yaml)?;
        let mut config = Self { is_loaded: true, ..config.unwrap_or_default() };
        config.table_names = Patterns::of(config.tables.iter().map(|table| &table.value.name));
        config.stream_names = Patterns::of(config.streams.iter().map(|stream| &stream.value.name));
        validate_all(&config.tables, TableConfig::validate)?;
        validate_all(&config.streams, |stream| stream.automatic.validate())?;
        config.tables.iter().try_for_each(|table| validate_all(&table.value.rules, Rule::validate))?;
        config.streams.iter().try_for_each(|stream| validate_all(&stream.value.rules, CoverageRule::validate))?;
        validate_all(&config.alerts, Channel::validate)?;
        validate_all(config.openlineage.as_slice(), |lineage| lineage.endpoint().validate())?;
        Ok(config)
    }

    /// Whether it comes from a file or a text, and is not the default that stands in for none.
    pub fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    /// The JSON Schema of the file, for editors and CI.
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    /// The tables that have a source, each with that source.
    pub fn sources(&self) -> impl Iterator<Item = (&TableConfig, &str)> {
        self.tables.iter().filter_map(|table| Some((&table.value, table.value.source.as_deref()?)))
    }

    /// Whether a table's rules use minima, maxima or NaN counts, which are read apart from its null counts.
    pub fn needs_ranges(&self, table: &str) -> bool {
        self.table(table).rules.into_iter().any(Rule::needs_ranges)
    }

    /// The column that places a table's rows in time, if one is named.
    pub fn time_column(&self, table: &str) -> Option<&str> {
        self.table_entries(table).filter_map(|entry| entry.time_column.as_deref()).last()
    }

    /// Whether a table is to be collected without reading any data file.
    pub fn is_metadata_only(&self, table: &str) -> bool {
        self.table_entries(table).any(|entry| entry.metadata_only)
    }

    /// Whether a table is to be collected with its columns' profiles.
    pub fn profiles(&self, table: &str) -> bool {
        let chosen = self.table_entries(table).filter_map(|entry| entry.profile).last();
        chosen.unwrap_or_else(|| self.table_entries(table).any(TableConfig::needs_profiles))
    }

    /// The columns of a table whose frequent values may be stored.
    pub fn frequent_values(&self, table: &str) -> Patterns {
        let mut columns = Patterns::default();
        self.table_entries(table).for_each(|entry| columns.extend(&entry.frequent_values));
        columns
    }

    /// Where OpenLineage events go, if anywhere.
    pub(crate) fn lineage(&self) -> Option<&Lineage> {
        self.openlineage.as_ref().map(|lineage| &lineage.value)
    }

    fn table_entries(&self, name: &str) -> impl Iterator<Item = &TableConfig> + use<'_> {
        self.table_names.positions(name).into_iter().map(|position| &self.tables[position].value)
    }

    pub(crate) fn table(&self, name: &str) -> Settings<'_, Rule> {
        Settings::combine(self.table_entries(name).map(|table| (&table.owner, &table.automatic, &table.rules)))
    }

    pub(crate) fn stream(&self, name: &str) -> Settings<'_, CoverageRule> {
        let entries = self.stream_names.positions(name).into_iter().map(|position| &self.streams[position].value);
        Settings::combine(entries.map(|stream| (&stream.owner, &stream.automatic, &stream.rules)))
    }

    /// The subjects that are named without wildcards, each with its line.
    pub(crate) fn named(&self) -> impl Iterator<Item = (Subject, u64)> {
        let tables = self.tables.iter().map(|table| (Kind::Table, &table.value.name, table.referenced));
        let streams = self.streams.iter().map(|stream| (Kind::Stream, &stream.value.name, stream.referenced));
        let literal = tables.chain(streams).filter(|(_, name, _)| !is_pattern(name));
        literal.map(|(kind, name, at)| (Subject::new(kind, name), at.line()))
    }
}

impl TableConfig {
    /// Whether its name has wildcards. Its source is then a namespace of its catalog.
    pub fn is_for_many(&self) -> bool {
        is_pattern(&self.name)
    }

    /// Whether it applies to the table of this name.
    pub fn matches(&self, table: &str) -> bool {
        patterns::matches(&self.name, table)
    }

    fn needs_profiles(&self) -> bool {
        !self.frequent_values.is_empty() || self.rules.iter().any(|rule| rule.value.needs_profiles())
    }

    fn validate(&self) -> Result<(), String> {
        if self.source.is_some() && self.is_for_many() && self.catalog_env.is_none() {
            return Err("a name with wildcards takes a source only with catalog_env, where it is a namespace".into());
        }
        if self.metadata_only && self.profile.unwrap_or_else(|| self.needs_profiles()) {
            return Err("profiles are computed from the data, which metadata_only does not read".into());
        }
        self.catalog_env.iter().try_for_each(|name| values::variable_name("catalog_env", name))?;
        self.automatic.validate()
    }
}

fn validate_all<T>(items: &[Spanned<T>], validate: impl Fn(&T) -> Result<(), String>) -> Result<()> {
    items.iter().try_for_each(|item| {
        let at = item.referenced;
        validate(&item.value)
            .map_err(|cause| Error::invalid(format!("{cause} at line {}, column {}", at.line(), at.column())))
    })
}
