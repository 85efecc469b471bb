//! What else than a file's bytes decides its records. If that changes, the file is read again.
//!
//! The hashes are stored, so how they are made must never change.

use stats_core::{Error, Hint, Result, names};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::source_file::{Access, SourceFile};
use crate::ingest::IngestOptions;
use crate::storage::Recipe;
use crate::{Labels, Overlap};

/// In the order of their bits.
const CHOICES: [&str; 8] = [
    "a time field",
    "an experiment field",
    "a label field",
    "a features field",
    "a time zone",
    "labels of its own",
    "words for missing values",
    "the fields of key=value folders",
];
pub(super) const FOLDERS_BIT: u8 = 1 << 7;

/// An ingest's options, as far as they decide records.
#[derive(Clone, Copy)]
pub(super) struct ReadingOptions {
    hash: u64,
    chosen: u8,
    may_drop_choices: bool,
}

impl ReadingOptions {
    pub(super) fn of(options: &IngestOptions) -> Self {
        let own = spelled_out(options);
        let defaults = spelled_out(&IngestOptions::default());
        let chosen =
            own.iter().zip(defaults).enumerate().map(|(bit, (own, usual))| u8::from(*own != usual) << bit).sum();
        Self { hash: hash_of(&own), chosen, may_drop_choices: options.overlap == Some(Overlap::Replace) }
    }

    pub(super) fn recipe_for(self, file: &SourceFile) -> Recipe {
        let (context, columns) = match &file.access {
            Access::InTable(file) => (file.context(file.columns()).unwrap_or_default(), file.columns()),
            _ => (folder_salt(file), 0),
        };
        let folders = if file.folder_values.is_empty() { 0 } else { FOLDERS_BIT };
        Recipe { options: self.hash, chosen: self.chosen | folders, context, columns }
    }

    /// Whether `file` would now give the same records as it did by `recipe`.
    pub(super) fn agree_with(self, recipe: &Recipe, file: &SourceFile) -> bool {
        recipe.options == self.hash && has_context(file, recipe)
    }

    /// Fails if an option that `file` was ingested with is missing now. It has most likely been forgotten.
    pub(super) fn require_choices(self, recipe: &Recipe, file: &SourceFile) -> Result<()> {
        let dropped = recipe.chosen & !self.recipe_for(file).chosen;
        let Some(choice) = CHOICES.get(dropped.trailing_zeros() as usize).filter(|_| !self.may_drop_choices) else {
            return Ok(());
        };
        let problem = format!("{} was ingested with {choice}, which this ingest lacks; give the same again", file.name);
        Err(Error::invalid(problem).with_hint(Hint::ReadWithFewerOptions))
    }
}

/// Whether the folders or the table of `file` say what they did in `recipe`.
fn has_context(file: &SourceFile, recipe: &Recipe) -> bool {
    match &file.access {
        Access::InTable(file) => file.context(recipe.columns) == Some(recipe.context),
        _ => folder_salt(file) == recipe.context,
    }
}

/// The same bytes are other records in a folder with other values.
pub(super) fn folder_salt(file: &SourceFile) -> u64 {
    let pairs = file.folder_values.iter().flat_map(|(key, value)| [key.as_str(), value.as_deref().unwrap_or_default()]);
    hash_of(pairs)
}

fn hash_of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> u64 {
    texts.into_iter().fold(0, |hash, text| xxh3_64_with_seed(text.as_ref().as_bytes(), hash))
}

/// One text for each of the first [`CHOICES`].
fn spelled_out(IngestOptions { fields, spellings, .. }: &IngestOptions) -> [String; 7] {
    let list = |words: &Vec<String>| {
        let mut words = words.clone();
        words.sort();
        format!("[{}]", words.join("\n"))
    };
    let labels = match &spellings.labels {
        Labels::ZeroOrOne => String::new(),
        Labels::Listed { positive, negative } => list(positive) + &list(negative),
        Labels::Above(threshold) => threshold.to_bits().to_string(),
    };
    [
        names::fold(&fields.time),
        names::fold(&fields.experiment),
        names::fold(&fields.label),
        names::fold(&fields.feature_list),
        spellings.time_zone.map(|zone| zone.to_string()).unwrap_or_default(),
        labels,
        spellings.null_values.as_ref().map(list).unwrap_or_default(),
    ]
}
