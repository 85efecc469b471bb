//! A client of S3.

use std::sync::Arc;

use kvstore_api::async_trait;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential, AwsCredentialProvider};
use object_store::{CredentialProvider, ObjectStore, StaticCredentialProvider};

use super::clients::retry;
use super::transport::{S3Signer, Transport};
use crate::aws::Aws;
use crate::storage::grants::Properties;

pub(super) const REGION: &str = "s3.region";

pub(super) async fn client(
    bucket: &str,
    properties: &Properties,
    transport: &Transport,
) -> object_store::Result<Arc<dyn ObjectStore>> {
    let property = |name: &str| properties.get(name).cloned();
    let region = property(REGION).or(property("client.region"));
    let mut builder = AmazonS3Builder::from_env();
    let (region, credentials): (_, AwsCredentialProvider) = match property("s3.access-key-id") {
        Some(key_id) => {
            let secret_key = property("s3.secret-access-key").unwrap_or_default();
            let keys = AwsCredential { key_id, secret_key, token: property("s3.session-token") };
            let region = region.or(builder.get_config_value(&AmazonS3ConfigKey::Region));
            builder = builder.with_skip_signature(false);
            (region.unwrap_or_else(|| "us-east-1".to_owned()), Arc::new(StaticCredentialProvider::new(keys)))
        }
        None => {
            let aws = Aws::from_environment(region).await;
            (aws.region().to_owned(), Arc::new(aws))
        }
    };
    if let Some(endpoint) = property("s3.endpoint") {
        builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
    }
    let transport = transport.signing_with(S3Signer { region: region.clone(), credentials: credentials.clone() });
    builder = builder.with_bucket_name(bucket).with_region(region).with_credentials(credentials);
    // Plain HTTP is used only when an endpoint that was configured asks for it.
    Ok(Arc::new(builder.with_allow_http(true).with_retry(retry()).with_http_connector(transport).build()?))
}

#[async_trait]
impl CredentialProvider for Aws {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = self.credentials().await;
        let keys = keys.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
        Ok(Arc::new(AwsCredential {
            key_id: keys.access_key_id().to_owned(),
            secret_key: keys.secret_access_key().to_owned(),
            token: keys.session_token().map(str::to_owned),
        }))
    }
}
