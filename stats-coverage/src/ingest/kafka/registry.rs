//! A Confluent-compatible schema registry. A message names its schema there by an id.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Certificate, Client, StatusCode, Url};
use serde::Deserialize;
use stats_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;

use super::avro::AvroSchema;

const TIMEOUT: Duration = Duration::from_secs(20);
/// How many other schemas one may refer to, directly or not.
const MAX_REFERENCES: usize = 256;
/// Messages that are not framed at all may seem to name any id.
const MAX_REMEMBERED: usize = 10_000;

/// How the messages of one schema are written.
pub(super) enum Encoding {
    Json,
    Avro(AvroSchema),
    /// With the reason.
    Unreadable(String),
}

pub(super) struct SchemaRegistry {
    /// Without the login.
    url: Url,
    login: Option<(String, String)>,
    client: Client,
    runtime: Handle,
    /// An id's schema never changes.
    known: Mutex<HashMap<u32, Arc<Encoding>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    /// It is left out for Avro.
    schema_type: Option<String>,
    #[serde(default)]
    references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Reference {
    subject: String,
    version: i64,
}

/// The name of a setting of the registry's, without the prefix that Confluent's tools may or may not give it.
pub(super) fn setting_name(key: &str) -> Option<&str> {
    key.strip_prefix("schema.registry.").or_else(|| key.starts_with("basic.auth.").then_some(key))
}

impl SchemaRegistry {
    /// The registry that `settings` name, if any. No error repeats a setting, which may be a secret.
    pub(super) fn of(settings: &[(String, String)], runtime: Handle) -> Result<Option<Self>> {
        let setting = |name| settings.iter().rfind(|(key, _)| setting_name(key) == Some(name)).map(|(_, value)| value);
        let Some(url) = setting("url") else { return Ok(None) };
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::invalid("the schema registry's address is not one http:// or https:// URL"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::invalid("put the schema registry's login in the setting basic.auth.user.info"));
        }
        let login = setting("basic.auth.user.info").map(|login| {
            let (user, password) =
                login.split_once(':').ok_or_else(|| Error::invalid("basic.auth.user.info is USER:PASSWORD"))?;
            Ok::<_, Error>((user.to_owned(), password.to_owned()))
        });
        let mut client = Client::builder().timeout(TIMEOUT);
        if let Some(path) = setting("ssl.ca.location") {
            let unreadable = |cause: &dyn std::fmt::Display| Error::invalid(format!("cannot read {path}: {cause}"));
            let pem = std::fs::read(path).map_err(|error| unreadable(&error))?;
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(|error| unreadable(&error))?);
        }
        let client = client.build().map_err(|error| Error::caused_by(ErrorKind::Failed, &error))?;
        Ok(Some(Self { url, login: login.transpose()?, client, runtime, known: Mutex::default() }))
    }

    /// It blocks. A registry that cannot be asked is an error, and says nothing about the message.
    pub(super) fn encoding(&self, id: u32) -> Result<Arc<Encoding>> {
        let mut known = self.known.lock();
        if let Some(encoding) = known.get(&id) {
            return Ok(encoding.clone());
        }
        let encoding = self.runtime.block_on(self.fetch_encoding(id));
        let encoding =
            Arc::new(encoding.map_err(|error| error.context(format_args!("the schema registry {}", self.url)))?);
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.insert(id, encoding.clone());
        Ok(encoding)
    }

    async fn fetch_encoding(&self, id: u32) -> Result<Encoding> {
        let unreadable = |problem: &str| Ok(Encoding::Unreadable(format!("its schema, {id}, {problem}")));
        let Some(main) = self.get(&["schemas", "ids", &id.to_string()]).await? else {
            return unreadable("is not in the registry");
        };
        match main.schema_type.as_deref() {
            None | Some("AVRO") => {}
            Some("JSON") => return Ok(Encoding::Json),
            Some(other) => return unreadable(&format!("is {other}; only Avro and JSON can be read")),
        }
        let mut references = main.references.unwrap_or_default();
        let mut others = Vec::new();
        while let Some(Reference { subject, version }) = references.get(others.len()) {
            let other = self.get(&["subjects", subject, "versions", &version.to_string()]).await?;
            let Some(other) = other.filter(|_| others.len() < MAX_REFERENCES) else {
                return unreadable("refers to one that is not in the registry, or to too many");
            };
            others.push(other.schema);
            let further: Vec<_> =
                other.references.into_iter().flatten().filter(|it| !references.contains(it)).collect();
            references.extend(further);
        }
        AvroSchema::parse(&main.schema, &others)
            .map(Encoding::Avro)
            .or_else(|error| unreadable(&format!("is invalid: {error}")))
    }

    /// `None` if the registry itself says that there is no such schema.
    async fn get(&self, path: &[&str]) -> Result<Option<Registered>> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        // A schema that has been deleted softly still describes the old messages.
        url.set_query((path[0] == "subjects").then_some("deleted=true"));
        let mut request = self.client.get(url);
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user, Some(password));
        }
        let unreachable = |error: reqwest::Error| Error::caused_by(ErrorKind::Unavailable, &error.without_url());
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body: serde_json::Value =
            serde_json::from_slice(&response.bytes().await.map_err(unreachable)?).unwrap_or_default();
        match status {
            StatusCode::OK if let Ok(registered) = Registered::deserialize(&body) => Ok(Some(registered)),
            // Without its own code, the answer comes from a wrong address.
            StatusCode::NOT_FOUND if body["error_code"].as_u64().is_some_and(|code| code / 100 == 404) => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Error::new(ErrorKind::PermissionDenied, format!("it refused the login ({status})")))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => {
                Err(Error::unavailable(format!("it answered {status}")))
            }
            _ if status.is_server_error() => Err(Error::unavailable(format!("it answered {status}"))),
            _ => Err(Error::invalid(format!("it answered {status}, and not as a schema registry does"))),
        }
    }
}
