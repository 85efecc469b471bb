//! Who may ask. With a token, it is whoever has that token. Without one, it is the programs on this machine.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use featwatch::{Error, Result};
use subtle::ConstantTimeEq;

use super::failure::{Failure, HttpResult};
use crate::options::Options;

const MIN_TOKEN_CHARS: usize = 16;

pub(crate) enum Access {
    /// A request must carry this token.
    Token(String),
    /// A request must name loopback or one of these hosts in its Host header. Otherwise any web page could read the
    /// server, by pointing its own domain at loopback.
    Hosts(Vec<String>),
}

impl Access {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        // A secret mounted from a file often ends in a line break.
        match options.token.as_deref().map(str::trim) {
            Some(token) if token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok(Self::Token(token.to_owned()))
            }
            Some(_) => Err(Error::invalid(format!(
                "the token needs {MIN_TOKEN_CHARS} or more ASCII characters and no spaces: try `openssl rand -hex 16`"
            ))),
            None if options.listen.ip().is_loopback() => Ok(Self::Hosts(options.allowed_hosts.clone())),
            None => Err(Error::invalid(format!(
                "other machines can reach {}, so it needs a token: set FEATWATCH_TOKEN",
                options.listen.ip()
            ))),
        }
    }

    pub(crate) fn admit(&self, request: &Request) -> HttpResult<()> {
        let header = |name: HeaderName| request.headers().get(name).and_then(|value| value.to_str().ok());
        match self {
            Self::Token(token) => {
                let path = request.uri().path();
                let is_public = path == "/healthz" || path.starts_with("/assets/");
                let offered = header(header::AUTHORIZATION).and_then(offered_token).unwrap_or_default();
                let refusal = "give the token as a bearer token, or as the password with any user name";
                (is_public || bool::from(offered.ct_eq(token.as_bytes())))
                    .then_some(())
                    .ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, refusal))
            }
            Self::Hosts(allowed) => {
                let refusal = "the Host header names another machine: start with --allow-host, or with a token";
                header(header::HOST)
                    .is_some_and(|host| is_own_host(host, allowed))
                    .then_some(())
                    .ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, refusal))
            }
        }
    }
}

/// The bearer token, or the password of basic authentication, in an Authorization header.
fn offered_token(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => Some(BASE64_STANDARD.decode(value.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1)?.into()),
        _ => None,
    }
}

fn is_own_host(header: &str, allowed: &[String]) -> bool {
    let Some(authority) = header.parse::<Authority>().ok().filter(|_| !header.contains('@')) else { return false };
    let host = authority.host();
    host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        || host.eq_ignore_ascii_case("localhost")
        || allowed.iter().any(|name| host.eq_ignore_ascii_case(name) || header.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_allowed_names_are_own_hosts() {
        let allowed = ["dash.test".to_owned()];
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:8642", "[::1]:8642", "Dash.test:443"] {
            assert!(is_own_host(host, &allowed), "{host}");
        }
        for host in ["", "other.test", "localhost.other.test", "127.0.0.1.other.test", "a@localhost", "192.0.2.1"] {
            assert!(!is_own_host(host, &allowed), "{host}");
        }
    }

    #[test]
    fn any_address_but_loopback_needs_a_long_token() {
        let access = |listen: &str, token: Option<&str>| {
            let listen = listen.parse().unwrap();
            let token = token.map(String::from);
            Access::new(&Options { listen, token, ..Options::default() }).is_ok()
        };
        assert!(access("127.0.0.1:1", None) && access("[::1]:1", None));
        assert!(!access("0.0.0.0:1", None) && !access("[::]:1", None) && !access("192.0.2.1:1", None));
        assert!(!access("0.0.0.0:1", Some("")) && !access("127.0.0.1:1", Some("short")));
        assert!(access("0.0.0.0:1", Some("0123456789abcdef\n")));
    }
}
