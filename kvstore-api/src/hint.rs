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
    fn the_nearest_names_come_first_and_far_ones_not_at_all() {
        let known = ["user_age_days", "user_age", "zip"];
        assert_eq!(did_you_mean("User_Aeg", known), r#"; did you mean "user_age" or "user_age_days"?"#);
        assert_eq!(did_you_mean("country", known), "");
    }
}
