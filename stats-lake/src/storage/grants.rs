//! What a catalog says about reading a table's files. It holds secrets, so it has no `Debug`.
#![cfg_attr(not(all(feature = "catalogs", feature = "cloud")), expect(dead_code, reason = "it takes both features"))]

use futures::future::BoxFuture;
use stats_core::Result;

use super::path::Address;

/// Iceberg's storage properties, such as `s3.endpoint`.
pub(crate) type Properties = std::collections::HashMap<String, String>;

/// Asks the catalog for new credentials.
pub(crate) type Renew = Box<dyn Fn() -> BoxFuture<'static, Result<Grants>> + Send + Sync>;

#[derive(Default, PartialEq)]
pub(crate) struct Grants {
    pub(crate) shared: Properties,
    /// Credentials for the locations that start with a prefix.
    by_prefix: Vec<(String, Properties)>,
}

impl Grants {
    /// The credentials for the `table`'s own folder also serve where no prefix fits. Some catalogs name only that
    /// folder, although their credentials reach further.
    pub(crate) fn new(shared: Properties, vended: impl Iterator<Item = (String, Properties)>, table: &str) -> Self {
        // A prefix may be no more than a scheme.
        let canonical = |prefix: String| match prefix.contains(":/") {
            true => Address::of(&prefix).to_string(),
            false => Address::of(&format!("{}://", prefix.trim_end_matches(':'))).to_string(),
        };
        let mut grants = Self { shared, by_prefix: vended.map(|(prefix, keys)| (canonical(prefix), keys)).collect() };
        if let Some(own) = grants.fitting(Address::of(table)) {
            grants.by_prefix.push((String::new(), grants.by_prefix[own].1.clone()));
        }
        grants
    }

    /// Which credentials have the longest prefix of a location.
    pub(super) fn fitting(&self, address: Address) -> Option<usize> {
        let location = format!("{address}/");
        let fitting = self.by_prefix.iter().enumerate().filter(|(_, (prefix, _))| location.starts_with(prefix));
        fitting.max_by_key(|(_, (prefix, _))| prefix.len()).map(|(position, _)| position)
    }

    /// The shared properties, and on top of them the credentials that [`Self::fitting`] has chosen.
    pub(super) fn properties(&self, fitting: Option<usize>) -> Properties {
        let own = fitting.into_iter().flat_map(|position| &self.by_prefix[position].1);
        self.shared.iter().chain(own).map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_wins_and_the_tables_own_is_the_last_resort() {
        let vended = ["s3", "s3a://a/t/", "s3://a/t/data/hot", "gs://b"];
        let vended =
            vended.into_iter().map(|prefix| (prefix.to_owned(), Properties::from([("for".into(), prefix.into())])));
        let grants = Grants::new(Properties::new(), vended, "s3://a/t");
        let chosen = |location| grants.properties(grants.fitting(Address::of(location)))["for"].clone();
        assert_eq!(chosen("s3://a/t/data/cold/0"), "s3a://a/t/");
        assert_eq!(chosen("s3a://a/t/data/hot/0"), "s3://a/t/data/hot");
        assert_eq!(chosen("s3://c/0"), "s3");
        assert_eq!(chosen("gs://b/0"), "gs://b");
        assert_eq!(chosen("gs://c/0"), "s3a://a/t/");
    }
}
