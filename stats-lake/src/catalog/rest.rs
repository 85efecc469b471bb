//! The Iceberg REST catalog protocol.

use std::env;
use std::time::{Duration, Instant};

use kvstore_api::async_trait;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use stats_core::{Error, Result};
use tokio::sync::Mutex;

use super::http::{client, endless_listing, fetch};
use super::lookup::{Found, Lookup};
use super::url::CatalogUrl;
use crate::iceberg::Metadata;
use crate::storage::Properties;

const TOKEN: &str = "FEATWATCH_CATALOG_TOKEN";
const CREDENTIAL: &str = "FEATWATCH_CATALOG_CREDENTIAL";

pub(super) struct Rest {
    client: Client,
    /// Up to and including the prefix that the server asks for.
    root: String,
    oauth: Option<OAuth>,
    properties: Properties,
}

/// The client-credentials flow.
struct OAuth {
    url: String,
    form: Vec<(&'static str, String)>,
    /// The token, and when to get another.
    token: Mutex<Option<(String, Instant)>>,
}

#[derive(Deserialize)]
struct AccessToken {
    access_token: String,
    expires_in: Option<u32>,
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
        let [warehouse, scope, token_url] = url.options(["warehouse", "scope", "oauth2-server-uri"])?;
        let versioned = |base: &str| format!("{}/v1", base.trim_end_matches('/').trim_end_matches("/v1"));
        let root = versioned(url.base.as_str());
        let oauth = env::var(CREDENTIAL).ok().map(|credential| {
            let (id, secret) = credential.split_once(':').unwrap_or(("", &credential));
            let scope = scope.as_deref().unwrap_or("catalog");
            let form =
                [("grant_type", "client_credentials"), ("client_id", id), ("client_secret", secret), ("scope", scope)];
            OAuth {
                url: token_url.unwrap_or_else(|| format!("{root}/oauth/tokens")),
                form: form
                    .iter()
                    .filter(|(_, value)| !value.is_empty())
                    .map(|(key, value)| (*key, (*value).into()))
                    .collect(),
                token: Mutex::default(),
            }
        });
        let mut rest = Self { client: client()?, root, oauth, properties: Properties::new() };
        let config: Option<CatalogConfig> = fetch(rest.get("config").await?.query(&[("warehouse", warehouse)])).await?;
        let config =
            config.ok_or_else(|| Error::invalid("there is no REST catalog, or no such warehouse, at that URL"))?;
        rest.properties = config.defaults.into_iter().chain(config.overrides).flatten().collect();
        if let Some(prefix) = rest.properties.get("prefix") {
            rest.root = format!("{}/{}", rest.root, prefix.trim_matches('/'));
        }
        Ok(rest)
    }

    async fn get(&self, path: &str) -> Result<RequestBuilder> {
        let request = self.client.get(format!("{}/{path}", self.root));
        Ok(match (env::var(TOKEN), &self.oauth) {
            (Ok(token), _) => request.bearer_auth(token.trim()),
            (_, Some(oauth)) => request.bearer_auth(oauth.token(&self.client).await?),
            _ => request,
        })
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

impl OAuth {
    async fn token(&self, client: &Client) -> Result<String> {
        let mut cached = self.token.lock().await;
        if let Some((token, _)) = cached.as_ref().filter(|(_, stale_at)| Instant::now() < *stale_at) {
            return Ok(token.clone());
        }
        let token: Option<AccessToken> = fetch(client.post(&self.url).form(&self.form)).await?;
        let token = token.ok_or_else(|| Error::invalid("it issues no tokens: set the option oauth2-server-uri"))?;
        let stale_at = Instant::now() + Duration::from_secs(token.expires_in.unwrap_or(3600).into()) / 2;
        Ok(cached.insert((token.access_token, stale_at)).0.clone())
    }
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
        let request = self.get(&format!("{}/{}", self.tables_of(namespace), segment(table))).await?;
        let loaded: Option<Loaded> = fetch(request.header("X-Iceberg-Access-Delegation", "vended-credentials")).await?;
        Ok(loaded.map(|Loaded { metadata, config, storage_credentials }| {
            let location = format!("{}/", metadata.location);
            let fitting =
                storage_credentials.into_iter().flatten().filter(|vended| location.starts_with(&vended.prefix));
            let vended = fitting.max_by_key(|vended| vended.prefix.len()).map(|vended| vended.config);
            let properties = [Some(self.properties.clone()), config, vended].into_iter().flatten().flatten().collect();
            Found::Loaded(metadata, properties)
        }))
    }
}
