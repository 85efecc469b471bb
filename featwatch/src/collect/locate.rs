//! Finds the table that a user means.

use std::fmt;
use std::path::Path;

use kvstore_api::KVStore;
use stats_core::{Error, ErrorKind, Hint, RecordEditor, Result, Source};
use stats_tables::{Catalog, Table};

use crate::config::{Config, ConfiguredSource};

/// A table as a user names it. The first of these that exists is meant:
///
/// 1. A location: a path or a URL.
/// 2. A table or a namespace in the catalog.
/// 3. The name of a table that the configuration gives a source.
/// 4. The name of a stored table, whose source the store remembers.
#[derive(Clone, Default)]
pub struct TableRef {
    /// The location or the name.
    pub table: String,
    /// The catalog's URL, which [`Catalog::connect`] describes.
    pub catalog: Option<String>,
}

/// What a [`TableRef`] stands for.
pub(crate) enum TableOrNamespace {
    Table(Located),
    Namespace { catalog: Catalog, name: String, tables: Vec<String> },
}

/// An open table, and what is known about it from the way in which it was found.
pub(crate) struct Located {
    pub(crate) table: Table,
    /// Its name in the store, if that is not the table's own.
    pub(crate) name: Option<String>,
    pub(crate) catalog_env: Option<String>,
}

impl From<&str> for TableRef {
    fn from(table: &str) -> Self {
        Self { table: table.to_owned(), catalog: None }
    }
}

impl From<Table> for Located {
    fn from(table: Table) -> Self {
        Self { table, name: None, catalog_env: None }
    }
}

impl Located {
    /// Its name in the store.
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.table.name())
    }
}

impl TableRef {
    /// Without a `store`, the names of stored tables mean nothing.
    pub(crate) async fn find(&self, config: &Config, store: Option<&dyn KVStore>) -> Result<TableOrNamespace> {
        let name = &self.table;
        let catalog = match self.catalog.as_deref().filter(|url| !url.is_empty()) {
            Some(url) if !self.is_surely_a_location() => Some(Catalog::connect(url).await?),
            _ => None,
        };
        let Some(catalog) = catalog else {
            if !name.contains('/')
                && !Path::new(name).exists()
                && let Some(located) = self.by_known_source(config, store, None).await?
            {
                return Ok(TableOrNamespace::Table(located));
            }
            return Ok(TableOrNamespace::Table(Table::open(name).await?.into()));
        };
        let namespace = name.trim_end_matches(".*");
        let tables = match catalog.find(name).await {
            Ok(Some(table)) => return Ok(TableOrNamespace::Table(table.into())),
            Ok(None) => catalog.tables(namespace).await?,
            // A user who may see only the namespace `a.b` is not told whether `a` has a table `b`.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Some(catalog.tables(namespace).await.ok().flatten().filter(|tables| !tables.is_empty()).ok_or(error)?)
            }
            Err(error) => return Err(error),
        };
        if let Some(tables) = tables {
            return Ok(TableOrNamespace::Namespace { catalog, name: namespace.to_owned(), tables });
        }
        let located = self.by_known_source(config, store, Some(&catalog)).await?;
        located
            .map(TableOrNamespace::Table)
            .ok_or_else(|| Error::invalid(format!("the catalog has no table or namespace {namespace}")))
    }

    /// As [`Self::find`], where only one table will do.
    pub(crate) async fn find_one(&self, config: &Config, store: Option<&dyn KVStore>) -> Result<Located> {
        match self.find(config, store).await? {
            TableOrNamespace::Table(located) => Ok(located),
            TableOrNamespace::Namespace { name, .. } => {
                Err(Error::invalid(format!("{name} is a namespace, and not one table")))
            }
        }
    }

    /// Any other folder may only happen to be named like a namespace. `./` in front makes it a location.
    fn is_surely_a_location(&self) -> bool {
        let path = Path::new(&self.table);
        let has_log = ["metadata", "_delta_log"].iter().any(|log| path.join(log).is_dir());
        self.table.contains('/') || path.is_file() || has_log
    }

    /// Opens the table by the source that the configuration or else the store has for its name.
    async fn by_known_source(
        &self,
        config: &Config,
        store: Option<&dyn KVStore>,
        given_catalog: Option<&Catalog>,
    ) -> Result<Option<Located>> {
        let configured = config.sources.iter().rfind(|source| source.name == self.table);
        let (source, catalog_env) = match (configured, store) {
            (Some(ConfiguredSource { source, catalog_env: None, .. }), _) => (Source::Location(source.clone()), None),
            (Some(ConfiguredSource { source, catalog_env, .. }), _) => {
                (Source::InCatalog(source.clone()), catalog_env.clone())
            }
            (None, Some(store)) => match stored_source(store, &self.table).await? {
                Some(stored) => stored,
                None => return Ok(None),
            },
            (None, None) => return Ok(None),
        };
        let table = match (&source, given_catalog, &catalog_env) {
            (Source::Location(location), ..) => Table::open(location).await?,
            (Source::InCatalog(name), Some(catalog), _) => catalog.table(name).await?,
            (Source::InCatalog(name), None, Some(variable)) => {
                config.connect_catalog(variable).await?.table(name).await?
            }
            (Source::InCatalog(name), None, None) => {
                return Err(Error::invalid(format!("{name} is a table in a catalog")).with_hint(Hint::GiveCatalog));
            }
        };
        Ok(Some(Located { table, name: Some(self.table.clone()), catalog_env }))
    }
}

/// A stored table's source, and the variable that holds its catalog's URL.
async fn stored_source(store: &dyn KVStore, name: &str) -> Result<Option<(Source, Option<String>)>> {
    let editor = RecordEditor::open(store, name).await?;
    let settings = editor.record().map(|record| record.settings.clone()).unwrap_or_default();
    Ok(settings.source.map(|source| (source, settings.catalog_env)))
}

impl Config {
    /// The catalog whose URL is in an environment variable.
    pub(crate) async fn connect_catalog(&self, variable: &str) -> Result<Catalog> {
        Catalog::connect(&self.catalog_url(variable)?).await
    }

    pub(crate) fn catalog_url(&self, variable: &str) -> Result<String> {
        let sources = self.sources.iter().chain(self.stream_sources.iter().map(|(source, _)| source));
        stats_lake::Catalog::url_in(variable, sources.filter_map(|source| source.catalog_env.as_deref()))
    }
}

/// Leaves out the catalog's URL, which may hold a password.
impl fmt::Debug for TableRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableRef").field("table", &self.table).finish_non_exhaustive()
    }
}
