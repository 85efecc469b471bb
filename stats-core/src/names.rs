//! How a name that a user typed finds a column, a feature or an experiment.

use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, ErrorKind};
use crate::wording::{did_you_mean, shortened};

/// The name without surrounding space, and with its accents composed (Unicode NFC).
pub fn normalize(name: &str) -> String {
    if name.is_ascii() { name.trim().to_owned() } else { name.trim().nfc().collect() }
}

/// What is left of a name when neither letter case nor the coding of accents matters.
pub fn fold(name: &str) -> String {
    normalize(name).to_lowercase()
}

/// The position of the known name that `typed` means: the one that is spelled the same, or else the only one that
/// differs from it in nothing but surrounding space and the coding of accents, or else in letter case as well.
pub fn find<'a>(typed: &str, known: impl IntoIterator<Item = &'a str, IntoIter: Clone>) -> Option<usize> {
    let known = known.into_iter();
    let only_match = |simplify: fn(&str) -> String| {
        let wanted = simplify(typed);
        let mut matches = known.clone().enumerate().filter(|(_, name)| simplify(name) == wanted);
        let (position, _) = matches.next()?;
        matches.next().is_none().then_some(position)
    };
    known.clone().position(|name| name == typed).or_else(|| only_match(normalize)).or_else(|| only_match(fold))
}

/// The error for a name that is not among the `known` ones. `kind` says what they name, such as `column`.
pub fn unknown(kind: &str, typed: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
    let message = format!("there is no {kind} named {:?}{}", shortened(typed, 60), did_you_mean(typed, known));
    Error::new(ErrorKind::UnknownName, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_spelling_wins_and_a_tie_finds_nothing() {
        let known = ["Age", "age", "Zip", "caf\u{e9}", "CAF\u{c9}"];
        let found = ["age", "Age", "AGE", " zip ", "cafe\u{301}", "city"].map(|typed| find(typed, known));
        assert_eq!(found, [Some(1), Some(0), None, Some(2), Some(3), None]);
    }
}
