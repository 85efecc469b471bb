//! The tables that Iceberg's JDBC catalog and PyIceberg's SQL catalog keep, in SQLite or PostgreSQL.

use std::collections::BTreeSet;
use std::env;
use std::time::Duration;

use kvstore_api::async_trait;
use percent_encoding::percent_decode_str;
use rusqlite::{Connection, OpenFlags};
use stats_core::{Error, ErrorKind, Result};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::lookup::{Found, Lookup};
use super::url::CatalogUrl;
use crate::storage::grants::Grants;
use crate::work::detached;

/// Every column is selected, because only newer catalogs have `iceberg_type`.
const TABLES: &str = "SELECT * FROM iceberg_tables WHERE table_namespace = $1";
const TABLE: &str = "SELECT * FROM iceberg_tables WHERE table_namespace = $1 AND table_name = $2";
const NAMESPACE: &str = "SELECT catalog_name FROM iceberg_namespace_properties WHERE namespace = $1";
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Sql {
    database: Database,
    catalog: Option<String>,
}

enum Database {
    Sqlite(String),
    Postgres(tokio_postgres::Client),
}

struct CatalogRow {
    catalog: String,
    table: String,
    metadata_location: Option<String>,
    is_view: bool,
}

impl CatalogRow {
    fn new(column: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            catalog: column("catalog_name").unwrap_or_default(),
            table: column("table_name").unwrap_or_default(),
            metadata_location: column("metadata_location"),
            is_view: column("iceberg_type").is_some_and(|kind| kind == "VIEW"),
        }
    }
}

impl Sql {
    pub(super) async fn connect(url: CatalogUrl) -> Result<Self> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let path = decoded(url.base.path().strip_prefix('/').unwrap_or(url.base.path()));
        if url.scheme() == "sqlite" {
            let [catalog] = url.options(["catalog"])?;
            // SQLAlchemy reads three slashes as a relative path, and JDBC as an absolute one.
            let path = [path.clone(), format!("/{path}")].into_iter().find(|path| std::path::Path::new(path).is_file());
            return Ok(Self {
                database: Database::Sqlite(path.ok_or_else(|| Error::invalid("there is no such file"))?),
                catalog,
            });
        }
        let [catalog, ssl_mode, user, password] = url.options(["catalog", "sslmode", "user", "password"])?;
        let mut config = tokio_postgres::Config::new();
        config
            .host(url.base.host_str().unwrap_or("localhost").trim_matches(['[', ']']))
            .port(url.base.port().unwrap_or(5432));
        config.user(user.unwrap_or_else(|| decoded(url.base.username()))).dbname(path).connect_timeout(TIMEOUT);
        if let Some(password) = password.or(url.base.password().map(decoded)).or(env::var("PGPASSWORD").ok()) {
            config.password(password);
        }
        config.ssl_mode(match ssl_mode.as_deref() {
            None | Some("prefer") => SslMode::Prefer,
            Some("disable") => SslMode::Disable,
            Some("require" | "verify-full") => SslMode::Require,
            Some(_) => return Err(Error::invalid("sslmode must be disable, prefer or require")),
        });
        let no_roots = |_| Error::new(ErrorKind::Failed, "found no trusted TLS certificates");
        let (tls, _) = MakeRustlsConnect::with_native_certs().map_err(no_roots)?;
        let (client, connection) = in_time(config.connect(tls)).await?;
        tokio::spawn(connection);
        Ok(Self { database: Database::Postgres(client), catalog })
    }

    /// The rows of the chosen catalog, or of the only one that has any.
    async fn query(&self, sql: &'static str, parameters: &[&str]) -> Result<Vec<CatalogRow>> {
        let mut rows = match &self.database {
            Database::Sqlite(path) => {
                let path = path.clone();
                let parameters = parameters.iter().map(ToString::to_string).collect();
                detached(move |_| query_sqlite(&path, sql, parameters).map_err(sqlite_error)).await?
            }
            Database::Postgres(client) => {
                let parameters: Vec<_> = parameters.iter().map(|parameter| parameter as _).collect();
                let rows = in_time(client.query(sql, &parameters)).await?;
                rows.iter().map(|row| CatalogRow::new(|name| row.try_get(name).ok())).collect()
            }
        };
        rows.retain(|row| !row.is_view && self.catalog.as_ref().is_none_or(|catalog| *catalog == row.catalog));
        let catalogs = Vec::from_iter(rows.iter().map(|row| row.catalog.as_str()).collect::<BTreeSet<_>>());
        if catalogs.len() > 1 {
            return Err(Error::invalid(format!(
                "it is in several catalogs ({}): add ?catalog=NAME",
                catalogs.join(", ")
            )));
        }
        Ok(rows)
    }
}

fn query_sqlite(path: &str, sql: &str, parameters: Vec<String>) -> rusqlite::Result<Vec<CatalogRow>> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(TIMEOUT)?;
    let mut statement = connection.prepare(sql)?;
    statement
        .query_map(rusqlite::params_from_iter(parameters), |row| Ok(CatalogRow::new(|name| row.get(name).ok())))?
        .collect()
}

fn sqlite_error(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DatabaseBusy | rusqlite::ErrorCode::CannotOpen) => Error::unavailable(error),
        _ => Error::invalid(format!("it is not an Iceberg catalog: {error}")),
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
    let answer =
        tokio::time::timeout(TIMEOUT, request).await.map_err(|_| Error::unavailable("it did not answer in time"))?;
    answer.map_err(|error| {
        let is_elsewhere = matches!(error.code(), Some(&SqlState::UNDEFINED_TABLE | &SqlState::INVALID_CATALOG_NAME));
        Error::caused_by(if is_elsewhere { ErrorKind::InvalidInput } else { ErrorKind::Unavailable }, &error)
    })
}

#[async_trait]
impl Lookup for Sql {
    async fn list(&self, namespace: &str) -> Result<Option<Vec<String>>> {
        let tables = self.query(TABLES, &[namespace]).await?;
        let exists = !tables.is_empty() || !self.query(NAMESPACE, &[namespace]).await?.is_empty();
        Ok(exists.then(|| tables.into_iter().map(|row| row.table).collect()))
    }

    async fn find(&self, namespace: &str, table: &str) -> Result<Option<Found>> {
        let location = self.query(TABLE, &[namespace, table]).await?.pop().and_then(|row| row.metadata_location);
        Ok(location.map(|location| Found::At(location, Grants::default())))
    }
}
