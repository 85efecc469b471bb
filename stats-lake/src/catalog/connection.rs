//! A catalog of whichever kind its URL names.

use std::fmt;

use stats_core::{Error, Result};

use super::lookup::{Found, Lookup};
use super::secrets;
#[cfg(feature = "catalogs")]
use super::{glue, hive, rest, sql, url};
use crate::iceberg::{IcebergTable, Metadata};
use crate::storage::Storage;
use crate::table::Table;
use crate::work::detached;

/// A catalog of Iceberg tables. It is only ever read.
pub struct Catalog {
    lookup: Box<dyn Lookup>,
    /// Its URL without secrets.
    name: String,
}

impl Catalog {
    /// Connects to the catalog at one of these URLs:
    ///
    /// - `https://host/path?warehouse=NAME`: a REST catalog. It takes a bearer token from `FEATWATCH_CATALOG_TOKEN`,
    ///   or `ID:SECRET` for OAuth2 from `FEATWATCH_CATALOG_CREDENTIAL`, with the options `scope` and
    ///   `oauth2-server-uri`. If `FEATWATCH_CATALOG` names another REST catalog, those two are that one's, and are not
    ///   sent. The option `secrets_env=NAME` puts `NAME` in the place of `FEATWATCH_CATALOG`. With `delegation=none`
    ///   it is not asked for storage credentials.
    /// - `sqlite:///relative.db`, `sqlite:////absolute.db` or `postgresql://user:password@host/database`: a SQL
    ///   catalog. The option `catalog` chooses among several in one database.
    /// - `glue://` or `glue://CATALOG_ID`, with the options `region` and `endpoint`.
    /// - `thrift://host:9083`: a Hive Metastore, or several with commas between them.
    #[cfg(feature = "catalogs")]
    pub async fn connect(url: &str) -> Result<Self> {
        let url = url::CatalogUrl::parse(url)?;
        let name = url.public();
        let lookup: Result<Box<dyn Lookup>> = match url.scheme() {
            "http" | "https" => rest::Rest::connect(url).await.map(|rest| Box::new(rest) as _),
            "sqlite" | "postgres" | "postgresql" => sql::Sql::connect(url).await.map(|sql| Box::new(sql) as _),
            "glue" => glue::Glue::connect(url).await.map(|glue| Box::new(glue) as _),
            "thrift" => hive::Hive::connect(&url).await.map(|hive| Box::new(hive) as _),
            _ => Err(Error::invalid(
                "its URL must start with http://, https://, sqlite://, postgresql://, glue:// or thrift://",
            )),
        };
        Ok(Self { lookup: lookup.map_err(|error| error.context(format_args!("cannot use the catalog {name}")))?, name })
    }

    /// Fails: this build has no catalogs.
    #[cfg(not(feature = "catalogs"))]
    pub async fn connect(_url: &str) -> Result<Self> {
        Err(Error::invalid("catalogs need a build with the Cargo feature `catalogs`"))
    }

    /// The URL in an environment variable, which [`Self::connect`] then gives only the secrets that are meant for it.
    /// `others` are the variables of all catalogs that are in use beside it.
    pub fn url_in<'a>(variable: &str, others: impl IntoIterator<Item = &'a str>) -> Result<String> {
        secrets::url_in(variable, others, |name| std::env::var(name).ok())
    }

    /// The full names of a namespace's Iceberg tables, in order; `None` if there is no such namespace.
    pub async fn tables(&self, namespace: &str) -> Result<Option<Vec<String>>> {
        let tables = self.lookup.list(namespace).await;
        let tables = tables.map_err(|error| error.context(format_args!("cannot list {namespace} in {}", self.name)))?;
        Ok(tables.map(|mut tables| {
            tables.sort();
            tables.iter().map(|table| format!("{namespace}.{table}")).collect()
        }))
    }

    /// Opens the table named `namespace.table`.
    pub async fn table(&self, name: &str) -> Result<Table> {
        self.find(name).await?.ok_or_else(|| Error::invalid(format!("the catalog {} has no table {name}", self.name)))
    }

    /// As [`Self::table`], with `None` if there is no such table.
    pub async fn find(&self, name: &str) -> Result<Option<Table>> {
        let Some((namespace, table)) = name.rsplit_once('.') else { return Ok(None) };
        let found = self.lookup.find(namespace, table).await;
        let iceberg =
            match found.map_err(|error| error.context(format_args!("cannot load {name} from {}", self.name)))? {
                None => return Ok(None),
                Some(Found::Loaded(metadata, grants, renew)) => {
                    IcebergTable::in_place(metadata.checked()?, Storage::granted(grants, Some(renew)))
                }
                Some(Found::At(location, grants)) => {
                    let storage = Storage::granted(grants, None);
                    detached(move |_| Ok(IcebergTable::in_place(Metadata::read(&storage, &location)?, storage))).await?
                }
            };
        Ok(Some(Table::in_catalog(iceberg, name, &self.name)))
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("name", &self.name).finish_non_exhaustive()
    }
}
