use std::collections::BTreeMap;

use kvstore_api::{Error, Result};
use url::Url;

/// The options that tell one catalog from another at the same address.
const IDENTIFYING: [&str; 3] = ["catalog", "region", "warehouse"];

/// A catalog's URL, apart from its options. It may hold a password, so it has no `Debug`.
pub(super) struct CatalogUrl {
    pub(super) base: Url,
    options: BTreeMap<String, String>,
}

impl CatalogUrl {
    pub(super) fn parse(text: &str) -> Result<Self> {
        // The parser's message does not repeat the text.
        let mut base = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text))
            .map_err(|error| Error::invalid(format!("the catalog's URL is not valid: {error}")))?;
        let options = base.query_pairs().into_owned().collect();
        base.set_query(None);
        Ok(Self { base, options })
    }

    /// Without the driver that SQLAlchemy's URLs may name after a `+`.
    pub(super) fn scheme(&self) -> &str {
        self.base.scheme().split('+').next().unwrap_or_default()
    }

    /// The URL without credentials.
    pub(super) fn public(&self) -> String {
        let (host, path) = (self.base.host_str().unwrap_or_default(), self.base.path().trim_end_matches('/'));
        let port = self.base.port().map(|port| format!(":{port}")).unwrap_or_default();
        let options = IDENTIFYING.iter().filter_map(|name| Some(format!("{name}={}", self.options.get(*name)?)));
        let query = options.reduce(|all, option| format!("{all}&{option}")).map(|query| format!("?{query}"));
        format!("{}://{host}{port}{path}{}", self.scheme(), query.unwrap_or_default())
    }

    /// The values of the options `names`. Any other option is an error.
    pub(super) fn options<const N: usize>(&self, names: [&str; N]) -> Result<[Option<String>; N]> {
        match self.options.keys().find(|option| !names.contains(&option.as_str())) {
            Some(unknown) => {
                Err(Error::invalid(format!("unknown option `{unknown}`; the options are {}", names.join(", "))))
            }
            None => Ok(names.map(|name| self.options.get(name).cloned())),
        }
    }
}
