use std::collections::{BTreeMap, HashMap};

use kvstore_api::{Error, Result};
use scylla::client::session::Session;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::Statement;

use crate::config::Config;
use crate::error::translate;

const TABLES: [(&str, &str); 3] = [
    (
        "cells",
        "(row blob, millis bigint, value blob, PRIMARY KEY (row, millis)) WITH CLUSTERING ORDER BY (millis DESC)",
    ),
    ("index", "(dataset blob, name blob, stamp bigint, PRIMARY KEY (dataset, name))"),
    ("plain", "(row blob PRIMARY KEY, version blob, millis bigint, value blob)"),
];

pub(crate) async fn create(session: &Session, config: &Config) -> Result<()> {
    let cluster = session.get_cluster_state();
    let mut statements = Vec::new();
    if replication(session, config).await?.is_none() {
        let mut sizes = HashMap::<_, usize>::new();
        cluster.get_nodes_info().iter().for_each(|node| *sizes.entry(&node.datacenter).or_default() += 1);
        let factor = config.replication_factor.unwrap_or_else(|| sizes.into_values().fold(3, usize::min));
        let replication = format!("{{'class': 'NetworkTopologyStrategy', 'replication_factor': {factor}}}");
        statements
            .push(format!(r#"CREATE KEYSPACE IF NOT EXISTS "{}" WITH replication = {replication}"#, config.keyspace));
    }
    statements
        .extend(TABLES.map(|(name, columns)| format!("CREATE TABLE IF NOT EXISTS {} {columns}", config.table(name))));

    // Two nodes that create a table at once give it different ids, so every client asks the same node.
    let node = cluster.get_nodes_info().iter().filter(|node| node.is_connected()).map(|node| node.host_id).min();
    let node = node.ok_or_else(|| Error::unavailable("no node is connected"))?;
    for text in statements {
        let mut statement = Statement::new(text);
        statement
            .set_load_balancing_policy(Some(SingleTargetLoadBalancingPolicy::new(NodeIdentifier::HostId(node), None)));
        session.query_unpaged(statement, ()).await.map_err(translate)?;
    }
    Ok(())
}

/// The keyspace's replication settings, if it exists.
async fn replication(session: &Session, config: &Config) -> Result<Option<BTreeMap<String, String>>> {
    let select = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?";
    let result = session.query_unpaged(select, (&config.keyspace,)).await.map_err(translate)?;
    let row = result.into_rows_result().map_err(Error::corrupt)?.maybe_first_row().map_err(Error::corrupt)?;
    Ok(row.map(|(replication,)| replication))
}

pub(crate) async fn describe(session: &Session, config: &Config) -> Result<Vec<(&'static str, String)>> {
    let mut replication = replication(session, config).await?.unwrap_or_default();
    replication.remove("class");
    Ok(vec![
        ("backend", "Cassandra".to_owned()),
        ("tables", config.table("*")),
        ("consistency", config.consistency.to_string()),
        ("durability", format!("the cluster's commit log, replicated as {replication:?}")),
    ])
}
