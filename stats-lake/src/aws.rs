//! The region and credentials that AWS's own tools would use.

use std::time::{Duration, SystemTime};

use aws_config::meta::region::RegionProviderChain;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use stats_core::{Error, ErrorKind, Result};
use tokio::sync::Mutex;

/// Credentials are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(crate) struct Aws {
    config: SdkConfig,
    cached: Mutex<Option<Credentials>>,
}

impl Aws {
    pub(crate) async fn from_environment(region: Option<String>) -> Self {
        let region = RegionProviderChain::first_try(region.map(Region::new)).or_default_provider();
        Self {
            config: aws_config::defaults(BehaviorVersion::latest()).region(region).load().await,
            cached: Mutex::default(),
        }
    }

    pub(crate) fn region(&self) -> &str {
        self.config.region().map_or("us-east-1", AsRef::as_ref)
    }

    pub(crate) async fn credentials(&self) -> Result<Credentials> {
        let mut cached = self.cached.lock().await;
        let is_fresh = |keys: &&Credentials| keys.expiry().is_none_or(|expiry| SystemTime::now() + MARGIN < expiry);
        if let Some(keys) = cached.as_ref().filter(is_fresh) {
            return Ok(keys.clone());
        }
        let missing = || Error::new(ErrorKind::PermissionDenied, "found no AWS credentials");
        let keys = self.config.credentials_provider().ok_or_else(missing)?.provide_credentials().await;
        let keys = keys.map_err(|error| Error::caused_by(ErrorKind::PermissionDenied, &error).context(missing()))?;
        Ok(cached.insert(keys).clone())
    }
}
