//! The backend, and connecting to its table. The operations are in `read`, `write` and `schema`.

use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_dynamodb::Client;
use futures::future::join_all;
use kvstore_api::backend::{
    Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, StoreUrl, Swap, Terms, Write,
};
use kvstore_api::{Error, Result, Retention, TimedValue};

use crate::schema::expiry_is_off;

/// The most items in one `BatchWriteItem`.
pub(crate) const BATCH_ITEMS: usize = 25;

/// A DynamoDB table.
pub struct DynamoBackend {
    pub(crate) client: Client,
    pub(crate) table: String,
}

impl DynamoBackend {
    /// Uses `table`, with the AWS SDK's usual configuration and the options of `url` on top.
    pub async fn connect(url: &StoreUrl, table: &str) -> Result<Self> {
        let options = url.options(&["region", "endpoint", "profile"])?;
        if url.host().is_some() || !url.path().is_empty() {
            return Err(Error::invalid("a DynamoDB URL has only options, as in dynamodb://?region=eu-west-1"));
        }
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = options.text("region") {
            loader = loader.region(Region::new(region.to_owned()));
        }
        if let Some(endpoint) = options.text("endpoint") {
            if !endpoint.starts_with("http://") && !endpoint.starts_with("https://") {
                return Err(Error::invalid("the endpoint must start with https:// or http://"));
            }
            loader = loader.endpoint_url(endpoint);
        }
        if let Some(profile) = options.text("profile") {
            loader = loader.profile_name(profile);
        }
        let config = loader.load().await;
        if config.region().is_none() {
            return Err(Error::invalid("no AWS region is set; add ?region=… to the URL or set AWS_REGION"));
        }
        Ok(Self::with_config((&config).into(), table))
    }

    /// Uses `table`, with a client configuration of one's own.
    pub fn with_config(config: aws_sdk_dynamodb::config::Builder, table: &str) -> Self {
        let client = Client::from_conf(config.retry_config(RetryConfig::disabled()).build());
        Self { client, table: table.to_owned() }
    }
}

/// Leaves out the client, whose configuration holds credentials.
impl std::fmt::Debug for DynamoBackend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DynamoBackend").field("table", &self.table).finish_non_exhaustive()
    }
}

#[async_trait]
impl Backend for DynamoBackend {
    fn limits(&self) -> Limits {
        Limits {
            read_rows: 1,
            writes: BATCH_ITEMS,
            write_cells: BATCH_ITEMS,
            write_bytes: 4 << 20,
            // An item holds 400 KiB, its keys included.
            chunk_bytes: 390 << 10,
            concurrency: 32,
            caps_rows: false,
        }
    }

    async fn create(&self, _retention: &Retention) -> Result<()> {
        self.create_table().await
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        Ok(join_all(reads.iter().map(|read| self.read_cells(read))).await)
    }

    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()> {
        self.apply(writes, terms).await
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        Ok(join_all(rows.iter().map(|row| self.get_plain(row))).await)
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        self.swap_plain(swap).await
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        self.read_entries(scan).await
    }

    async fn problems(&self, _retention: &Retention) -> Result<Vec<String>> {
        Ok(Vec::from_iter(matches!(self.expires_natively().await, Ok(false)).then(|| expiry_is_off("TTL is off"))))
    }

    async fn server_millis(&self) -> Result<Option<i64>> {
        self.date_of_a_reply().await
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        let expiry = match self.expires_natively().await {
            Ok(true) => "on".to_owned(),
            Ok(false) => "off".to_owned(),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => format!("unknown ({error})"),
        };
        Ok(vec![
            ("backend", "DynamoDB".to_owned()),
            ("region", self.client.config().region().map(ToString::to_string).unwrap_or_default()),
            ("table", self.table.clone()),
            ("native_ttl", expiry),
            ("durability", "the service's own".to_owned()),
        ])
    }
}
