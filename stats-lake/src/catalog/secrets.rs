//! Which secrets go to which REST catalog.
//!
//! `NAME_TOKEN` and `NAME_CREDENTIAL` belong to the catalog whose URL is in `NAME`. Those of [`SHARED`] may also go to
//! another one, but only where there is no doubt that it is the one that is meant.

use stats_core::{Error, Result};

pub(super) const SHARED: &str = "FEATWATCH_CATALOG";
/// The option of a catalog's URL that names the variable.
pub(super) const OPTION: &str = "secrets_env";
pub(super) const SUFFIXES: [&str; 2] = ["_TOKEN", "_CREDENTIAL"];

/// The scheme, host and port of a REST catalog's URL.
pub(super) fn server_of(url: &str) -> Option<String> {
    let (scheme, rest) = url.trim().split_once("://")?;
    let server = format!("{scheme}://{}", rest.split(['/', '?']).next()?).to_lowercase();
    (server.starts_with("http://") || server.starts_with("https://")).then_some(server)
}

pub(super) fn url_in<'a>(
    variable: &str,
    others: impl IntoIterator<Item = &'a str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<String> {
    let url = environment(variable)
        .ok_or_else(|| Error::invalid(format!("the environment variable {variable} is not set")))?;
    let Some(server) = server_of(&url).filter(|_| !url.contains(OPTION)) else { return Ok(url) };
    let server_in = |name: &str| server_of(&environment(name)?);
    let has_own = |name: &str| SUFFIXES.iter().any(|suffix| environment(&format!("{name}{suffix}")).is_some());
    let is_meant = match server_in(SHARED) {
        Some(named) => named == server,
        None => others.into_iter().filter(|other| !has_own(other)).filter_map(server_in).all(|other| other == server),
    };
    let separator = if url.contains('?') { '&' } else { '?' };
    Ok(if is_meant && !has_own(variable) { url } else { format!("{url}{separator}{OPTION}={variable}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shared_secrets_go_to_a_configured_catalog_only_if_no_other_could_be_meant() {
        let gets_shared = |set: &[(&str, &str)]| {
            let all = [&[("A", "https://a/api?warehouse=w")], set].concat();
            let environment = |name: &str| all.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
            !url_in("A", ["A", "B"], environment).unwrap().ends_with("&secrets_env=A")
        };
        assert!(gets_shared(&[]));
        assert!(gets_shared(&[("B", "glue://")]));
        assert!(gets_shared(&[("B", "https://a/api?warehouse=other")]));
        assert!(gets_shared(&[("B", "https://b"), ("B_TOKEN", "t")]));
        assert!(gets_shared(&[("B", "https://b"), (SHARED, "https://a")]));
        assert!(!gets_shared(&[("B", "https://b")]));
        assert!(!gets_shared(&[(SHARED, "https://b")]));
        assert!(!gets_shared(&[("A_CREDENTIAL", "id:secret")]));
    }
}
