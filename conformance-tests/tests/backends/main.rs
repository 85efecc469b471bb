//! The suite on every backend, and what only a real database can show: native expiry, faults and security.
#![cfg(test)]

mod bigtable_faults;
mod bigtable_native;
mod broken;
mod cassandra_native;
mod cassandra_relatives;
mod connect;
mod dynamo_faults;
mod dynamo_native;
mod embedded_native;
mod faults;
mod load;
mod local;
mod postgres_native;
mod redis_failover;
mod redis_native;
mod scenes;
mod space;

use conformance_tests::conformance;
use connect::{in_memory, shared};

conformance!(memory, in_memory);
conformance!(embedded, |table| shared("embedded", table));
conformance!(bigtable, bigtable_native::collecting, #[ignore = "needs a server: cargo xtask test"]);
conformance!(bigtable_without_gc, bigtable_native::not_collecting(), #[ignore = "needs a server: cargo xtask test"]);
conformance!(dynamo, |table| shared("dynamo", table), #[ignore = "needs a server: cargo xtask test"]);
conformance!(cassandra, |table| shared("cassandra", table), #[ignore = "needs a server: cargo xtask test"]);
conformance!(postgres, |table| shared("postgres", table), #[ignore = "needs a server: cargo xtask test"]);
conformance!(postgres_behind_pgbouncer, |table| shared("pgbouncer", table), #[ignore = "needs a server: cargo xtask test"]);
conformance!(redis, |table| shared("redis", table), #[ignore = "needs a server: cargo xtask test"]);
conformance!(redis_cluster, |table| shared("redis_cluster", table), #[ignore = "needs a server: cargo xtask test"]);
conformance!(redis_valkey, |table| shared("valkey", table), #[ignore = "needs a server: cargo xtask test"]);
