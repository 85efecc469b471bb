//! A client of Google Cloud Storage.

use std::env;
use std::sync::Arc;

use kvstore_api::async_trait;
use kvstore_api::backend::GoogleLogin;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{ClientConfigKey, CredentialProvider, ObjectStore};
use tokio::sync::OnceCell;

use super::clients::retry;
use super::transport::Transport;
use crate::storage::grants::Properties;

pub(super) fn client(
    bucket: &str,
    properties: &Properties,
    transport: &Transport,
) -> object_store::Result<Arc<dyn ObjectStore>> {
    let mut builder = GoogleCloudStorageBuilder::from_env();
    let own_keys = [GoogleConfigKey::ServiceAccount, GoogleConfigKey::ServiceAccountKey, GoogleConfigKey::BearerToken];
    if let Some(token) = properties.get("gcs.oauth2.token") {
        builder = builder.with_bearer_token(token);
        // Only the catalog's own token goes to a host that the catalog names.
        if let Some(host) = properties.get("gcs.service.host") {
            builder = builder.with_base_url(host.trim_end_matches('/'));
        }
    } else if own_keys.iter().all(|key| builder.get_config_value(key).is_none()) {
        builder = builder.with_credentials(Arc::new(DefaultCredentials::default()));
    }
    if let Some(host) = env::var("STORAGE_EMULATOR_HOST").ok().filter(|host| !host.is_empty()) {
        let scheme = if host.contains("://") { "" } else { "http://" };
        builder = builder.with_base_url(&format!("{scheme}{}", host.trim_end_matches('/'))).with_skip_signature(true);
    }
    builder = builder.with_config(GoogleConfigKey::Client(ClientConfigKey::AllowHttp), "true");
    Ok(Arc::new(builder.with_bucket_name(bucket).with_retry(retry()).with_http_connector(transport.clone()).build()?))
}

/// Google's own library also knows federated identities and impersonation. It looks for credentials on first use.
#[derive(Debug, Default)]
struct DefaultCredentials(OnceCell<GoogleLogin>);

#[async_trait]
impl CredentialProvider for DefaultCredentials {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let failed = |error: kvstore_api::Error| object_store::Error::Generic { store: "GCS", source: error.into() };
        let login = self.0.get_or_try_init(async || GoogleLogin::of_environment()).await.map_err(failed)?;
        let headers = login.headers().await.map_err(failed)?;
        let bearer = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        Ok(Arc::new(GcpCredential { bearer: bearer.unwrap_or_default().to_owned() }))
    }
}
