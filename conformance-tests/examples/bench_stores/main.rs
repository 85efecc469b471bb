//! Times the store against hand-written use of each driver, on the same server and layout.
//!
//! usage: bench_stores [BACKEND [KEYSxDAYSxBYTES...]]

mod bigtable;
mod cassandra;
mod dynamo;
mod embedded;
mod handwritten;
#[path = "../../tests/backends/local.rs"]
mod local;
mod redis;
mod timing;
mod traffic;

use anyhow::Result;
use handwritten::Handwritten;
use kvstore_api::{Store, StoreOptions};
use test_servers::stores::{self, CassandraOptions, Database};

const TABLE: &str = "bench";
const BACKENDS: [&str; 5] = ["embedded", "redis", "bigtable", "cassandra", "dynamo"];

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let chosen = args.iter().skip(1).map(|shape| timing::parse_shape(shape)).collect::<Result<Vec<_>>>()?;
    let shapes = if chosen.is_empty() { &timing::SHAPES[..] } else { &chosen };
    for name in BACKENDS.into_iter().filter(|name| args.first().is_none_or(|wanted| wanted == name)) {
        println!("\n## {name}\n");
        let folder = tempfile::tempdir()?;
        let database = start(name)?;
        let url = database.as_ref().map_or_else(|| folder.path().display().to_string(), Database::url);
        let (store, chunk_bytes) = open(&url).await?;
        let port = database.as_ref().map_or(0, |database| database.ports[0]);
        let handwritten: Box<dyn Handwritten> = match name {
            "redis" => Box::new(redis::Direct::new(port).await?),
            "bigtable" => Box::new(bigtable::Direct::new(port).await?),
            "cassandra" => Box::new(cassandra::Direct::new(port).await?),
            "dynamo" => Box::new(dynamo::Direct::new(&url)?),
            _ => Box::new(embedded::Direct::new(folder.path())?),
        };
        timing::compare(&store, &*handwritten, chunk_bytes, shapes).await?;
        if let Some(database) = database.as_ref().filter(|_| chosen.is_empty()) {
            traffic::report(database).await?;
        }
    }
    Ok(())
}

fn start(name: &str) -> Result<Option<Database>> {
    match name {
        "redis" => stores::redis(&[]).map(Some),
        "bigtable" => stores::bigtable().map(Some),
        "cassandra" => stores::cassandra(&CassandraOptions::default()).map(Some),
        "dynamo" => stores::dynamo(&[]).map(Some),
        _ => Ok(None),
    }
}

/// The store, and the size of its chunks.
async fn open(url: &str) -> Result<(Store, usize)> {
    let backend = local::backend(url, TABLE).await?;
    let chunk_bytes = backend.limits().chunk_bytes;
    Ok((Store::open(backend, StoreOptions::default()).await?, chunk_bytes))
}
