//! How the schedule reads a stream's source. The comments are also the descriptions in the JSON Schema.

use schemars::JsonSchema;
use serde::Deserialize;
use stats_core::time::Zone;
use stats_coverage::Overlap;

/// Each key is the option of `featwatch coverage ingest` with the same name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(not(feature = "coverage"), expect(dead_code, reason = "nothing is ingested without that feature"))]
pub(crate) struct IngestEntry {
    /// The field with the time. The default is `ts`.
    time_field: Option<String>,
    /// The zone of times that name none, such as `Europe/Berlin`. The default is UTC.
    time_zone: Option<String>,
    /// The field with the experiment. The default is `experiment`.
    experiment_field: Option<String>,
    /// The field with the label. The default is `label`.
    label_field: Option<String>,
    /// The field with a list of the names of present features. The default is `features`.
    features_field: Option<String>,
    /// The labels that are positive.
    positive_label: Vec<String>,
    /// The labels that are negative.
    negative_label: Vec<String>,
    /// Labels are numbers, and those above this one are positive.
    label_above: Option<f64>,
    /// The CSV cells that are missing values, besides those that plainly are.
    null_values: Option<Vec<String>>,
    /// Store a file's good records even if others are malformed.
    skip_bad: bool,
    /// Where new files may be a rerun of earlier ones or further records: `replace` or `add`.
    overlap: Option<String>,
}

impl IngestEntry {
    pub(super) fn validate(&self) -> Result<(), String> {
        #[cfg(feature = "coverage")]
        self.options().map_err(|error| error.to_string())?;
        self.time_zone()?;
        self.overlap().map(drop)
    }

    fn time_zone(&self) -> Result<Option<Zone>, String> {
        self.time_zone.as_deref().map(str::parse).transpose()
    }

    fn overlap(&self) -> Result<Option<Overlap>, String> {
        self.overlap.as_deref().map(str::parse).transpose()
    }

    #[cfg(feature = "coverage")]
    pub(crate) fn options(&self) -> stats_core::Result<stats_coverage::IngestOptions> {
        use stats_core::Error;
        use stats_coverage::{Fields, IngestOptions, Labels, Spellings};

        let usual = Fields::default();
        Ok(IngestOptions {
            fields: Fields {
                time: self.time_field.clone().unwrap_or(usual.time),
                experiment: self.experiment_field.clone().unwrap_or(usual.experiment),
                label: self.label_field.clone().unwrap_or(usual.label),
                feature_list: self.features_field.clone().unwrap_or(usual.feature_list),
            },
            spellings: Spellings {
                time_zone: self.time_zone().map_err(Error::invalid)?,
                labels: Labels::new(self.positive_label.clone(), self.negative_label.clone(), self.label_above)?,
                null_values: self.null_values.clone(),
            },
            skip_bad: self.skip_bad,
            overlap: self.overlap().map_err(Error::invalid)?,
            ..IngestOptions::default()
        })
    }
}
