//! Channels, credentials, routing headers and errors.

use std::time::Duration;
use std::{env, fmt};

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2::bigtable_table_admin_client::BigtableTableAdminClient;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::bigtable_client::BigtableClient;
use kvstore_api::backend::{GoogleLogin, StoreUrl};
use kvstore_api::{Error, ErrorKind, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Extensions, Request, Status};

/// The largest row, which may arrive as one message.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

pub(crate) struct TableClient {
    /// `projects/…/instances/…`
    pub(crate) instance: String,
    /// `projects/…/instances/…/tables/…`
    pub(crate) table: String,
    pub(crate) app_profile: String,
    data: Channel,
    admin: Channel,
    login: Option<GoogleLogin>,
}

impl TableClient {
    pub(crate) fn new(url: &StoreUrl, table: &str) -> Result<Self> {
        let options = url.options(&["app_profile", "emulator"])?;
        let (Some(project), instance) = (url.host(), url.path()) else { return Err(bad_url()) };
        if instance.is_empty() || instance.contains('/') || url.port().is_some() {
            return Err(bad_url());
        }
        let instance = format!("projects/{project}/instances/{instance}");
        let emulator = options.text("emulator").map(str::to_owned).or_else(|| env::var("BIGTABLE_EMULATOR_HOST").ok());
        let (data, admin, login) = match emulator.filter(|address| !address.is_empty()) {
            Some(address) => {
                let channel = channel(format!("http://{address}"))?;
                (channel.clone(), channel, None)
            }
            None => {
                let login = GoogleLogin::of_environment()?;
                let data = channel("https://bigtable.googleapis.com".to_owned())?;
                (data, channel("https://bigtableadmin.googleapis.com".to_owned())?, Some(login))
            }
        };
        let app_profile = options.text("app_profile").unwrap_or_default().to_owned();
        Ok(Self { table: format!("{instance}/tables/{table}"), instance, app_profile, data, admin, login })
    }

    pub(crate) fn is_emulator(&self) -> bool {
        self.login.is_none()
    }

    pub(crate) fn data(&self) -> BigtableClient<Channel> {
        BigtableClient::new(self.data.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub(crate) fn admin(&self) -> BigtableTableAdminClient<Channel> {
        BigtableTableAdminClient::new(self.admin.clone())
    }

    pub(crate) async fn data_request<T>(&self, message: T) -> Result<Request<T>> {
        self.request(message, &[("table_name", &self.table), ("app_profile_id", &self.app_profile)]).await
    }

    pub(crate) async fn request<T>(&self, message: T, routing: &[(&str, &str)]) -> Result<Request<T>> {
        let mut metadata = match &self.login {
            Some(login) => MetadataMap::from_headers(login.headers().await?),
            None => MetadataMap::new(),
        };
        let pairs =
            routing.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
        metadata.insert("x-goog-request-params", pairs.collect::<Vec<_>>().join("&").parse().map_err(Error::invalid)?);
        Ok(Request::from_parts(metadata, Extensions::new(), message))
    }
}

/// Leaves out the credentials.
impl fmt::Debug for TableClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table)
    }
}

fn bad_url() -> Error {
    Error::invalid("a Bigtable URL is bigtable://project/instance")
}

fn channel(address: String) -> Result<Channel> {
    let uses_tls = address.starts_with("https:");
    let mut endpoint =
        Endpoint::from_shared(address).map_err(|_| Error::invalid("the emulator's address is host:port"))?;
    if uses_tls {
        // tonic and google-cloud-auth use the host's crypto provider if it has installed one, and else their own.
        let secured = endpoint.tls_config(ClientTlsConfig::new().with_native_roots());
        endpoint = secured.map_err(|error| Error::caused_by(ErrorKind::Failed, &error))?;
        // The emulator hangs up on a client that pings; the service allows one every 30 seconds.
        endpoint =
            endpoint.http2_keep_alive_interval(Duration::from_secs(30)).keep_alive_timeout(Duration::from_secs(10));
    }
    let endpoint = endpoint.initial_stream_window_size(8 << 20).initial_connection_window_size(32 << 20);
    Ok(endpoint.connect_timeout(Duration::from_secs(5)).connect_lazy())
}

pub(crate) fn translate(status: Status) -> Error {
    // Only a status made by the transport has a source.
    match std::error::Error::source(&status) {
        Some(cause) => Error::caused_by(ErrorKind::Unavailable, cause),
        None if status.code() == Code::ResourceExhausted => {
            Error::throttled(format!("ResourceExhausted: {}", status.message()))
        }
        None => Error::new(classify(&status), format!("{:?}: {}", status.code(), status.message())),
    }
}

fn classify(status: &Status) -> ErrorKind {
    match status.code() {
        // Another client is creating the table.
        _ if status.message().contains("currently being created") => ErrorKind::Unavailable,
        Code::NotFound => ErrorKind::NotFound,
        Code::PermissionDenied | Code::Unauthenticated => ErrorKind::PermissionDenied,
        // A reset stream shows as any of the last three.
        Code::Unavailable | Code::DeadlineExceeded | Code::Aborted | Code::ResourceExhausted => ErrorKind::Unavailable,
        Code::Cancelled | Code::Internal | Code::Unknown => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn setting_up_tls_installs_no_crypto_provider() {
        // The channel connects only on first use. Without the system's certificates it fails, but later than it would
        // have installed a provider.
        channel("https://127.0.0.1:1".to_owned()).ok();
        assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    }

    #[test]
    fn statuses_are_classified() {
        for (status, kind) in [
            (Status::not_found(""), ErrorKind::NotFound),
            (Status::unauthenticated(""), ErrorKind::PermissionDenied),
            (Status::resource_exhausted(""), ErrorKind::Unavailable),
            (Status::internal("RST_STREAM"), ErrorKind::Unavailable),
            (Status::failed_precondition("multi-cluster routing"), ErrorKind::Failed),
            (Status::failed_precondition("Table currently being created: t"), ErrorKind::Unavailable),
            (Status::from_error(Box::new(std::io::Error::other("reset"))), ErrorKind::Unavailable),
        ] {
            assert_eq!(translate(status.clone()).kind(), kind, "{status}");
        }
    }
}
