//! The names of features and experiments that records bring with them.

use stats_core::{names, wording};
use unicode_normalization::UnicodeNormalization;

use crate::limits::MAX_NAME_BYTES;

/// The spelling under which a name from a record is stored, or why it cannot be. `kind` says what it names.
pub(crate) fn checked(kind: &str, name: &str) -> Result<String, String> {
    let name = names::normalize(name);
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("the {kind} name {:?} is longer than {MAX_NAME_BYTES} bytes", excerpt(&name)));
    }
    Ok(name)
}

/// What is left of a name without letter case, character width and punctuation.
///
/// It only serves to warn of experiments that look alike. A name that a user types is found by `names::find`.
pub(crate) fn skeleton(name: &str) -> String {
    name.nfkc().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Enough of a user's text to recognize it in a message.
pub(crate) fn excerpt(text: &str) -> String {
    wording::shortened(text, 60)
}
