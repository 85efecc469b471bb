//! Creating and describing the keyspace and its three tables.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use kvstore_api::{Error, ErrorKind, Result};
use scylla::client::session::Session;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::Statement;

use crate::config::{CassandraConfig, datacenters};
use crate::error::translate;

/// Each table's suffix, columns and options.
const TABLES: [(&str, &str, &[&str]); 3] = [
    ("cells", "row blob, millis bigint, value blob, PRIMARY KEY (row, millis)", &["CLUSTERING ORDER BY (millis DESC)"]),
    // The index needs no grace period: a removed entry that comes back does no harm. Tombstones would count against the
    // limit of a read while they last.
    ("index", "dataset blob, name blob, stamp bigint, PRIMARY KEY (dataset, name)", &[NO_GRACE]),
    ("plain", "row blob PRIMARY KEY, version blob, millis bigint, value blob", &[]),
];
const NO_GRACE: &str = "gc_grace_seconds = 0";
/// Without these, Amazon Keyspaces refuses `USING TTL` and `USING TIMESTAMP`.
const KEYSPACES_OPTIONS: &str =
    "CUSTOM_PROPERTIES = {'ttl': {'status': 'enabled'}, 'client_side_timestamps': {'status': 'enabled'}}";

fn table_statements(config: &CassandraConfig) -> [String; 3] {
    TABLES.map(|(suffix, columns, options)| {
        let mut options = options.to_vec();
        if config.is_keyspaces {
            options.retain(|option| *option != NO_GRACE);
            options.push(KEYSPACES_OPTIONS);
        }
        let with = if options.is_empty() { String::new() } else { format!(" WITH {}", options.join(" AND ")) };
        format!("CREATE TABLE IF NOT EXISTS {} ({columns}){with}", config.table(suffix))
    })
}

/// Whether it is a ScyllaDB that would give a new keyspace tablets, which may refuse conditional writes.
async fn has_tablets(session: &Session) -> Result<bool> {
    let probe = "SELECT initial_tablets FROM system_schema.scylla_keyspaces LIMIT 1";
    match session.query_unpaged(probe, ()).await.map_err(translate) {
        Err(error) if error.is_transient() => Err(error),
        answer => Ok(answer.is_ok()),
    }
}

pub(crate) async fn server_millis(session: &Session) -> Result<Option<i64>> {
    let answer =
        session.query_unpaged("SELECT toUnixTimestamp(now()) FROM system.local", ()).await.map_err(translate)?;
    let row = answer.into_rows_result().map_err(Error::corrupt)?.maybe_first_row().map_err(Error::corrupt)?;
    Ok(row.map(|(millis,)| millis))
}

pub(crate) async fn create(session: &Session, config: &CassandraConfig) -> Result<()> {
    let cluster = session.get_cluster_state();
    let mut statements = Vec::new();
    if replication(session, config).await?.is_none() {
        let replication = match config.is_keyspaces {
            true => "{'class': 'SingleRegionStrategy'}".to_owned(),
            false => replication_for(datacenters(session), config.replication_factor),
        };
        let tablets = if has_tablets(session).await? { " AND tablets = {'enabled': false}" } else { "" };
        let keyspace = &config.keyspace;
        statements
            .push(format!(r#"CREATE KEYSPACE IF NOT EXISTS "{keyspace}" WITH replication = {replication}{tablets}"#));
    }
    statements.extend(table_statements(config));

    // Two nodes that create a table at once give it different ids, so every client asks the same node.
    let node = cluster.get_nodes_info().iter().filter(|node| node.is_connected()).map(|node| node.host_id).min();
    let node = node.ok_or_else(|| Error::unavailable("no node is connected"))?;
    for text in statements {
        let mut statement = Statement::new(text);
        statement
            .set_load_balancing_policy(Some(SingleTargetLoadBalancingPolicy::new(NodeIdentifier::HostId(node), None)));
        session.query_unpaged(statement, ()).await.map_err(translate).map_err(|error| match error.kind() {
            // Keyspaces creates a keyspace in the background, and until then does not know it.
            ErrorKind::NotFound => Error::unavailable(error),
            _ => error,
        })?;
    }
    Ok(())
}

/// Three copies in each datacenter, or as many as it has nodes, unless `factor` says how many.
fn replication_for(datacenters: BTreeMap<String, usize>, factor: Option<NonZeroUsize>) -> String {
    let copies = |(name, nodes): (String, usize)| {
        format!(", '{}': {}", name.replace('\'', "''"), factor.map_or(nodes.min(3), NonZeroUsize::get))
    };
    format!("{{'class': 'NetworkTopologyStrategy'{}}}", datacenters.into_iter().map(copies).collect::<String>())
}

/// The keyspace's replication settings, if it exists.
async fn replication(session: &Session, config: &CassandraConfig) -> Result<Option<BTreeMap<String, String>>> {
    let select = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?";
    let result = session.query_unpaged(select, (&config.keyspace,)).await.map_err(translate)?;
    let row = result.into_rows_result().map_err(Error::corrupt)?.maybe_first_row().map_err(Error::corrupt)?;
    Ok(row.map(|(replication,)| replication))
}

pub(crate) async fn describe(session: &Session, config: &CassandraConfig) -> Result<Vec<(&'static str, String)>> {
    let mut replication = replication(session, config).await?.unwrap_or_default();
    replication.remove("class");
    Ok(vec![
        ("backend", "Cassandra".to_owned()),
        ("tables", config.table("*")),
        ("consistency", config.consistency.to_string()),
        ("durability", format!("the cluster's commit log, replicated as {replication:?}")),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_datacenter_does_not_lower_the_copies_in_the_others() {
        let replication = |factor| replication_for([("main".into(), 9), ("o'hare".into(), 1)].into(), factor);
        assert_eq!(replication(None), "{'class': 'NetworkTopologyStrategy', 'main': 3, 'o''hare': 1}");
        assert!(replication(NonZeroUsize::new(2)).ends_with("'main': 2, 'o''hare': 2}"));
    }
}
