//! Keys such as `logs//run.txt`, which buckets allow and `object_store` does not.
//!
//! One of them would fail a whole listing. So inside that library, each segment that it refuses starts with a mark.

/// A character of Unicode's private area.
const MARK: &str = "\u{e000}";
/// The mark as it stands in a URL.
pub(super) const ESCAPED_MARK: &str = "%EE%80%80";
/// The elements of S3's, GCS's and Azure's listings that hold a key.
const ELEMENTS: [&str; 3] = ["Key>", "Prefix>", "Name>"];

/// A path from the root of a bucket, as the library is to see it. `.` and `..` stay refused, as no URL can carry them.
pub(super) fn marked_path(path: &str) -> String {
    marked(path.strip_prefix('/').unwrap_or(path), &[""])
}

pub(super) fn unmarked(key: &str) -> String {
    key.replace(MARK, "")
}

/// Marks the keys in the XML of a listing.
pub(super) fn marked_listing(xml: &str) -> String {
    let mark = |element: &str| {
        let name = ELEMENTS.iter().find(|name| element.starts_with(**name));
        name.map_or_else(
            || element.to_owned(),
            |name| format!("{name}{}", marked(&element[name.len()..], &["", ".", ".."])),
        )
    };
    xml.split('<').map(mark).collect::<Vec<_>>().join("<")
}

/// A slash at the end stands for a folder, and so has no segment after it.
fn marked(key: &str, refused: &[&str]) -> String {
    let mark = |segment| if refused.contains(&str::strip_suffix(segment, '/').unwrap_or(segment)) { MARK } else { "" };
    key.split_inclusive('/').flat_map(|segment| [mark(segment), segment]).collect()
}

#[cfg(test)]
mod tests {
    use object_store::path::Path;

    use super::*;

    #[test]
    fn any_key_of_a_listing_becomes_a_path_and_comes_back() {
        for key in ["a/b", "a//b", "/a", "a///b", "a/./b", "a/.."] {
            let xml = marked_listing(&format!("<Contents><Key>{key}</Key></Contents>"));
            let marked = xml.strip_prefix("<Contents><Key>").and_then(|rest| rest.strip_suffix("</Key></Contents>"));
            assert_eq!(unmarked(Path::parse(marked.unwrap()).unwrap().as_ref()), key);
        }
        assert_eq!(marked_path("/t/ds=1/"), "t/ds=1/");
    }
}
