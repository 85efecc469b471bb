//! Phrases that every crate's messages share.

use std::fmt::Display;

/// `1,234,567`.
pub fn thousands(count: impl Display) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 file`, `1,200 files`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = thousands(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// What to append to a message about an unknown name: nothing, or `; did you mean "a" or "b"?` with the nearest of
/// the `known` ones.
pub fn did_you_mean(typed: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    // The distance takes time in the product of two lengths.
    let typed: String = typed.to_lowercase().chars().take(256).collect();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let contained = if name.contains(&typed) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&typed, &name).max(contained)
    };
    let scored = known.into_iter().map(|name| (likeness(name.as_ref()), name));
    let mut near: Vec<_> = scored.filter(|(likeness, _)| *likeness >= 0.5).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.as_ref().cmp(b.1.as_ref())));
    let quoted: Vec<_> = near.iter().take(3).map(|(_, name)| format!("{:?}", name.as_ref())).collect();
    if quoted.is_empty() { String::new() } else { format!("; did you mean {}?", quoted.join(" or ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_has_separators_and_a_plural() {
        assert_eq!([0, 1, 1_002_030].map(|number| counted(number, "file")), ["0 files", "1 file", "1,002,030 files"]);
    }

    #[test]
    fn the_nearest_names_come_first_and_far_ones_not_at_all() {
        let known = ["user_age_days", "user_age", "zip"];
        assert_eq!(did_you_mean("User_Aeg", known), r#"; did you mean "user_age" or "user_age_days"?"#);
        assert_eq!(did_you_mean("country", known), "");
    }
}
