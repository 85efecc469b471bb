//! Apache Hive's metastore, run from its Maven artifacts on an embedded Derby.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::servers::Service;
use super::written::script;
use crate::tools::{self, output};

const ARTIFACTS: [&str; 5] = [
    "org.apache.hive:hive-standalone-metastore-server:4.0.1",
    "org.apache.hadoop:hadoop-client-api:3.4.3",
    "org.apache.hadoop:hadoop-client-runtime:3.4.3",
    "org.apache.hadoop:hadoop-hdfs:3.4.3",
    "commons-cli:commons-cli:1.9.0",
];

/// An empty metastore of Hive 4.
pub fn hive_metastore() -> Result<Service> {
    // The Hadoop that Hive itself asks for needs Java 8.
    let jars = tools::maven_without(&ARTIFACTS, &["jdk.tools", "org.apache.hadoop"])?;
    Service::start(|dir, port| {
        let settings = [
            ("hive.metastore.warehouse.dir", &*format!("{}/warehouse", dir.display())),
            ("hive.metastore.thrift.bind.host", "127.0.0.1"),
            ("hive.metastore.schema.verification", "false"),
            ("datanucleus.schema.autoCreateAll", "true"),
            ("metastore.expression.proxy", "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy"),
            ("metastore.task.threads.always", "org.apache.hadoop.hive.metastore.events.EventCleanerTask"),
        ]
        .map(|(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>"));
        fs::write(dir.join("hive-site.xml"), format!("<configuration>{}</configuration>", settings.concat()))?;
        let mut command = Command::new("java");
        command.args(["-XX:TieredStopAtLevel=1", "-cp", &format!(".:{}/*", jars.display())]);
        command.args(["org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", &port.to_string()]);
        Ok(command)
    })
}

/// Enters the tables of a SQL catalog in SQLite into a metastore, beside one that is no Iceberg table.
pub fn register_in_hive(catalog: &Path, metastore: &Service) -> Result<()> {
    let mut command = Command::new(tools::python(&["pyiceberg[hive]==0.12.0"])?);
    output(command.arg(script("register_in_hive.py")).arg(catalog).arg(metastore.port.to_string())).map(drop)
}
