//! The calls of a Hive Metastore that find Iceberg tables. Hive 2.3 to 4 all have them.
//!
//! The numbers are those of the fields in `hive_metastore.thrift`.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use kvstore_api::async_trait;
use stats_core::{Error, Result};

use super::lookup::{Found, Lookup, metadata_location};
use super::thrift_call::{Argument, Reply, call};
use super::url::CatalogUrl;
use crate::storage::grants::Grants;
use crate::work::detached;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(60);
/// Each comes with all its columns, so a reply stays small only with few of them.
const TABLES_AT_ONCE: usize = 100;

pub(super) struct Hive {
    servers: Vec<(String, u16)>,
}

impl Hive {
    pub(super) async fn connect(url: &CatalogUrl) -> Result<Self> {
        url.options([])?;
        let address = |url: &url::Url| {
            (url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(), url.port().unwrap_or(9083))
        };
        let hive = Self { servers: [&url.base].into_iter().chain(&url.standbys).map(address).collect() };
        hive.database_exists("default").await?;
        Ok(hive)
    }

    /// The result, or `None` if the exception in the field `absent` says that there is no such thing.
    async fn ask(&self, method: &'static str, argument: Argument, absent: Option<i16>) -> Result<Option<Reply>> {
        let servers = self.servers.clone();
        let reply = detached(move |_| {
            let server = first_to_answer(&servers).map_err(Error::unavailable)?;
            call(&server, method, argument).map_err(|error| match error {
                thrift::Error::Application(error) => Error::invalid(format!("it refused {method}: {}", error.message)),
                other => {
                    Error::unavailable(format!("it gave no answer as a Hive Metastore without SASL would ({other})"))
                }
            })
        });
        let Reply::Struct(mut fields) = reply.await? else { return Ok(None) };
        match fields.pop_first() {
            Some((0, result)) => Ok(Some(result)),
            Some((id, _)) if Some(id) == absent => Ok(None),
            other => Err(Error::unavailable(format!(
                "{method} failed: {}",
                other.map_or_else(String::new, |it| it.1.field(1).text())
            ))),
        }
    }

    async fn database_exists(&self, name: &str) -> Result<bool> {
        Ok(self.ask("get_database", Argument::Text(name.to_owned()), Some(1)).await?.is_some())
    }
}

fn first_to_answer(servers: &[(String, u16)]) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("its host is not known"));
    for address in servers.iter().flat_map(ToSocketAddrs::to_socket_addrs).flatten() {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let server = outcome?;
    server.set_read_timeout(Some(TIMEOUT))?;
    Ok(server)
}

fn metadata_of(table: &Reply) -> Result<String> {
    match table.field(9) {
        Reply::Map(parameters) => metadata_location(parameters),
        _ => metadata_location(&Default::default()),
    }
}

#[async_trait]
impl Lookup for Hive {
    async fn list(&self, namespace: &str) -> Result<Option<Vec<String>>> {
        if !self.database_exists(namespace).await? {
            return Ok(None);
        }
        let database = || Argument::Text(namespace.to_owned());
        let Some(all) = self.ask("get_all_tables", database(), None).await? else { return Ok(None) };
        let mut names = Vec::new();
        for page in all.items().chunks(TABLES_AT_ONCE) {
            let request = Argument::Struct(vec![database(), Argument::Texts(page.iter().map(Reply::text).collect())]);
            let Some(result) = self.ask("get_table_objects_by_name_req", request, Some(3)).await? else {
                return Ok(None);
            };
            let of_iceberg = result.field(1).items().iter().filter(|table| metadata_of(table).is_ok());
            names.extend(of_iceberg.map(|table| table.field(1).text()));
        }
        Ok(Some(names))
    }

    async fn find(&self, namespace: &str, table: &str) -> Result<Option<Found>> {
        let request = Argument::Struct([namespace, table].map(|name| Argument::Text(name.to_owned())).into());
        let result = self.ask("get_table_req", request, Some(2)).await?;
        result.map(|result| Ok(Found::At(metadata_of(result.field(1))?, Grants::default()))).transpose()
    }
}
