//! Takes a catalog's URL apart, and keeps its secrets out of messages.

use std::collections::BTreeMap;

use stats_core::{Error, Result};
use url::Url;

/// The options that tell one catalog from another at the same address.
const IDENTIFYING: [&str; 3] = ["catalog", "region", "warehouse"];

/// A catalog's URL, apart from its options. It may hold a password, so it has no `Debug`.
pub(super) struct CatalogUrl {
    pub(super) base: Url,
    /// The further servers of a Hive Metastore.
    pub(super) standbys: Vec<Url>,
    options: BTreeMap<String, String>,
}

impl CatalogUrl {
    pub(super) fn parse(text: &str) -> Result<Self> {
        // The parser's message does not repeat the text.
        let parse =
            |text| Url::parse(text).map_err(|error| Error::invalid(format!("the catalog's URL is not valid: {error}")));
        let (text, more) = text.split_once(',').filter(|_| text.starts_with("thrift:")).unwrap_or((text, ""));
        let standbys = more.split_terminator(',').map(parse).collect::<Result<_>>()?;
        let mut base = parse(text.strip_prefix("jdbc:").unwrap_or(text))?;
        let options: BTreeMap<_, _> = base.query_pairs().into_owned().collect();
        // An unescaped / ? or # in a password moves the rest of it to where messages would show it.
        let is_misplaced = base.path().contains('@') || options.keys().any(|name| name.contains('@'));
        if base.has_host() && (is_misplaced || base.fragment().is_some()) {
            return Err(Error::invalid("the catalog's URL is not valid: percent-encode any of / ? # @ in a password"));
        }
        base.set_query(None);
        Ok(Self { base, standbys, options })
    }

    /// Without the driver that SQLAlchemy's URLs may name after a `+`.
    pub(super) fn scheme(&self) -> &str {
        self.base.scheme().split('+').next().unwrap_or_default()
    }

    /// The URL without credentials.
    pub(super) fn public(&self) -> String {
        let host = self.base.host_str().unwrap_or_default();
        let path = self.base.path().trim_end_matches('/');
        let port = self.base.port().map(|port| format!(":{port}")).unwrap_or_default();
        let options = IDENTIFYING.iter().filter_map(|name| Some(format!("{name}={}", self.options.get(*name)?)));
        let query = options.reduce(|all, option| format!("{all}&{option}")).map(|query| format!("?{query}"));
        format!("{}://{host}{port}{path}{}", self.scheme(), query.unwrap_or_default())
    }

    /// The values of the options `names`. Any other option is an error.
    pub(super) fn options<const N: usize>(&self, names: [&str; N]) -> Result<[Option<String>; N]> {
        match self.options.keys().find(|option| !names.contains(&option.as_str())) {
            Some(_) if names.is_empty() => Err(Error::invalid("its URL takes no options")),
            Some(unknown) => {
                Err(Error::invalid(format!("unknown option `{unknown}`; the options are {}", names.join(", "))))
            }
            None => Ok(names.map(|name| self.options.get(name).cloned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_with_unescaped_punctuation_is_not_shown() {
        for password in ["12/s3cret", "12?s3cret", "12#s3cret", "s3cret/x", "/s3cret"] {
            let error = CatalogUrl::parse(&format!("postgresql://user:{password}@db/iceberg")).err().unwrap();
            assert!(!error.to_string().contains("s3cret"), "{error}");
        }
        let public = |url| CatalogUrl::parse(url).unwrap().public();
        assert_eq!(public("jdbc:postgresql://db/iceberg?user=me@corp&password=s3cret"), "postgresql://db/iceberg");
        assert_eq!(public("sqlite:////home/me@corp/catalog.db"), "sqlite:////home/me@corp/catalog.db");
    }
}
