//! The databases that a store can live in.

mod bigtable;
mod cassandra;
mod database;
#[cfg(feature = "docker")]
mod docker;
mod dynamo;
mod postgres;
mod redis;
mod shared;

pub use bigtable::{bigtable, put_as_chronon};
pub use cassandra::{CassandraOptions, cassandra, cassandra_cluster};
pub use database::Database;
pub use dynamo::dynamo;
pub use postgres::{pgbouncer, postgres, psql};
pub use redis::{redis, redis_cluster, sentinels, valkey};
pub use shared::{DATABASES, own_url, shared_url};
