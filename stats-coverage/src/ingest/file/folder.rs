//! Finding the sample files in a folder.

use std::io;
use std::path::{Path, PathBuf};

const EXTENSIONS: [&str; 7] = ["jsonl", "ndjson", "json", "log", "csv", "tsv", "parquet"];

#[derive(Default)]
pub(super) struct Listing {
    /// In the order of their paths.
    pub samples: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
}

impl Listing {
    /// Looks in `folder` and below, leaving out hidden files, job markers such as `_SUCCESS`, and rejects files.
    pub(super) fn add(&mut self, folder: &Path) -> io::Result<()> {
        let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(|entry| entry.file_name());
        for entry in entries {
            let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
            if name.starts_with(['.', '_']) || name.ends_with(".rejects.jsonl") {
                continue;
            }
            if entry.file_type()?.is_dir() {
                self.add(&path)?;
            } else if path.is_file() && is_sample(&name) {
                self.samples.push(path);
            } else {
                self.others.push(path);
            }
        }
        Ok(())
    }
}

/// Rotation and compression add endings, as in `samples.jsonl.1.gz` and `samples.csv-20250801`.
fn is_sample(name: &str) -> bool {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let name = name.trim_end_matches(|last: char| last.is_ascii_digit() || ".-_".contains(last));
    name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}
