//! Numbers and names as every message, table and page writes them.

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

/// The number with at most `places` decimals, and without zeros at their end.
pub fn decimals(value: f64, places: usize) -> String {
    let text = format!("{value:.places$}");
    let text = if places > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    if text == "-0" { "0" } else { text }.to_owned()
}

/// The number to five significant digits, or to its whole part if that has more.
pub fn significant(value: f64) -> String {
    let magnitude = value.abs().max(1e-12).log10().floor();
    if value.is_finite() { decimals(value, (4.0 - magnitude).max(0.0) as usize) } else { value.to_string() }
}

/// A share from 0 to 1 in percent: `12.35%`. Only all is `100%` and only none is `0%`, so `99.999%` gets more digits.
pub fn percent(share: f64) -> String {
    percent_beside(share, &[])
}

/// As [`percent`], with as many more digits as it takes to tell the share from each of `others` that differs from it.
pub fn percent_beside(share: f64, others: &[f64]) -> String {
    /// More than a 64-bit float holds.
    const MAX_PLACES: usize = 17;
    let differing = || [0.0, 1.0].iter().chain(others).filter(|other| **other != share);
    let rounded = |share: f64, places| decimals(share * 100.0, places);
    let is_distinct = |text: &str, places| {
        // Shares that lie further apart than this cannot round to the same text.
        let is_near = |other: &&f64| (**other - share).abs() < 0.001;
        differing().filter(is_near).all(|other| rounded(*other, places) != text)
    };
    let mut places = 2;
    let mut text = rounded(share, places);
    while places < MAX_PLACES && !is_distinct(&text, places) {
        places += 1;
        text = rounded(share, places);
    }
    text + "%"
}

/// The first `most` characters of a user's text, followed by `…` if it has more.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `Title: a; b; and 3 more.`, with the `most` first of `items`. It is `None` if there are none.
pub fn listed(title: &str, items: impl ExactSizeIterator<Item = String>, most: usize) -> Option<String> {
    let more = items.len().checked_sub(most).filter(|more| *more > 0);
    let named: Vec<_> = items.take(most).chain(more.map(|more| format!("and {more} more"))).collect();
    (!named.is_empty()).then(|| format!("{title}: {}.", named.join("; ")))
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
    fn rounding_never_hides_a_few_nulls_or_a_few_values() {
        let shown = [0.0, 1e-9, 0.1, 0.12346, 0.99999, 1.0].map(percent);
        assert_eq!(shown, ["0%", "0.0000001%", "10%", "12.35%", "99.999%", "100%"]);
    }

    #[test]
    fn a_share_and_its_limit_are_printed_in_their_true_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let printed = |share, other| percent_beside(share, &[other]).trim_end_matches('%').parse::<f64>().unwrap();
        for _ in 0..10_000 {
            let low = [random.f64(), f64::from(random.u8(..100)) / 100.0][random.usize(..2)];
            let high = (low + 10_f64.powi(-random.i32(1..12))).min(1.0);
            assert!(printed(low, high) < printed(high, low), "{low} and {high}");
        }
    }

    #[test]
    fn the_nearest_names_come_first_and_far_ones_not_at_all() {
        let known = ["user_age_days", "user_age", "zip"];
        assert_eq!(did_you_mean("User_Aeg", known), r#"; did you mean "user_age" or "user_age_days"?"#);
        assert_eq!(did_you_mean("country", known), "");
    }
}
