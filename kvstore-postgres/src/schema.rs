//! Naming, creating and describing the three tables.

use tokio_postgres::{Client, Error};

/// The server's clock, as SQL.
pub(crate) const SERVER_MILLIS: &str = "(extract(epoch FROM now()) * 1000)::int8";

/// Their quoted names.
#[derive(Debug)]
pub(crate) struct Tables {
    name: String,
    pub(crate) cells: String,
    pub(crate) index: String,
    pub(crate) plain: String,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Tables {
    pub(crate) fn new(schema: Option<&str>, name: &str) -> Self {
        let schema = schema.map(|schema| quoted(schema) + ".").unwrap_or_default();
        let [cells, index, plain] =
            ["cells", "index", "plain"].map(|it| format!("{schema}{}", quoted(&format!("{name}_{it}"))));
        Self { name: name.to_owned(), cells, index, plain }
    }

    /// The statements of one message are one transaction, so the tables exist either all or not at all.
    pub(crate) async fn create(&self, db: &Client) -> Result<(), Error> {
        let Self { name, cells, index, plain } = self;
        let [cells_by_expiry, index_by_expiry] = ["cells", "index"].map(|it| quoted(&format!("{name}_{it}_expiry")));
        // Without the lock, clients that race would fail on each other's entries in the system's catalogs. Values are
        // stored as they are, because most are compressed already.
        db.batch_execute(&format!(
            "SELECT pg_advisory_xact_lock(hashtext('featwatch'));
             CREATE TABLE IF NOT EXISTS {cells} (
                 row_id bytea, millis int8, expires int8 NOT NULL, value bytea NOT NULL, PRIMARY KEY (row_id, millis));
             CREATE TABLE IF NOT EXISTS {index} (
                 dataset bytea, name bytea, stamp int8 NOT NULL, expires int8, PRIMARY KEY (dataset, name));
             CREATE TABLE IF NOT EXISTS {plain} (
                 row_id bytea PRIMARY KEY, version bytea NOT NULL, millis int8 NOT NULL, value bytea NOT NULL);
             CREATE INDEX IF NOT EXISTS {cells_by_expiry} ON {cells} (expires);
             CREATE INDEX IF NOT EXISTS {index_by_expiry} ON {index} (expires);
             ALTER TABLE {cells} ALTER value SET STORAGE EXTERNAL"
        ))
        .await
    }

    pub(crate) async fn describe(&self, db: &Client) -> Result<Vec<(&'static str, String)>, Error> {
        let version = setting(db, "server_version").await?;
        let commits = setting(db, "synchronous_commit").await?;
        Ok(vec![
            ("backend", format!("PostgreSQL {version}")),
            ("tables", format!("{}, {}, {}", self.cells, self.index, self.plain)),
            ("durability", format!("the server's own, with synchronous_commit {commits}")),
        ])
    }
}

pub(crate) async fn problems(db: &Client) -> Result<Vec<String>, Error> {
    let mut problems = Vec::new();
    for (name, consequence) in [
        ("fsync", "a crash may destroy the database"),
        ("synchronous_commit", "a crash loses writes that were acknowledged"),
        ("autovacuum", "the space of expired rows is never used again"),
    ] {
        if setting(db, name).await? == "off" {
            problems.push(format!("the server's {name} is off, so {consequence}"));
        }
    }
    Ok(problems)
}

pub(crate) async fn server_millis(db: &Client) -> Result<i64, Error> {
    db.query_typed_one(&format!("SELECT {SERVER_MILLIS}"), &[]).await?.try_get(0)
}

async fn setting(db: &Client, name: &str) -> Result<String, Error> {
    db.query_typed_one(&format!("SHOW {name}"), &[]).await?.try_get(0)
}
