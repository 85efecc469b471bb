//! ScyllaDB and Amazon Keyspaces. A stub in front of Cassandra applies the narrower rules that their manuals give.

use conformance_tests::fresh_table;
use kvstore_api::backend::StoreUrl;
use kvstore_api::{DAY_MILLIS, KVStore, Retention};
use test_servers::stores::shared_url;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::connect::open;
use crate::scenes::{assert_readable, series, store_all};

const QUERY: u8 = 0x07;
const PREPARE: u8 = 0x09;
const EXECUTE: u8 = 0x0a;
const BATCH: u8 = 0x0d;
const QUORUM: [u8; 2] = [0, 4];

/// Gives the body that Cassandra is to get for a request of the protocol's version 4. `None` refuses it.
type Rules = fn(u8, Vec<u8>) -> Option<Vec<u8>>;

/// The URL of a keyspace that does not exist yet, behind a stub.
async fn behind(rules: Rules) -> String {
    let (host, port) =
        StoreUrl::parse(shared_url("cassandra").unwrap()).unwrap().addresses(None, 9042).unwrap().remove(0);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("cassandra://{}/{}?tls=false", listener.local_addr().unwrap(), fresh_table());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, TcpStream::connect((&*host, port)).await.unwrap(), rules));
        }
    });
    url
}

async fn relay(client: TcpStream, server: TcpStream, rules: Rules) -> io::Result<()> {
    let (mut requests, mut to_client) = client.into_split();
    let (mut replies, mut to_server) = server.into_split();
    tokio::spawn(async move { io::copy(&mut replies, &mut to_client).await });
    loop {
        let mut header = [0; 5];
        requests.read_exact(&mut header).await?;
        let mut body = vec![0; requests.read_u32().await? as usize];
        requests.read_exact(&mut body).await?;
        let (opcode, body) = match rules(header[4], body) {
            Some(body) => (header[4], body),
            None => (QUERY, [with_length(b"REFUSED"), vec![0, 1, 0]].concat()),
        };
        to_server.write_all(&[&header[..4], &[opcode], &with_length(&body)].concat()).await?;
    }
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Changes or refuses the statement that a query starts with.
fn rewritten(body: &[u8], change: impl Fn(&str) -> Option<String>) -> Option<Vec<u8>> {
    let (length, rest) = body.split_first_chunk()?;
    let (statement, parameters) = rest.split_at(u32::from_be_bytes(*length) as usize);
    Some([&with_length(change(str::from_utf8(statement).ok()?)?.as_bytes()), parameters].concat())
}

async fn assert_works(url: &str) {
    let store = open(url, "table").await.unwrap();
    let puts = [series(store.now_millis(), 0..40, 40, 9), series(store.now_millis(), 40..41, 1, 3_000_000)].concat();
    store_all(&store, &puts).await;
    store.set_retention(Retention { ttl_millis: 100 * DAY_MILLIS, max_cells: 1000 }, &|_| {}).await.unwrap();
    assert_readable(&store, &puts).await;
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn a_keyspace_in_scylladb_is_made_without_tablets_which_refuse_conditional_writes() {
    fn scylla(text: &str) -> Option<String> {
        match text {
            _ if text.starts_with("SELECT initial_tablets") => Some("SELECT key FROM system.local".to_owned()),
            _ if text.starts_with("CREATE KEYSPACE") => {
                text.strip_suffix(" AND tablets = {'enabled': false}").map(From::from)
            }
            _ => Some(text.to_owned()),
        }
    }
    assert_works(&behind(|opcode, body| if opcode == QUERY { rewritten(&body, scylla) } else { Some(body) }).await)
        .await;
}

#[tokio::test]
#[ignore = "needs a server: cargo xtask test"]
async fn amazon_keyspaces_gets_local_quorum_small_batches_and_tables_with_ttl() {
    fn statement(text: &str) -> Option<String> {
        if text.starts_with("CREATE TABLE") {
            let (table, custom) = text.split_once("CUSTOM_PROPERTIES")?;
            let is_enabled = |feature: &str| custom.contains(&format!("'{feature}': {{'status': 'enabled'}}"));
            return ["ttl", "client_side_timestamps"]
                .into_iter()
                .all(is_enabled)
                .then(|| format!("{table}comment = ''"));
        }
        Some(text.replace("'SingleRegionStrategy'", "'SimpleStrategy', 'replication_factor': 1"))
    }
    let url = behind(|opcode, body| match opcode {
        QUERY | PREPARE => rewritten(&body, statement),
        // The statement's id comes before the consistency.
        EXECUTE if body[2 + usize::from(body[1])..].starts_with(&QUORUM) || body.len() > 1_000_000 => None,
        BATCH if u16::from_be_bytes([body[1], body[2]]) > 30 => None,
        _ => Some(body),
    });
    let url = url.await;
    assert_works(&format!("{url}&service=keyspaces")).await;
    assert!(open(&url, "table").await.unwrap_err().to_string().contains("REFUSED"));
}
