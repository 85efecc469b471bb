//! Store URLs: whatever is typed around a password, no message shows it. Nothing is opened.

use featwatch::kvstore::backend::StoreUrl;

use crate::seeds::texts;

const PASSWORD: &str = "s3cret";

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    texts(&[
        "redis://user:PASSWORD@cache:6379/0?timeout=2s",
        "postgresql://user:PASSWORD@host:5432/database?sslmode=require",
        "cassandra://user:a%2FPASSWORD@[::1]:9042/keyspace?nodes=a:1,b",
        "file:///var/lib/featwatch",
        "history",
    ])
}

pub(crate) fn run(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    // A password is what stands between the first colon after the scheme and the last `@`.
    let password = text.split_once("://").and_then(|(_, rest)| Some(rest.rsplit_once('@')?.0.split_once(':')?.1));
    let is_secret = password.is_some_and(|password| password.contains("PASSWORD"))
        && text.matches("PASSWORD").count() == 1
        && !text.to_lowercase().replace(['\t', '\n', '\r'], "").contains(PASSWORD);
    let url = StoreUrl::parse(&text.replace("PASSWORD", PASSWORD));
    let nodes = |url: &StoreUrl| url.addresses(url.options(&["nodes"])?.text("nodes"), 1);
    let shown = match &url {
        Ok(url) if url.scheme() == "file" => return url.file_path().is_ok(),
        Ok(url) => format!("{url} {:?} {:?} {}", nodes(url), url.timeout(), url.path()),
        Err(error) => error.to_string(),
    };
    assert!(!(is_secret && shown.contains(PASSWORD)), "{text:?} is shown as {shown:?}");
    url.is_ok()
}
