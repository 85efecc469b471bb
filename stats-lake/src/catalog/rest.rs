//! The Iceberg REST catalog protocol.

use std::sync::Arc;

use futures::FutureExt;
use kvstore_api::async_trait;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use stats_core::{Error, ErrorKind, Result};

use super::http::{client, endless_listing, fetch};
use super::lookup::{Found, Lookup};
use super::rest_login::Login;
use super::secrets;
use super::url::CatalogUrl;
use crate::iceberg::Metadata;
use crate::storage::grants::{Grants, Properties};

#[derive(Clone)]
pub(super) struct Rest {
    client: Client,
    /// Up to and including the prefix that the server asks for.
    root: String,
    login: Arc<Login>,
    properties: Properties,
    asks_for_credentials: bool,
}

#[derive(Deserialize)]
struct CatalogConfig {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct TablePage {
    identifiers: Option<Vec<Identifier>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded {
    metadata: Box<Metadata>,
    config: Option<Properties>,
    storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
struct StorageCredential {
    prefix: String,
    config: Properties,
}

impl Rest {
    pub(super) async fn connect(url: CatalogUrl) -> Result<Self> {
        let [warehouse, scope, token_url, variable, delegation] =
            url.options(["warehouse", "scope", "oauth2-server-uri", secrets::OPTION, "delegation"])?;
        let asks_for_credentials = match delegation.as_deref() {
            None | Some("vended-credentials") => true,
            Some("none") => false,
            Some(_) => return Err(Error::invalid("delegation is vended-credentials or none")),
        };
        let versioned = |base: &str| format!("{}/v1", base.trim_end_matches('/').trim_end_matches("/v1"));
        let root = versioned(url.base.as_str());
        let variable = variable.as_deref().unwrap_or(secrets::SHARED);
        let token_url = token_url.unwrap_or_else(|| format!("{root}/oauth/tokens"));
        let login = Login::of(variable, &root, token_url, scope.as_deref().unwrap_or("catalog")).into();
        let mut rest = Self { client: client()?, root, login, properties: Properties::new(), asks_for_credentials };

        let config = fetch(rest.get("config").await?.query(&[("warehouse", warehouse)])).await;
        let config = config.map_err(|error| match (error.kind(), &*rest.login) {
            (ErrorKind::PermissionDenied, Login::Anonymous) => error.context(format_args!(
                "it got no secret, which takes its URL in {variable} and {variable}_TOKEN or {variable}_CREDENTIAL"
            )),
            _ => error,
        })?;
        let CatalogConfig { defaults, overrides } =
            config.ok_or_else(|| Error::invalid("there is no REST catalog, or no such warehouse, at that URL"))?;
        if let Some(uri) = overrides.as_ref().and_then(|overrides| overrides.get("uri")) {
            if url.scheme() == "https" && !uri.starts_with("https://") {
                return Err(Error::invalid("it sends its clients on to an address without TLS"));
            }
            rest.root = versioned(uri);
        }
        rest.properties = defaults.into_iter().chain(overrides).flatten().collect();
        if let Some(prefix) = rest.properties.get("prefix") {
            rest.root = format!("{}/{}", rest.root, prefix.trim_matches('/'));
        }
        Ok(rest)
    }

    async fn get(&self, path: &str) -> Result<RequestBuilder> {
        let request = self.client.get(format!("{}/{path}", self.root));
        Ok(self.login.bearer_token(&self.client).await?.into_iter().fold(request, RequestBuilder::bearer_auth))
    }

    async fn load(&self, path: &str) -> Result<Option<(Box<Metadata>, Grants)>> {
        let mut request = self.get(path).await?;
        if self.asks_for_credentials {
            request = request.header("X-Iceberg-Access-Delegation", "vended-credentials");
        }
        let loaded: Option<Loaded> = match fetch(request).await {
            // A catalog that cannot vend, or not to this user, refuses the whole request.
            Err(error) if self.asks_for_credentials && !error.is_transient() => {
                fetch(self.get(path).await?).await.map_err(|_| error)?
            }
            answer => answer?,
        };
        Ok(loaded.map(|Loaded { metadata, config, storage_credentials }| {
            let shared = self.properties.clone().into_iter().chain(config.into_iter().flatten()).collect();
            let vended = storage_credentials.into_iter().flatten().map(|vended| (vended.prefix, vended.config));
            let grants = Grants::new(shared, vended, &metadata.location);
            (metadata, grants)
        }))
    }

    /// Every catalog that vends does so when a table is loaded. Not all have the endpoint for credentials alone.
    async fn renew(self, path: String) -> Result<Grants> {
        Ok(self.load(&path).await?.ok_or_else(|| Error::unavailable("the table has left the catalog"))?.1)
    }

    fn tables_of(&self, namespace: &str) -> String {
        let separator = self.properties.get("namespace-separator").map_or("%1F", String::as_str);
        let namespace = namespace.replace('.', &percent_decode_str(separator).decode_utf8_lossy());
        format!("namespaces/{}/tables", segment(&namespace))
    }
}

fn segment(name: &str) -> impl std::fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(name, RESERVED)
}

#[async_trait]
impl Lookup for Rest {
    async fn list(&self, namespace: &str) -> Result<Option<Vec<String>>> {
        let mut names = Vec::new();
        let mut page = None;
        loop {
            let request = self.get(&self.tables_of(namespace)).await?.query(&[("pageToken", &page)]);
            let Some(listing) = fetch::<TablePage>(request).await? else { return Ok(None) };
            names.extend(listing.identifiers.into_iter().flatten().map(|identifier| identifier.name));
            match listing.next_page_token.filter(|next| !next.is_empty()) {
                None => return Ok(Some(names)),
                next if next == page => return Err(endless_listing()),
                next => page = next,
            }
        }
    }

    async fn find(&self, namespace: &str, table: &str) -> Result<Option<Found>> {
        let path = format!("{}/{}", self.tables_of(namespace), segment(table));
        let Some((metadata, grants)) = self.load(&path).await? else { return Ok(None) };
        let rest = self.clone();
        Ok(Some(Found::Loaded(metadata, grants, Box::new(move || rest.clone().renew(path.clone()).boxed()))))
    }
}
