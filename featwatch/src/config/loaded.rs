//! The file as a run uses it.

use std::path::Path;

use serde_saphyr::Spanned;
use stats_checks::Policy;
use stats_checks::policy::{CheckSettings, CoverageRule, Entry, Rule};
use stats_core::{Error, Result, TableSettings};

use super::file::{ConfigFile, StreamEntry, TableEntry};
use super::ingest::IngestEntry;
use super::yaml;

/// The contents of `featwatch.yaml`: what to collect, what to check and whom to tell. The default mentions nothing.
#[derive(Clone, Debug, Default)]
pub struct Config {
    policy: Policy,
    /// What each of the policy's table entries says about collecting, in the same order.
    collecting: Vec<CollectEntry>,
    pub(crate) sources: Vec<ConfiguredSource>,
    pub(crate) stream_sources: Vec<(ConfiguredSource, IngestEntry)>,
    is_loaded: bool,
}

#[derive(Clone, Debug)]
struct CollectEntry {
    settings: TableSettings,
    needs_profiles: bool,
    needs_ranges: bool,
}

/// Where an entry's table or samples are, or with wildcards in its name, its tables.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "tables"), expect(dead_code, reason = "nothing is collected without that feature"))]
pub(crate) struct ConfiguredSource {
    pub(crate) name: String,
    /// A location, or with `catalog_env` a table or a namespace in that catalog.
    pub(crate) source: String,
    pub(crate) catalog_env: Option<String>,
}

impl Config {
    /// The file that commands read from the working folder when they are given no other.
    pub const FILE_NAME: &str = "featwatch.yaml";

    /// Reads a file. An error names the file and the line.
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(Error::invalid);
        let mut config = text.and_then(|text| Self::parse(&text)).map_err(|error| error.context(path.display()))?;
        let of_streams = config.stream_sources.iter_mut().map(|(source, _)| source);
        for ConfiguredSource { source, catalog_env, .. } in config.sources.iter_mut().chain(of_streams) {
            if catalog_env.is_none() && !source.contains(":/") {
                *source = path.with_file_name("").join(&source).to_string_lossy().into_owned();
            }
        }
        Ok(config)
    }

    /// Reads the text of a file. An error names the line.
    pub fn parse(yaml: &str) -> Result<Self> {
        let file = yaml::read::<Option<ConfigFile>>(yaml)?.unwrap_or_default();
        file.validate()?;
        Ok(Self {
            collecting: file.tables.iter().map(|table| CollectEntry::of(&table.value)).collect(),
            sources: file.tables.iter().filter_map(|table| ConfiguredSource::of(&table.value)).collect(),
            stream_sources: file.streams.iter().filter_map(|stream| stream_source(&stream.value)).collect(),
            policy: Policy {
                tables: file.tables.into_iter().map(table_checks).collect(),
                streams: file.streams.into_iter().map(stream_checks).collect(),
                channels: values(file.alerts),
                lineage: file.openlineage.map(|lineage| lineage.value),
                dashboard_url: file.dashboard_url.map(|url| url.value),
                ..Policy::default()
            },
            is_loaded: true,
        })
    }

    /// Whether it comes from a file or a text, and is not the default that stands in for none.
    pub fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    /// The JSON Schema of the file, for editors and CI.
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(ConfigFile).to_value()
    }

    /// How many entries have a source.
    pub fn source_count(&self) -> usize {
        self.sources.len() + self.stream_sources.len()
    }

    /// What it says about checks and alerts.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// What it says about collecting the table of this name, its source aside.
    pub fn table_settings(&self, table: &str) -> TableSettings {
        let entries: Vec<_> = self.policy.tables.positions(table).into_iter().map(|at| &self.collecting[at]).collect();
        let mut settings = TableSettings::default();
        for entry in &entries {
            let earlier = [settings.frequent_values.take(), settings.text_extremes.take()];
            settings = settings.overridden_by(&entry.settings);
            // Within one file, the lists of columns add up.
            for (earlier, list) in earlier.into_iter().zip([&mut settings.frequent_values, &mut settings.text_extremes])
            {
                if let Some(mut columns) = earlier {
                    columns.extend(&list.take().unwrap_or_default());
                    *list = Some(columns);
                }
            }
        }
        settings.profile = settings.profile.or(entries.iter().any(|entry| entry.needs_profiles).then_some(true));
        settings.exact_ranges =
            settings.exact_ranges.or(entries.iter().any(|entry| entry.needs_ranges).then_some(true));
        settings
    }
}

impl AsRef<Policy> for Config {
    fn as_ref(&self) -> &Policy {
        &self.policy
    }
}

impl CollectEntry {
    fn of(entry: &TableEntry) -> Self {
        let settings = TableSettings {
            time_column: entry.time_column.clone(),
            grain: entry.grain,
            text_extremes: entry.text_extremes.clone(),
            metadata_only: entry.metadata_only,
            exact_ranges: entry.exact_ranges,
            profile: entry.profile,
            frequent_values: entry.frequent_values.clone(),
            key: entry.key.as_ref().map(|columns| columns.texts().to_vec()),
            slices: entry.slices.as_ref().map(|columns| columns.texts().to_vec()),
            ..TableSettings::default()
        };
        Self { settings, needs_profiles: entry.needs_profiles(), needs_ranges: entry.has_rule(Rule::needs_ranges) }
    }
}

impl ConfiguredSource {
    fn of(entry: &TableEntry) -> Option<Self> {
        Some(Self { name: entry.name.clone(), source: entry.source.clone()?, catalog_env: entry.catalog_env.clone() })
    }
}

fn stream_source(entry: &StreamEntry) -> Option<(ConfiguredSource, IngestEntry)> {
    let StreamEntry { name, source, catalog_env, ingest, .. } = entry;
    let source = ConfiguredSource { name: name.clone(), source: source.clone()?, catalog_env: catalog_env.clone() };
    Some((source, ingest.clone().unwrap_or_default()))
}

fn table_checks(table: Spanned<TableEntry>) -> Entry<Rule> {
    let TableEntry { name, owner, automatic, rules, .. } = table.value;
    Entry {
        name,
        line: table.referenced.line(),
        settings: CheckSettings { owner, automatic, rules: rules.map(values) },
    }
}

fn stream_checks(stream: Spanned<StreamEntry>) -> Entry<CoverageRule> {
    let StreamEntry { name, owner, automatic, rules, .. } = stream.value;
    Entry {
        name,
        line: stream.referenced.line(),
        settings: CheckSettings { owner, automatic, rules: rules.map(values) },
    }
}

fn values<T>(items: Vec<Spanned<T>>) -> Vec<T> {
    items.into_iter().map(|item| item.value).collect()
}
