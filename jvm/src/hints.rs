//! Hints in the words of the Java API.

use featwatch::{Error, Hint};

/// An error's message, followed by what the caller can do.
pub(crate) fn describe(error: &Error) -> String {
    error.hints().iter().fold(error.to_string(), |message, hint| format!("{message}. {}", advice(hint)))
}

/// What the jar has no method for is done with the command.
pub(crate) fn advice(hint: &Hint) -> String {
    let text = match hint {
        Hint::ChooseTimeColumn => "choose one with CollectOptions.timeColumn",
        Hint::GiveCatalog => "a name in a catalog needs CollectOptions.catalog",
        Hint::RenameOrReplace => "choose another CollectOptions.name, or use CollectOptions.replace",
        Hint::NameCurrentMetadata => "give the current metadata file itself, or use CollectOptions.catalog",
        Hint::SkipBadRecords => "IngestOptions.skipBad stores the good records",
        Hint::DefineLabels => {
            "IngestOptions.positiveLabels, negativeLabels and labelAbove say which labels are positive"
        }
        Hint::ChooseNullValues => "IngestOptions.nullValues lists the words for a missing value, and may be empty",
        Hint::ChooseOverlap => "IngestOptions.overlap says whether to replace or to add, and is remembered",
        Hint::ReadWithFewerOptions => "IngestOptions.overlap(REPLACE) reads the files again without them",
        Hint::IngestAsNew => "IngestOptions.asNew counts the file anyway",
        Hint::LengthenRetention => "the command `featwatch store set --retention` lengthens the retention",
        Hint::Inspect => "the command `featwatch inspect` shows them",
        Hint::ShowSetAside { table, number } => {
            &format!("the command `featwatch show {table} --replaced {number}` shows it")
        }
        other => &other.to_string(),
    };
    format!("Hint: {text}.")
}
