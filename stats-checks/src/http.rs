//! Posting JSON to a configured URL without ever showing that URL.

use std::time::{Duration, SystemTime};

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response, StatusCode, Url, redirect};
use serde_json::Value;
use stats_core::{Error, ErrorKind, Result};

use crate::policy::{Endpoint, parse_url};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The wait after a "too many requests" that names none.
const DEFAULT_WAIT: Duration = Duration::from_secs(1);

/// Looks up an environment variable.
pub(crate) type Variables<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// Why a body did not arrive.
pub(crate) struct Refusal {
    /// It is transient if the receiver is down or busy, and not if it refused this body.
    pub(crate) error: Error,
    /// After this long, the receiver wants to be tried again.
    pub(crate) retry_after: Option<Duration>,
}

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

    pub(crate) async fn post(&self, body: &Value) -> Result<(), Refusal> {
        let mut request = self.client.post(self.url.clone()).json(body);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let mut retry_after = None;
        let error = match request.send().await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) => {
                let status = response.status();
                let is_throttled = status == StatusCode::TOO_MANY_REQUESTS;
                let is_busy = is_throttled || status.is_server_error();
                retry_after = wait_asked_by(&response).filter(|_| is_busy).or(is_throttled.then_some(DEFAULT_WAIT));
                let kind = if is_busy { ErrorKind::Unavailable } else { ErrorKind::Failed };
                Error::new(kind, format!("it answered {status}"))
            }
            Err(error) => Error::caused_by(ErrorKind::Unavailable, &error.without_url()),
        };
        Err(Refusal { error: error.context(format_args!("cannot post to {}", self.label)), retry_after })
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn wait_asked_by(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date =
        || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until_date)
}
