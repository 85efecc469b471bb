//! Finds tables by name in a REST, SQL, AWS Glue or Hive catalog.

use stats_core::{Result, Source};

use crate::table::Table;

/// A catalog of Iceberg tables. It is only ever read.
#[derive(Debug)]
pub struct Catalog(stats_lake::Catalog);

impl Catalog {
    /// Connects to the catalog at a URL such as `https://host/path`, `sqlite:///catalog.db`,
    /// `postgresql://user@host/database`, `glue://` or `thrift://host`. [`stats_lake::Catalog::connect`] has their
    /// options.
    pub async fn connect(url: &str) -> Result<Self> {
        stats_lake::Catalog::connect(url).await.map(Self)
    }

    /// The full names of a namespace's Iceberg tables, in order; `None` if there is no such namespace.
    pub async fn tables(&self, namespace: &str) -> Result<Option<Vec<String>>> {
        self.0.tables(namespace).await
    }

    /// Opens the table named `namespace.table`.
    pub async fn table(&self, name: &str) -> Result<Table> {
        self.0.table(name).await.map(from_catalog)
    }

    /// As [`Self::table`], with `None` if there is no such table.
    pub async fn find(&self, name: &str) -> Result<Option<Table>> {
        Ok(self.0.find(name).await?.map(from_catalog))
    }
}

fn from_catalog(data: stats_lake::Table) -> Table {
    let source = Source::InCatalog(data.name().to_owned());
    Table::new(data, Some(source))
}

impl Table {
    /// Opens `table` as a name in the [`Catalog`] at the URL `catalog`, or without one as a location.
    pub async fn open_in(catalog: Option<&str>, table: &str) -> Result<Self> {
        match catalog {
            Some(url) => Catalog::connect(url).await?.table(table).await,
            None => Self::open(table).await,
        }
    }
}
