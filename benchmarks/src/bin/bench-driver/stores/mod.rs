//! Times the store against hand-written use of each driver, on the same server and layout.

mod bigtable;
mod cassandra;
mod dynamo;
mod embedded;
mod handwritten;
mod postgres;
mod redis;
mod timing;
mod traffic;

use std::sync::Arc;

use anyhow::{Result, bail};
use featwatch::kvstore::backend::{Backend, StoreUrl};
use featwatch::kvstore::{Store, StoreOptions};
use handwritten::{Handwritten, TABLE};
use kvstore_dynamo::DynamoBackend;
use test_servers::stores::{self, CassandraOptions, Database};

const BACKENDS: [&str; 6] = ["embedded", "postgres", "redis", "bigtable", "cassandra", "dynamo"];

/// The arguments are `[BACKEND [KEYSxDAYSxBYTES...]]`. By default it runs every backend, on the usual shapes.
pub(crate) async fn run(args: &[&str]) -> Result<()> {
    let chosen = args.iter().skip(1).map(|shape| timing::parse_shape(shape)).collect::<Result<Vec<_>>>()?;
    let shapes = if chosen.is_empty() { &timing::SHAPES[..] } else { &chosen };
    for &name in args.get(..1).unwrap_or(&BACKENDS) {
        let database = start(name)?;
        println!("\n## {name}");
        let folder = tempfile::tempdir()?;
        let url = database.as_ref().map_or_else(|| folder.path().display().to_string(), Database::url);
        let port = database.as_ref().map_or(0, |database| database.ports[0]);
        let backend: Arc<dyn Backend> = match name {
            "dynamo" => Arc::new(DynamoBackend::with_config(dynamo::config(port), TABLE)),
            _ => featwatch::connect(&StoreUrl::parse(&url)?, TABLE).await?,
        };
        let chunk_bytes = backend.limits().chunk_bytes;
        // Opening the store creates the tables that the hand-written code uses too.
        let store = Store::open(backend, StoreOptions::default()).await?;
        let handwritten: Box<dyn Handwritten> = match name {
            "postgres" => Box::new(postgres::HandwrittenPostgres::new(port).await?),
            "redis" => Box::new(redis::HandwrittenRedis::new(port).await?),
            "bigtable" => Box::new(bigtable::HandwrittenBigtable::new(port).await?),
            "cassandra" => Box::new(cassandra::HandwrittenCassandra::new(port).await?),
            "dynamo" => Box::new(dynamo::HandwrittenDynamo::new(port)),
            _ => Box::new(embedded::HandwrittenEmbedded::new(folder.path())?),
        };
        timing::compare(&store, &*handwritten, chunk_bytes, shapes).await?;
        if let Some(database) = database.as_ref().filter(|_| chosen.is_empty()) {
            traffic::report(database).await?;
        }
    }
    Ok(())
}

/// Starts the backend's server. The embedded store has none.
fn start(name: &str) -> Result<Option<Database>> {
    match name {
        "embedded" => Ok(None),
        "postgres" => stores::postgres(&[]).map(Some),
        "redis" => stores::redis(&[]).map(Some),
        "bigtable" => stores::bigtable().map(Some),
        "cassandra" => stores::cassandra(&CassandraOptions::default()).map(Some),
        "dynamo" => stores::dynamo(&[]).map(Some),
        _ => bail!("there is no backend {name}; choose from {}", BACKENDS.join(", ")),
    }
}
