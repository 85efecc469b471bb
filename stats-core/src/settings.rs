//! How a table is collected. These settings are stored with the table, so every run collects it the same way.

use serde::{Deserialize, Serialize};

use crate::grain::Grain;
use crate::patterns::Patterns;

/// How a table is collected. `None` is a setting that was not mentioned.
///
/// Settings come in layers: the stored ones, then `featwatch.yaml`, then a run's own options. A layer changes only what
/// it mentions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TableSettings {
    /// Where it was last collected from.
    pub source: Option<Source>,
    /// The environment variable that holds the URL of its catalog. The URL itself may hold a secret.
    pub catalog_env: Option<String>,
    /// The column that places rows in time, [`Self::NO_TIME_COLUMN`] or [`Self::AUTOMATIC_TIME_COLUMN`].
    pub time_column: Option<String>,
    /// The length of the periods.
    pub grain: Option<GrainSetting>,
    /// Whether to read no data file. It outranks `exact_ranges` and `profile`.
    pub metadata_only: Option<bool>,
    /// Whether to read columns until their minima, maxima and NaN counts are exact.
    pub exact_ranges: Option<bool>,
    /// Whether to keep column profiles.
    pub profile: Option<bool>,
    /// The only columns whose frequent values are kept. Those of other columns are deleted from the store.
    pub frequent_values: Option<Patterns>,
    /// The text and binary columns whose minimum and maximum are kept, besides those of `frequent_values`.
    pub text_extremes: Option<Patterns>,
    /// The columns that identify a row within a period.
    pub key: Option<Vec<String>>,
    /// The columns for each of whose values figures are kept. Those values are stored.
    pub slices: Option<Vec<String>>,
}

/// How long a table's periods are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum GrainSetting {
    /// As long as its time partitions, or a day for any other time column.
    Auto,
    /// An hour, unless its time partitions are longer.
    Hour,
    /// A day, unless its time partitions are longer.
    Day,
}

impl GrainSetting {
    /// The grain that it asks for, if any.
    pub fn grain(self) -> Option<Grain> {
        match self {
            Self::Auto => None,
            Self::Hour => Some(Grain::Hour),
            Self::Day => Some(Grain::Day),
        }
    }
}

/// Where a table is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// An absolute path or a URL.
    Location(String),
    /// A name in a catalog.
    InCatalog(String),
}

impl TableSettings {
    /// The `time_column` that asks for one snapshot of the whole table.
    pub const NO_TIME_COLUMN: &str = "none";
    /// The `time_column` that asks for a search among the partition columns, which is also the default.
    pub const AUTOMATIC_TIME_COLUMN: &str = "auto";

    /// These settings, with those that `higher` mentions in their place.
    #[must_use]
    pub fn overridden_by(self, higher: &Self) -> Self {
        // A layer that asks for figures from the data also allows reading it.
        let needs_data = higher.profile == Some(true) || higher.exact_ranges == Some(true);
        let inherited_metadata_only = self.metadata_only.map(|only| only && !needs_data);
        Self {
            source: higher.source.clone().or(self.source),
            catalog_env: higher.catalog_env.clone().or(self.catalog_env),
            time_column: higher.time_column.clone().or(self.time_column),
            grain: higher.grain.or(self.grain),
            metadata_only: higher.metadata_only.or(inherited_metadata_only),
            exact_ranges: higher.exact_ranges.or(self.exact_ranges),
            profile: higher.profile.or(self.profile),
            frequent_values: higher.frequent_values.clone().or(self.frequent_values),
            text_extremes: higher.text_extremes.clone().or(self.text_extremes),
            key: higher.key.clone().or(self.key),
            slices: higher.slices.clone().or(self.slices),
        }
    }

    /// Whether the store may hold the minimum and maximum of the text or binary column with this name.
    pub fn keeps_text_extremes(&self, column: &str) -> bool {
        self.text_extremes.iter().chain(&self.frequent_values).any(|named| named.matches(column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_changes_only_what_it_mentions() {
        let stored = TableSettings { time_column: Some("at".into()), profile: Some(true), ..TableSettings::default() };
        assert_eq!(stored.clone().overridden_by(&TableSettings::default()), stored);
        let merged = stored.overridden_by(&TableSettings { profile: Some(false), ..TableSettings::default() });
        assert_eq!(merged.time_column.as_deref(), Some("at"));
        assert_eq!(merged.profile, Some(false));
    }

    #[test]
    fn asking_for_profiles_lifts_a_lower_layers_metadata_only() {
        let frugal = TableSettings { metadata_only: Some(true), ..TableSettings::default() };
        let profiled = TableSettings { profile: Some(true), ..TableSettings::default() };
        assert_eq!(frugal.clone().overridden_by(&profiled).metadata_only, Some(false));
        assert_eq!(profiled.overridden_by(&frugal).metadata_only, Some(true));
    }
}
