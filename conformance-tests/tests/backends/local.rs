//! Reaching the servers that the tests have started.

use std::sync::Arc;

use anyhow::{Context, Result};
use aws_sdk_dynamodb::config::{BehaviorVersion, Builder, Credentials, Region};
use kvstore_api::backend::{Backend, StoreUrl};
use kvstore_dynamo::DynamoBackend;

pub(crate) async fn backend(url: &str, table: &str) -> Result<Arc<dyn Backend>> {
    if url.starts_with("dynamodb:") {
        return Ok(Arc::new(DynamoBackend::with_config(dynamo_config(url)?, table)));
    }
    Ok(featwatch::connect(&StoreUrl::parse(url)?, table).await?)
}

/// Dummy credentials and the URL's endpoint, so that the SDK looks for nothing else.
pub(crate) fn dynamo_config(url: &str) -> Result<Builder> {
    let options = StoreUrl::parse(url)?.options(&["region", "endpoint"])?;
    Ok((Builder::new().behavior_version(BehaviorVersion::latest()))
        .region(Region::from_static("us-east-1"))
        .credentials_provider(Credentials::new("test", "test", None, None, "test"))
        .endpoint_url(options.text("endpoint").context("no endpoint")?))
}
