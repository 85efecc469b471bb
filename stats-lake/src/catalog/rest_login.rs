//! How a request to a REST catalog says who sends it.

use std::env;
use std::time::{Duration, Instant};

use reqwest::Client;
use serde::Deserialize;
use stats_core::{Error, Result};
use tokio::sync::Mutex;

use super::http::fetch;
use super::secrets::{SUFFIXES, server_of};

pub(super) enum Login {
    Anonymous,
    Token(String),
    /// OAuth2's flow for client credentials.
    OAuth {
        url: String,
        form: Vec<(&'static str, String)>,
        /// The token, and when to get another.
        token: Mutex<Option<(String, Instant)>>,
    },
}

#[derive(Deserialize)]
struct AccessToken {
    access_token: String,
    expires_in: Option<u32>,
}

impl Login {
    /// With the secrets that are named after `variable`, unless that holds the URL of another catalog than `url`.
    pub(super) fn of(variable: &str, url: &str, token_url: String, scope: &str) -> Self {
        let named = env::var(variable).ok().and_then(|named| server_of(reqwest::Url::parse(&named).ok()?.as_str()));
        if named.is_some() && named != server_of(url) {
            return Self::Anonymous;
        }
        match SUFFIXES.map(|suffix| env::var(format!("{variable}{suffix}")).ok()) {
            [Some(token), _] => Self::Token(token.trim().to_owned()),
            [_, Some(credential)] => {
                let (id, secret) = credential.split_once(':').unwrap_or(("", &credential));
                let form = [
                    ("grant_type", "client_credentials"),
                    ("client_id", id),
                    ("client_secret", secret),
                    ("scope", scope),
                ];
                let given = form.into_iter().filter(|(_, value)| !value.is_empty());
                Self::OAuth {
                    url: token_url,
                    form: given.map(|(key, value)| (key, value.to_owned())).collect(),
                    token: Mutex::default(),
                }
            }
            _ => Self::Anonymous,
        }
    }

    pub(super) async fn bearer_token(&self, client: &Client) -> Result<Option<String>> {
        let (url, form, mut cached) = match self {
            Self::Anonymous => return Ok(None),
            Self::Token(token) => return Ok(Some(token.clone())),
            Self::OAuth { url, form, token } => (url, form, token.lock().await),
        };
        if cached.as_ref().is_none_or(|(_, stale_at)| *stale_at <= Instant::now()) {
            let token: Option<AccessToken> = fetch(client.post(url).form(form)).await?;
            let token = token.ok_or_else(|| Error::invalid("it issues no tokens: set the option oauth2-server-uri"))?;
            let stale_at = Instant::now() + Duration::from_secs(token.expires_in.unwrap_or(3600).into()) / 2;
            *cached = Some((token.access_token, stale_at));
        }
        Ok(cached.as_ref().map(|(token, _)| token.clone()))
    }
}
