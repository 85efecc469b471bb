//! The file as it is written. The comments on these types are also the descriptions in its JSON Schema.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;
use stats_checks::policy::{Automatic, Channel, CoverageRule, Lineage, Rule, check_dashboard_url, check_variable_name};
use stats_core::patterns::is_pattern;
use stats_core::{Error, GrainSetting, Patterns, Result};

use super::ingest::IngestEntry;

/// A period's slices must fit into one value of the store.
const MOST_SLICINGS: usize = 8;

/// What to collect, what to check and whom to tell. All of it is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "featwatch.yaml")]
pub(super) struct ConfigFile {
    /// Settings for tables. Every entry whose name matches applies: rules add up, and later settings win. They are
    /// stored with each table, and a setting that no entry mentions keeps its stored value.
    #[schemars(with = "Vec<TableEntry>")]
    pub(super) tables: Vec<Spanned<TableEntry>>,
    /// Settings for coverage streams, combined and stored in the same way.
    #[schemars(with = "Vec<StreamEntry>")]
    pub(super) streams: Vec<Spanned<StreamEntry>>,
    /// Where incidents are sent.
    #[schemars(with = "Vec<Channel>")]
    pub(super) alerts: Vec<Spanned<Channel>>,
    /// The address at which people reach the dashboard. Alerts then link to it.
    #[schemars(with = "Option<String>")]
    pub(super) dashboard_url: Option<Spanned<String>>,
    /// Where OpenLineage events are sent.
    #[schemars(with = "Option<Lineage>")]
    pub(super) openlineage: Option<Spanned<Lineage>>,
}

/// The settings of one table, or of all whose names match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TableEntry {
    /// The name in the store; `*` and `?` are wildcards.
    pub(super) name: String,
    /// Where to collect it from: a URL, a folder relative to this file, or with `catalog_env` a name in that catalog.
    pub(super) source: Option<String>,
    /// The environment variable that holds the catalog's URL.
    pub(super) catalog_env: Option<String>,
    /// The column that places rows in time, `none` for snapshots of the whole table, or `auto`, the default.
    pub(super) time_column: Option<String>,
    /// The length of the periods, where the time column allows a choice.
    pub(super) grain: Option<GrainSetting>,
    /// Collect without reading any data file.
    pub(super) metadata_only: Option<bool>,
    /// Read the columns whose minimum, maximum or NaN count would be unknown or only a bound. The default is to do so if
    /// a rule needs it.
    pub(super) exact_ranges: Option<bool>,
    /// Also collect each column's distinct count and distribution, which reads the data. The default is to do so if
    /// `frequent_values` or a rule needs it.
    pub(super) profile: Option<bool>,
    /// The only columns whose frequent values are copied into the store; `[]` deletes them all. Text can be checked for
    /// drift only with them.
    pub(super) frequent_values: Option<Patterns>,
    /// The text and binary columns whose minimum and maximum are copied into the store, cut to 64 bytes. Those of
    /// `frequent_values` need not be named again.
    pub(super) text_extremes: Option<Patterns>,
    /// The columns that identify a row within a period. Duplicates, and entities that came, went or changed, are then
    /// judged.
    pub(super) key: Option<Patterns>,
    /// The columns for each of whose values figures are kept and judged, besides those that the table is partitioned
    /// by. Those values are copied into the store; `[]` deletes them all.
    pub(super) slices: Option<Patterns>,
    /// Who answers for it. Alerts name the owner and can be routed by it.
    pub(super) owner: Option<String>,
    /// The checks that need no rule; `{}` restores their defaults.
    pub(super) automatic: Option<Automatic>,
    /// Further checks; `[]` removes the stored ones.
    #[schemars(with = "Option<Vec<Rule>>")]
    pub(super) rules: Option<Vec<Spanned<Rule>>>,
}

/// The settings of one coverage stream, or of all whose names match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamEntry {
    /// The name in the store; `*` and `?` are wildcards.
    pub(super) name: String,
    /// What the schedule ingests: a file, a folder or a table, by a URL or relative to this file. With `catalog_env` it
    /// is a table's name in that catalog.
    pub(super) source: Option<String>,
    /// The environment variable that holds the catalog's URL.
    pub(super) catalog_env: Option<String>,
    /// How the source's records are read.
    pub(super) ingest: Option<IngestEntry>,
    /// Who answers for it.
    pub(super) owner: Option<String>,
    /// The checks that need no rule; `{}` restores their defaults.
    pub(super) automatic: Option<Automatic>,
    /// Limits on the coverage of expressions; `[]` removes the stored ones.
    #[schemars(with = "Option<Vec<CoverageRule>>")]
    pub(super) rules: Option<Vec<Spanned<CoverageRule>>>,
}

impl ConfigFile {
    /// Finds the first mistake that the types alone let through, and names its line.
    pub(super) fn validate(&self) -> Result<()> {
        validate_all(&self.tables, TableEntry::validate)?;
        validate_all(&self.streams, StreamEntry::validate)?;
        validate_all(self.tables.iter().flat_map(|table| &table.value.rules).flatten(), Rule::validate)?;
        validate_all(self.streams.iter().flat_map(|stream| &stream.value.rules).flatten(), CoverageRule::validate)?;
        validate_all(&self.alerts, Channel::validate)?;
        validate_all(&self.dashboard_url, |url| check_dashboard_url(url))?;
        validate_all(&self.openlineage, Lineage::validate)
    }
}

impl TableEntry {
    pub(super) fn needs_profiles(&self) -> bool {
        self.frequent_values.as_ref().is_some_and(|columns| !columns.is_empty()) || self.has_rule(Rule::needs_profiles)
    }

    pub(super) fn has_rule(&self, is_wanted: impl Fn(&Rule) -> bool) -> bool {
        self.rules.iter().flatten().any(|rule| is_wanted(&rule.value))
    }

    fn validate(&self) -> Result<(), String> {
        if self.source.is_some() && is_pattern(&self.name) && self.catalog_env.is_none() {
            return Err("a name with wildcards takes a source only with catalog_env, where it is a namespace".into());
        }
        if self.slices.as_ref().is_some_and(|columns| columns.texts().len() > MOST_SLICINGS) {
            return Err(format!("slices takes at most {MOST_SLICINGS} columns"));
        }
        let needs_data = self.profile.unwrap_or_else(|| self.needs_profiles()) || self.exact_ranges == Some(true);
        if self.metadata_only == Some(true) && self.key.as_ref().is_some_and(|key| !key.is_empty()) {
            return Err("a key is read from the data, which metadata_only does not read".into());
        }
        if self.metadata_only == Some(true) && needs_data {
            return Err("profiles and exact ranges come from the data, which metadata_only does not read".into());
        }
        self.catalog_env.iter().try_for_each(|name| check_variable_name("catalog_env", name))?;
        self.automatic.iter().try_for_each(Automatic::validate)
    }
}

impl StreamEntry {
    fn validate(&self) -> Result<(), String> {
        match &self.source {
            Some(_) if is_pattern(&self.name) => {
                return Err("a stream with a source needs a name without wildcards".into());
            }
            Some(source) if source.starts_with("kafka://") => {
                return Err("a Kafka topic never ends; run `featwatch coverage ingest` for it".into());
            }
            None if self.ingest.is_some() || self.catalog_env.is_some() => {
                return Err("ingest and catalog_env need a source in the same entry".into());
            }
            _ => {}
        }
        self.ingest.iter().try_for_each(IngestEntry::validate)?;
        self.catalog_env.iter().try_for_each(|name| check_variable_name("catalog_env", name))?;
        self.automatic.iter().try_for_each(Automatic::validate)
    }
}

fn validate_all<'a, T: 'a>(
    items: impl IntoIterator<Item = &'a Spanned<T>>,
    validate: impl Fn(&T) -> Result<(), String>,
) -> Result<()> {
    items.into_iter().try_for_each(|item| {
        let at = item.referenced;
        let located = |cause| Error::invalid(format!("{cause} at line {}, column {}", at.line(), at.column()));
        validate(&item.value).map_err(located)
    })
}
