//! How the names of features and experiments are spelled, found and suggested.

use stats_core::Error;
use unicode_normalization::UnicodeNormalization;

use crate::limits::MAX_NAME_BYTES;

/// The one spelling under which a name is stored: no surrounding space, and accents composed.
pub(crate) fn normalize(name: &str) -> String {
    if name.is_ascii() { name.trim().to_owned() } else { name.trim().nfc().collect() }
}

/// Normalizes a name found in a record.
pub(crate) fn checked(kind: &str, name: &str) -> Result<String, String> {
    let name = normalize(name);
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("the {kind} name {:?} is longer than {MAX_NAME_BYTES} bytes", shortened(&name)));
    }
    Ok(name)
}

/// What is left of a name without letter case, character width and punctuation.
pub(crate) fn skeleton(name: &str) -> String {
    name.nfkc().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Enough of a user's text to recognize it in a message.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The only one of `known` that equals `name` when letter case is ignored.
pub(crate) fn only_match_ignoring_case<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let mut matches = known.filter(|other| other.to_lowercase() == name);
    matches.next().filter(|_| matches.next().is_none())
}

/// The error for a name that is not among `known`.
pub(crate) fn unknown<'a>(kind: &'static str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    stats_core::names::unknown(kind, name, known)
}
