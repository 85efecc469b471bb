//! Locations as table metadata spells them: plain text, never percent-encoded.

/// A location taken apart, with the aliases of a scheme folded into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address<'a> {
    pub(crate) scheme: &'a str,
    /// The bucket or host.
    pub(crate) authority: &'a str,
    pub(crate) path: &'a str,
}

impl<'a> Address<'a> {
    pub(crate) fn of(location: &'a str) -> Self {
        let local = |path| Self { scheme: "file", authority: "", path };
        let is_scheme = |text: &str| text.len() > 1 && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'+');
        let Some((scheme, rest)) = location.split_once(':').filter(|(s, rest)| is_scheme(s) && rest.starts_with('/'))
        else {
            return local(location);
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        match scheme {
            "file" if matches!(authority, "" | "localhost") => local(path),
            // PyIceberg writes a relative folder as `file://warehouse/db`.
            "file" => local(&rest[2..]),
            "s3a" | "s3n" => Self { scheme: "s3", authority, path },
            "gcs" => Self { scheme: "gs", authority, path },
            "abfs" | "wasb" | "wasbs" => Self { scheme: "abfss", authority, path },
            _ => Self { scheme, authority, path },
        }
    }

    pub(crate) fn is_in_bucket(&self) -> bool {
        matches!(self.scheme, "s3" | "gs" | "abfss")
    }
}

impl std::fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}{}", self.scheme, self.authority, self.path)
    }
}

/// Whether a location is anywhere but on the local file system.
pub fn is_remote(location: &str) -> bool {
    Address::of(location).scheme != "file"
}

/// The path that a location stands for, if it is on the local file system.
pub fn local(location: &str) -> Option<&std::path::Path> {
    let Address { scheme, path, .. } = Address::of(location);
    (scheme == "file").then(|| path.as_ref())
}

/// The folder and the name.
pub fn split(location: &str) -> (&str, &str) {
    let location = location.trim_end_matches('/');
    location.rsplit_once('/').unwrap_or(("", location))
}

/// What follows `folder` in `location`, starting with a slash. Writers differ in whether they spell out a file
/// system's scheme and host, so those count only for buckets.
pub(crate) fn below<'a>(location: &'a str, folder: &str) -> Option<&'a str> {
    let location = Address::of(location);
    let folder = Address::of(folder);
    if location.is_in_bucket() && location.authority != folder.authority {
        return None;
    }
    let path = location.path.trim_start_matches("./");
    let prefix = folder.path.trim_start_matches("./");
    path.strip_prefix(prefix.trim_end_matches('/')).filter(|rest| rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_recognised_in_any_spelling() {
        for (location, folder) in [
            ("file:///w/t/data/a", "/w/t/"),
            ("file:/w/t/data/a", "file:///w/t"),
            ("hdfs://host:20500/w/t/data/a", "/w/t"),
            ("s3a://bucket/t/data/a", "s3://bucket/t"),
            ("w/t/data/a", "./w/t"),
            ("s3://bucket/data/a", "s3://bucket"),
        ] {
            assert_eq!(below(location, folder), Some("/data/a"), "{location}");
        }
        assert_eq!(below("/w/t2/data/a", "/w/t"), None);
        assert_eq!(below("s3://other/t/data/a", "s3://bucket/t"), None);
        assert_eq!(Address::of("/w/ts=2025-08-01T00:00/a").path, "/w/ts=2025-08-01T00:00/a");
    }
}
