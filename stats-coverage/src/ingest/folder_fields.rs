//! The fields that a file's folders give to all its records, as in `experiment=a/country=US/part-0.parquet`.

use stats_core::{Error, Hint, Result};

use super::IngestOptions;
use super::dictionary::Dictionary;
use super::options::FieldRole;
use super::parse::{label, time};
use crate::{Label, bits};

/// Each key of a path, with its value unless that is null.
pub(super) type FolderValues = Vec<(String, Option<String>)>;

/// A record's own experiment and label count for more than these.
#[derive(Debug, Default)]
pub(super) struct FolderFields {
    /// Empty if the folder's value is null.
    pub experiment: Option<String>,
    pub label: Option<Label>,
    /// Only Parquet records may leave their time to the folder, as in a table that is partitioned by it.
    pub millis: Option<i64>,
    /// The bits of the features that the folders name, and of those among them that are not null.
    pub named: Vec<u64>,
    pub present: Vec<u64>,
}

impl FolderFields {
    pub(super) fn new(values: &FolderValues, options: &IngestOptions, dictionary: &Dictionary) -> Result<Self> {
        let mut fields = Self::default();
        for (key, value) in values {
            let text = value.clone().unwrap_or_default();
            match options.fields.role_of(key) {
                FieldRole::Experiment => fields.experiment = Some(text),
                FieldRole::Label => {
                    let undefined = |problem| Error::invalid(problem).with_hint(Hint::DefineLabels);
                    fields.label = Some(label(text.as_bytes(), &options.spellings.labels).map_err(undefined)?);
                }
                FieldRole::Feature => {
                    let bit = dictionary.bits_of(&[key]).map_err(Error::invalid)?[0];
                    bits::insert(&mut fields.named, bit);
                    if value.is_some() {
                        bits::insert(&mut fields.present, bit);
                    }
                }
                FieldRole::Time => fields.millis = time(text.as_bytes(), key, options.spellings.time_zone).ok(),
                FieldRole::FeatureList => {}
            }
        }
        Ok(fields)
    }

    pub(super) fn has(&self, role: FieldRole) -> bool {
        role == FieldRole::Experiment && self.experiment.is_some() || role == FieldRole::Label && self.label.is_some()
    }
}
