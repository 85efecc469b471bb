//! Opens a store by its URL.

use std::sync::Arc;

use kvstore_api::backend::{Backend, StoreUrl};
use kvstore_api::{Error, Result, Store, StoreOptions};

/// The physical table that is used unless another is named.
pub const DEFAULT_STATS_DATASET: &str = "data_quality_metrics";

/// Cassandra's limit on a table name, less the longest suffix that its backend adds.
const MAX_STATS_DATASET_CHARS: usize = 42;

/// Opens the store at `url`, creating it on first use.
///
/// | URL | Cargo feature |
/// |---|---|
/// | a folder, or `file:///folder` | `embedded` |
/// | `bigtable://project/instance` | `bigtable` |
/// | `dynamodb://?region=…` | `dynamo` |
/// | `cassandra://host:port/keyspace` | `cassandra` |
/// | `postgresql://user@host:port/database` | `postgres` |
/// | `redis://`, `redis+cluster://`, `redis+sentinel://`, each also with `rediss` | `redis` |
pub async fn open(url: &str) -> Result<Store> {
    open_dataset(url, DEFAULT_STATS_DATASET).await
}

/// Like [`open`], for the physical table `stats_dataset`.
pub async fn open_dataset(url: &str, stats_dataset: &str) -> Result<Store> {
    open_with(url, stats_dataset, StoreOptions::default()).await
}

/// Like [`open_dataset`], with options such as the retention of a new store. The URL's `timeout` overrides theirs.
pub async fn open_with(url: &str, stats_dataset: &str, options: StoreOptions) -> Result<Store> {
    let url = StoreUrl::parse(url)?;
    let options = StoreOptions { timeout: url.timeout()?.unwrap_or(options.timeout), ..options };
    let store = async { Store::open(connect(&url, stats_dataset).await?, options).await };
    store.await.map_err(|error| error.context(format_args!("cannot open the store {url}")))
}

/// The backend for `url`, to give to [`Store::open`] with options of one's own.
pub async fn connect(url: &StoreUrl, stats_dataset: &str) -> Result<Arc<dyn Backend>> {
    check_stats_dataset(stats_dataset)?;
    macro_rules! backend {
        ($feature:literal, $connect:path) => {{
            #[cfg(feature = $feature)]
            return Ok(Arc::new($connect(url, stats_dataset).await?));
            #[cfg(not(feature = $feature))]
            return Err(Error::invalid(concat!(
                "this build lacks that backend; enable the Cargo feature `",
                $feature,
                "`"
            )));
        }};
    }
    match url.scheme() {
        "file" => backend!("embedded", kvstore_embedded::EmbeddedBackend::connect),
        "bigtable" => backend!("bigtable", kvstore_bigtable::BigtableBackend::connect),
        "dynamodb" => backend!("dynamo", kvstore_dynamo::DynamoBackend::connect),
        "cassandra" => backend!("cassandra", kvstore_cassandra::CassandraBackend::connect),
        "postgresql" | "postgres" => backend!("postgres", kvstore_postgres::PostgresBackend::connect),
        scheme if is_redis(scheme) => backend!("redis", kvstore_redis::RedisBackend::connect),
        other => Err(Error::invalid(format!(
            "unknown scheme `{other}`; use a folder, file://, bigtable://, dynamodb://, cassandra://, \
             postgresql://, redis://, rediss://, redis+cluster:// or redis+sentinel://"
        ))),
    }
}

fn is_redis(scheme: &str) -> bool {
    let (server, topology) = scheme.split_once('+').unwrap_or((scheme, "cluster"));
    matches!(server, "redis" | "rediss" | "valkey" | "valkeys") && matches!(topology, "cluster" | "sentinel")
}

/// Admits only names that every database takes as they are, so that a store can move between them.
fn check_stats_dataset(name: &str) -> Result<()> {
    let is_valid = (3..=MAX_STATS_DATASET_CHARS).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_valid.then_some(()).ok_or_else(|| {
        Error::invalid(format!(
            "the stats dataset {name:?} must be 3 to {MAX_STATS_DATASET_CHARS} letters, digits and underscores"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(not(feature = "dynamo"))]
    #[tokio::test]
    async fn a_backend_that_is_not_compiled_in_names_its_feature() {
        let error = open("dynamodb://?region=x").await.unwrap_err();
        assert_eq!(error.kind(), kvstore_api::ErrorKind::InvalidInput);
        assert!(error.to_string().ends_with("enable the Cargo feature `dynamo`"), "{error}");
    }

    #[test]
    fn a_stats_dataset_is_a_name_that_every_database_takes() {
        assert_eq!(check_stats_dataset(DEFAULT_STATS_DATASET), Ok(()));
        for name in ["", "ab", "a.b.c", "../up", "a b c", "ünï", &"x".repeat(43)] {
            assert!(check_stats_dataset(name).is_err(), "{name}");
        }
    }
}
