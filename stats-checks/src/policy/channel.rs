//! Where alerts and events go. The file holds only the names of secrets.

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use stats_core::Patterns;
use xxhash_rust::xxh3::xxh3_64;

use super::values::check_variable_name;

/// A receiver of incidents.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Channel {
    /// A Slack incoming webhook. Its URL is a secret, so it must come from `url_env`.
    Slack(Route),
    /// Any URL that accepts a POST of JSON.
    Webhook(Route),
    /// Prometheus Alertmanager, by its base URL.
    Alertmanager(Route),
}

/// Where a channel is, and which incidents it gets.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// The URL, if it holds no secret.
    url: Option<String>,
    /// The environment variable that holds the URL.
    url_env: Option<String>,
    /// The environment variable that holds a bearer token.
    token_env: Option<String>,
    /// Only incidents of these tables and streams.
    #[serde(default)]
    pub(crate) tables: Patterns,
    /// Only incidents of these owners.
    #[serde(default)]
    pub(crate) owners: Patterns,
}

/// A receiver of OpenLineage events.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lineage {
    /// The full URL, such as `http://marquez:5000/api/v1/lineage`.
    url: Option<String>,
    /// The environment variable that holds the URL.
    url_env: Option<String>,
    /// The environment variable that holds a bearer token.
    token_env: Option<String>,
    /// The namespace of the jobs, and of datasets without a known location. The default is `featwatch`.
    pub(crate) namespace: Option<String>,
}

/// How to find a URL and its token.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Endpoint<'a> {
    pub(crate) url: Option<&'a str>,
    pub(crate) url_env: Option<&'a str>,
    pub(crate) token_env: Option<&'a str>,
}

impl Channel {
    pub(crate) fn route(&self) -> &Route {
        let (Self::Slack(route) | Self::Webhook(route) | Self::Alertmanager(route)) = self;
        route
    }

    /// What the store knows it by. It is made from the configuration, and so holds no secret.
    pub(crate) fn name(&self) -> String {
        let kind = match self {
            Self::Slack(_) => "slack",
            Self::Webhook(_) => "webhook",
            Self::Alertmanager(_) => "alertmanager",
        };
        let Endpoint { url, url_env, token_env } = self.route().endpoint();
        let address = [url_env.or(url), token_env].map(Option::unwrap_or_default).join(" ");
        format!("{kind} {:x}", xxh3_64(address.as_bytes()))
    }

    /// Says what is wrong with it, if anything.
    pub fn validate(&self) -> Result<(), String> {
        if matches!(self, Self::Slack(Route { url: Some(_), .. })) {
            return Err("a Slack URL is a secret: put it in an environment variable and name that in url_env".into());
        }
        self.route().endpoint().validate()
    }
}

impl Route {
    pub(crate) fn endpoint(&self) -> Endpoint<'_> {
        Endpoint { url: self.url.as_deref(), url_env: self.url_env.as_deref(), token_env: self.token_env.as_deref() }
    }
}

impl Lineage {
    /// Says what is wrong with it, if anything.
    pub fn validate(&self) -> Result<(), String> {
        self.endpoint().validate()
    }

    pub(crate) fn endpoint(&self) -> Endpoint<'_> {
        Endpoint { url: self.url.as_deref(), url_env: self.url_env.as_deref(), token_env: self.token_env.as_deref() }
    }
}

impl Endpoint<'_> {
    fn validate(self) -> Result<(), String> {
        self.url_env.iter().try_for_each(|name| check_variable_name("url_env", name))?;
        self.token_env.iter().try_for_each(|name| check_variable_name("token_env", name))?;
        match (self.url.map(parse_url), self.url_env) {
            (Some(None), None) => Err("url must be an http:// or https:// URL".into()),
            (Some(Some(url)), None) if url.password().is_some() => {
                Err("a URL with a password must come from url_env".into())
            }
            (Some(_), None) | (None, Some(_)) => Ok(()),
            _ => Err("give either url or url_env".into()),
        }
    }
}

/// Says what is wrong with the dashboard's address, if anything.
pub fn check_dashboard_url(text: &str) -> Result<(), String> {
    match parse_url(text) {
        None => Err("dashboard_url must be an http:// or https:// URL".into()),
        Some(url) if url.password().is_some() => {
            Err("dashboard_url is shown in alerts, so it must have no password".into())
        }
        Some(_) => Ok(()),
    }
}

pub(crate) fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
