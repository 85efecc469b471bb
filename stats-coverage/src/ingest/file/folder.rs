//! Finding the sample files in a folder. It blocks.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use stats_core::Result;
use stats_lake::storage::{Listed, Storage, path, walk_folders};
use stats_lake::{is_log_folder, uncommitted_files};

use super::source::unreadable;
use super::source_file::SourceFile;
use crate::Notify;

const EXTENSIONS: [&str; 7] = ["jsonl", "ndjson", "json", "log", "csv", "tsv", "parquet"];
const COMPRESSED: [&str; 3] = [".gz", ".zst", ".zstd"];

pub(super) struct Folder {
    /// As the user wrote it.
    pub typed: PathBuf,
    pub resolved: PathBuf,
}

type LocalFile = (Listed, LocalEntry);

/// What a walk has found beside a name.
struct LocalEntry {
    path: PathBuf,
    is_link: bool,
    metadata: Option<Metadata>,
}

impl Folder {
    pub(super) fn location(&self) -> String {
        self.resolved.to_string_lossy().into_owned()
    }

    /// The JSON Lines, CSV and Parquet files in it and below. Of a Spark stream's files, only the committed ones.
    pub(super) fn files(&self, storage: &Storage, notify: &Notify) -> Result<Vec<SourceFile>> {
        let location = self.location();
        if path::is_remote(&location) {
            let listed = storage.walk(&location, |_| true)?;
            let samples = self.samples(storage, listed.into_iter().map(|file| (file, ())).collect(), notify)?;
            let remote =
                |(file, ()): (Listed, ())| SourceFile::remote(storage, format!("{location}/{}", file.name), &file);
            return samples.into_iter().map(remote).collect();
        }
        let read = |within: PathBuf| self.children(&within).map_err(|error| unreadable(&location, error));
        let samples = self.samples(storage, walk_folders(PathBuf::new(), read)?, notify)?;
        let local = |(_, LocalEntry { path, is_link, metadata }): LocalFile| {
            let resolved = self.resolved.join(&path);
            let resolved = if is_link { resolved.canonicalize().ok()? } else { resolved };
            Some(SourceFile::local(&self.typed.join(path), &resolved, &metadata.filter(Metadata::is_file)?))
        };
        Ok(samples.into_iter().filter_map(local).collect())
    }

    /// Those of the files `found` that are samples, in the order of their names.
    fn samples<T>(&self, storage: &Storage, found: Vec<(Listed, T)>, notify: &Notify) -> Result<Vec<(Listed, T)>> {
        let (listed, details): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let uncommitted = uncommitted_files(storage, &self.location(), &listed)?;
        let mut found: Vec<_> = listed.into_iter().zip(details).collect();
        found.retain(|(file, _)| !file.name.split('/').any(is_hidden) && !uncommitted.contains(&file.name));
        found.sort_unstable_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        let (samples, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|(file, _)| is_sample(&file.name));
        if let Some((example, _)) = others.first() {
            let example = self.typed.join(&example.name);
            let count = others.len();
            notify(&format!(
                "{}: left out {count} files of other kinds, such as {}",
                self.typed.display(),
                example.display()
            ));
        }
        Ok(samples)
    }

    /// The files and the subfolders of a local folder within this one. A link to a folder is not entered.
    fn children(&self, within: &Path) -> io::Result<(Vec<LocalFile>, Vec<PathBuf>)> {
        let mut files = Vec::new();
        let mut folders = Vec::new();
        for entry in self.resolved.join(within).read_dir()? {
            let entry = entry?;
            let name = entry.file_name();
            let path = within.join(&name);
            let name = name.to_string_lossy();
            let kind = entry.file_type()?;
            if kind.is_dir() && !is_hidden(&name) {
                folders.push(path);
            } else if !is_hidden(&name) || is_log_folder(&name) {
                let metadata = if kind.is_symlink() { fs::metadata(entry.path()) } else { entry.metadata() };
                // A file may be deleted at any moment.
                let metadata = match metadata {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                    other => Some(other?),
                };
                let mut listed = Listed::default();
                listed.name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
                files.push((listed, LocalEntry { path, is_link: kind.is_symlink(), metadata }));
            }
        }
        Ok((files, folders))
    }
}

/// Whether a file at this path within a folder is one of the folder's samples.
pub(super) fn would_list(within: &str) -> bool {
    is_sample(within) && !within.split('/').any(is_hidden)
}

/// Hidden entries, job markers such as `_SUCCESS`, and rejects files.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_']) || name.ends_with(".rejects.jsonl")
}

fn is_sample(name: &str) -> bool {
    let name = name.to_lowercase();
    before_rotation(&name).rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// A name without what rotation and compression add, as in `samples.jsonl.1.gz` and `samples.csv-20250801`.
pub(super) fn before_rotation(name: &str) -> &str {
    let name = COMPRESSED.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    name.trim_end_matches(|last: char| last.is_ascii_digit() || ".-_".contains(last))
}
