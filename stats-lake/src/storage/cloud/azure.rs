//! A client of Azure's Blob Storage and Data Lake Storage.

use std::sync::Arc;

use object_store::azure::{AzureCredential, MicrosoftAzureBuilder, split_sas};
use object_store::{ObjectStore, StaticCredentialProvider};

use super::clients::retry;
use super::transport::Transport;
use crate::storage::grants::Properties;

/// `authority` is like `container@account.dfs.core.windows.net`. The library refuses hosts that are not Microsoft's.
pub(super) fn client(
    authority: &str,
    properties: &Properties,
    transport: &Transport,
) -> object_store::Result<Arc<dyn ObjectStore>> {
    let host = authority.rsplit('@').next().unwrap_or_default();
    let account = host.split('.').next().unwrap_or_default();
    let for_account = |name: &str| {
        [format!("{name}.{host}"), format!("{name}.{account}"), name.to_owned()]
            .iter()
            .find_map(|it| properties.get(it))
    };
    let vended = match for_account("adls.sas-token") {
        Some(signature) => Some(AzureCredential::SASToken(split_sas(signature)?)),
        None => properties.get("adls.token").cloned().map(AzureCredential::BearerToken),
    };
    let mut builder = MicrosoftAzureBuilder::from_env().with_url(format!("abfss://{authority}"));
    if let Some(vended) = vended {
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(vended)));
    }
    Ok(Arc::new(builder.with_allow_http(true).with_retry(retry()).with_http_connector(transport.clone()).build()?))
}
