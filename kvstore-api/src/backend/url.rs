//! The URL that names a store, and its options.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::{Error, Result};

/// The option that every store URL takes.
const TIMEOUT: &str = "timeout";

/// A store URL. It prints without its credentials and options, and its errors never quote them.
#[derive(Clone)]
pub struct StoreUrl(Url);

impl StoreUrl {
    /// Parses `scheme://[user:password@]host[:port]/path?option=value`. Text without a scheme is a local path.
    pub fn parse(text: &str) -> Result<Self> {
        if !text.contains("://") {
            // A mistyped URL would silently become a local store, named after its password. A drive letter is fine.
            if text.split(['/', '\\']).next().is_some_and(|start| start.contains(':') && start.len() > 2) {
                return Err(Error::invalid(
                    "bad store URL: it lacks ://; write a folder with a colon in its name as ./NAME",
                ));
            }
            let path = std::path::absolute(text).map_err(|e| Error::invalid(format!("bad store path: {e}")))?;
            return Url::from_file_path(path).map(Self).map_err(|()| Error::invalid("bad store path"));
        }
        let advice = "percent-encode any of / ? # @ in a password or option";
        let url = Url::parse(text.trim()).map_err(|e| Error::invalid(format!("bad store URL: {e}; {advice}")))?;
        // An unescaped / ? or # in a password moves the rest of it to where messages would show it.
        let misplaced = url.scheme() != "file" && url[url::Position::BeforePath..].contains('@');
        if misplaced || url.fragment().is_some() {
            return Err(Error::invalid(format!("bad store URL: {advice}")));
        }
        Ok(Self(url))
    }

    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        self.0.scheme()
    }

    /// The host, without the brackets of an IPv6 address.
    pub fn host(&self) -> Option<String> {
        match self.0.host()? {
            Host::Ipv6(address) => Some(address.to_string()),
            Host::Domain(name) => Some(decode(name)),
            host => Some(host.to_string()),
        }
    }

    /// The port, if one is given.
    pub fn port(&self) -> Option<u16> {
        self.0.port()
    }

    /// The URL's own host and port, followed by those in a comma-separated list. There is at least one.
    pub fn addresses(&self, more: Option<&str>, default_port: u16) -> Result<Vec<(String, u16)>> {
        let listed = more.unwrap_or_default().split(',').map(str::trim).filter(|node| !node.is_empty());
        let listed = listed.map(|node| Self::parse(&format!("node://{node}"))).collect::<Result<Vec<_>>>()?;
        let address = |url: &Self| Some((url.host()?, url.port().unwrap_or(default_port)));
        let addresses: Vec<_> = [self].into_iter().chain(&listed).filter_map(address).collect();
        if addresses.is_empty() { Err(Error::invalid("the store URL names no host")) } else { Ok(addresses) }
    }

    /// The user name, if one is given.
    pub fn user(&self) -> Option<String> {
        Some(decode(self.0.username())).filter(|user| !user.is_empty())
    }

    /// The password, if one is given.
    pub fn password(&self) -> Option<String> {
        self.0.password().map(decode)
    }

    /// The path without the slashes around it.
    pub fn path(&self) -> String {
        decode(self.0.path().trim_matches('/'))
    }

    /// The local path of a `file://` URL.
    pub fn file_path(&self) -> Result<std::path::PathBuf> {
        self.0.to_file_path().map_err(|()| Error::invalid(format!("{self} names a host; write file:///path")))
    }

    /// The options, which must all be among `known` and appear once.
    pub fn options(&self, known: &[&str]) -> Result<UrlOptions> {
        let mut options = HashMap::new();
        for (name, value) in self.0.query_pairs() {
            if name != TIMEOUT && !known.contains(&&*name) {
                let valid = [known, &[TIMEOUT]].concat().join(", ");
                return Err(Error::invalid(format!("unknown option `{name}` in the store URL; valid ones: {valid}")));
            }
            if options.insert(name.to_string(), value.into_owned()).is_some() {
                return Err(Error::invalid(format!("the store URL has the option `{name}` twice")));
            }
        }
        Ok(UrlOptions(options))
    }

    /// The `timeout` option, given in seconds.
    pub fn timeout(&self) -> Result<Option<Duration>> {
        let Some((_, text)) = self.0.query_pairs().find(|(name, _)| name == TIMEOUT) else { return Ok(None) };
        let seconds = text.trim_end_matches('s').parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
        let seconds = seconds.ok_or_else(|| Error::invalid("the option `timeout` takes seconds, up to a day"))?;
        Ok(Some(Duration::from_secs_f64(seconds)))
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), &self.0[url::Position::BeforeHost..url::Position::AfterPath])
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The options of a [`StoreUrl`].
pub struct UrlOptions(HashMap<String, String>);

impl UrlOptions {
    /// An option's text.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The contents of the file that an option names.
    pub fn file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let read = |path| std::fs::read(path).map_err(|e| Error::invalid(format!("cannot read {name} {path}: {e}")));
        self.text(name).map(read).transpose()
    }

    /// The files that the options `ca_file`, `cert_file` and `key_file` name; `None` if none of them is given.
    pub fn tls_files(&self) -> Result<Option<TlsFiles>> {
        match (self.file("ca_file")?, self.file("cert_file")?, self.file("key_file")?) {
            (None, None, None) => Ok(None),
            (_, Some(_), None) | (_, None, Some(_)) => Err(Error::invalid("cert_file and key_file go together")),
            (authority, cert, key) => Ok(Some(TlsFiles { authority, identity: cert.zip(key) })),
        }
    }

    /// An option's parsed value.
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name).map(|text| text.to_lowercase().parse());
        parsed.transpose().map_err(|error| Error::invalid(format!("bad option `{name}` in the store URL: {error}")))
    }
}

impl fmt::Debug for UrlOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The contents of the PEM files that a [`StoreUrl`] names.
#[derive(Default)]
pub struct TlsFiles {
    /// The authorities to trust in place of the system's.
    pub authority: Option<Vec<u8>>,
    /// The client's certificate and key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// Leaves out the key.
impl fmt::Debug for TlsFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsFiles").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_never_show() {
        for password in ["hunter2", "hunter2/x", "12/hunter2", "12?hunter2", "12#hunter2", "a@hunter2", "hunter2%2F"] {
            let parsed = StoreUrl::parse(&format!("redis://user:{password}@db:1/0?secret=hunter2"));
            let shown = format!("{parsed:?} {:?}", parsed.as_ref().map(|url| url.options(&[])));
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }

    #[test]
    fn a_mistyped_url_is_not_taken_for_a_folder() {
        for text in ["redis:/:hunter2@cache:6379", "cache:6379", "u:hunter2@cache/0"] {
            let error = StoreUrl::parse(text).unwrap_err().to_string();
            assert!(error.contains("lacks ://") && !error.contains("hunter2"), "{error}");
        }
        assert!(["./a:b", "runs/12:00", "C:\\store"].iter().all(|path| StoreUrl::parse(path).is_ok()));
    }

    #[test]
    fn parts_are_decoded() {
        let url = StoreUrl::parse("CASSANDRA://us%40r:p%2Fw@[::1]:9/ks/?timeout=1.5").unwrap();
        assert_eq!((url.scheme(), url.host().unwrap(), url.port()), ("cassandra", "::1".into(), Some(9)));
        assert_eq!(
            (url.user().unwrap(), url.password().unwrap(), url.path()),
            ("us@r".into(), "p/w".into(), "ks".into())
        );
        assert_eq!(url.timeout(), Ok(Some(Duration::from_millis(1500))));
    }

    #[test]
    fn a_path_keeps_the_characters_that_are_special_in_urls() {
        let url = StoreUrl::parse("/data/a b?c#d@e%20").unwrap();
        assert_eq!(url.file_path().unwrap().to_str(), Some("/data/a b?c#d@e%20"));
    }

    #[test]
    fn half_of_a_client_certificate_is_refused() {
        for option in ["cert_file", "key_file"] {
            let options = StoreUrl::parse(&format!("db://host?{option}=Cargo.toml")).unwrap().options(&[option]);
            assert!(options.unwrap().tls_files().unwrap_err().to_string().contains("go together"));
        }
    }

    #[test]
    fn an_unknown_option_lists_the_valid_ones() {
        let error = StoreUrl::parse("dynamodb://?regoin=x").unwrap().options(&["region"]).unwrap_err();
        assert_eq!(error.to_string(), "unknown option `regoin` in the store URL; valid ones: region, timeout");
    }
}
