//! Posting JSON to a configured URL without ever showing that URL.

use std::time::Duration;

use reqwest::{Client, StatusCode, Url, redirect};
use serde_json::Value;
use stats_core::{Error, ErrorKind, Result};

use crate::policy::{Endpoint, parse_url};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Looks up an environment variable.
pub(crate) type Variables<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

pub(crate) struct Poster {
    /// The variable or the public URL that it was configured with.
    pub(crate) label: String,
    pub(crate) url: Url,
    token: Option<String>,
    client: Client,
}

impl Poster {
    pub(crate) fn new(endpoint: Endpoint<'_>, variables: Variables<'_>) -> Result<Self> {
        let variable = |name: &str| {
            let value = variables(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
            value.ok_or_else(|| Error::invalid(format!("the environment variable {name} is not set")))
        };
        let text = endpoint.url_env.map_or_else(|| Ok(endpoint.url.unwrap_or_default().to_owned()), variable)?;
        let public = || text.split('?').next().unwrap_or_default().to_owned();
        let label = endpoint.url_env.map_or_else(public, |name| format!("${name}"));
        let url =
            parse_url(&text).ok_or_else(|| Error::invalid(format!("{label} is not an http:// or https:// URL")))?;
        // A redirect would turn the POST into a GET, which then succeeds without delivering anything.
        let client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build();
        let client = client.map_err(|error| Error::caused_by(ErrorKind::Failed, &error))?;
        Ok(Self { label, url, token: endpoint.token_env.map(variable).transpose()?, client })
    }

    /// The error is transient if the receiver is down or busy, and not if it refused this body.
    pub(crate) async fn post(&self, body: &Value) -> Result<()> {
        let mut request = self.client.post(self.url.clone()).json(body);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let error = match request.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) => {
                let is_busy = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                Error::new(
                    if is_busy { ErrorKind::Unavailable } else { ErrorKind::Failed },
                    format!("it answered {status}"),
                )
            }
            Err(error) => Error::caused_by(ErrorKind::Unavailable, &error.without_url()),
        };
        Err(error.context(format_args!("cannot post to {}", self.label)))
    }
}
