//! Which of the things in a folder are its data files, and what their paths say.

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use stats_core::wording::counted;
use stats_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::job_marks::{JobMarks, JobState};
use super::{date_folders, other_tables, stream_log};
use crate::files::is_damage;
use crate::moment::Moment;
use crate::partitioned::{PartitionedFile, TextValues};
use crate::storage::{Listed, Storage, path};
use crate::threads::for_each_on_demand;
use crate::work::file_threads;

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// The endings of checksums, of folder markers, and of files that will be renamed once they are complete.
const IGNORED_ENDINGS: [&str; 7] = [".crc", "_$folder$", "._copying_", ".tmp", ".temp", ".inprogress", ".part"];
const PARQUET_EXTENSIONS: [&str; 4] = ["parquet", "parq", "pq", "pqt"];
const OTHER_EXTENSIONS: [&str; 9] = ["avro", "csv", "json", "jsonl", "log", "md", "orc", "tsv", "txt"];

#[derive(Clone)]
pub(super) struct Files {
    /// The data files in the order of their paths. There is at least one.
    pub(super) data: Vec<FolderFile>,
    pub(super) keys: Vec<FolderKey>,
    /// Whether folders that are named by a date alone are its partitions.
    has_date_folders: bool,
    pub(super) notes: Vec<String>,
    /// The partitions whose job has not finished, or has left no data.
    pub(super) job_states: Vec<(TextValues, JobState)>,
}

#[derive(Clone)]
pub(super) struct FolderFile {
    /// Relative to the folder.
    pub(super) path: String,
    pub(super) file: PartitionedFile,
}

/// A column that folders are named after.
#[derive(Clone, Default)]
pub(super) struct FolderKey {
    /// Paths may differ in its letter case. This is how the last one spells it.
    pub(super) name: String,
    /// Whether its values have a time of day.
    pub(super) has_times: bool,
}

/// What a file's path and size say about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FileClass {
    Ignored,
    Data,
    OtherFormat,
    /// Only its content can tell.
    Unclear,
}

impl Files {
    pub(super) fn list(storage: &Storage, folder: &str) -> Result<Self> {
        let listed = storage.walk(folder, |name| !is_hidden(name))?;
        other_tables::rule_out(storage, folder, &listed)?;
        let streams = stream_log::stream_folders(&listed);
        let job_marks = JobMarks::among(&listed);
        let sorted = Mutex::new((Vec::new(), Vec::new()));
        let (unclear, clear): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|file| classify(file) == FileClass::Unclear);
        let sort = |file: Listed, class| match class {
            FileClass::Data => sorted.lock().0.push(file),
            FileClass::OtherFormat => sorted.lock().1.push(file.name),
            FileClass::Ignored | FileClass::Unclear => {}
        };
        clear.into_iter().map(|file| (classify(&file), file)).for_each(|(class, file)| sort(file, class));
        let probe = |(): &mut (), file: Listed| {
            let location = format!("{folder}/{}", file.name);
            let end = storage.object(&location).and_then(|object| object.tail(4));
            let may_be_parquet = match end {
                Ok((_, end)) => matches!(&end[..], b"PAR1" | b"PARE"),
                // The scan then reports it.
                Err(error) if is_damage(&error) => true,
                Err(error) => return Err(error.context(format_args!("cannot read {location}"))),
            };
            sort(file, if may_be_parquet { FileClass::Data } else { FileClass::OtherFormat });
            Ok(())
        };
        for_each_on_demand(unclear.into_iter(), file_threads(path::is_remote(folder)), || (), probe)?;

        let (mut data, others) = std::mem::take(&mut *sorted.lock());
        streams.iter().try_for_each(|stream| stream_log::keep_committed(storage, folder, stream, &mut data))?;
        if data.is_empty() && !streams.is_empty() {
            return Err(Error::invalid(format!("the Spark stream in {folder} has committed no file yet")));
        }
        let others = others.iter().min().map(|first| format!("{} such as {first}", counted(others.len(), "file")));
        if data.is_empty() {
            let others = others.map(|others| format!(", only {others}")).unwrap_or_default();
            return Err(Error::invalid(format!(
                "{folder} is not a table: it has no Iceberg metadata, no Delta log and no Parquet files{others}"
            )));
        }
        let notes = others.iter().map(|others| format!("Left out as not Parquet: {others}.")).collect();
        data.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        other_tables::rule_out_several(folder, &data)?;
        let job_states =
            job_marks.states(&data).into_iter().map(|(folder, state)| (folder.to_owned(), state)).collect();
        Ok(Self::partitioned(data, notes).with_job_states(job_states))
    }

    /// A table of one file.
    pub(super) fn only(file: Listed) -> Self {
        Self::partitioned(vec![file], Vec::new())
    }

    fn empty(keys: Vec<FolderKey>, has_date_folders: bool) -> Self {
        Self { data: Vec::new(), keys, has_date_folders, notes: Vec::new(), job_states: Vec::new() }
    }

    fn with_job_states(mut self, states: Vec<(String, JobState)>) -> Self {
        // A folder without data must not add a column, or change how one is spelled.
        let mut scratch = Self::empty(self.keys.clone(), self.has_date_folders);
        let states = states.into_iter().map(|(folder, state)| (scratch.values(&folder), state));
        self.job_states = states.filter(|(values, _)| values.iter().all(|(key, _)| *key < self.keys.len())).collect();
        self
    }

    fn partitioned(listed: Vec<Listed>, notes: Vec<String>) -> Self {
        let mut found = Self { notes, ..Self::empty(Vec::new(), has_date_folders(&listed)) };
        found.data.reserve(listed.len());
        for Listed { name, modified_millis, version, .. } in listed {
            let folder = path::split(&name).0;
            let sibling = found.data.last().filter(|last| path::split(&last.path).0 == folder);
            let values = sibling.map(|last| last.file.values.clone()).unwrap_or_else(|| found.values(folder));
            let identity = xxh3_64_with_seed(name.as_bytes(), version);
            found.data.push(FolderFile { path: name, file: PartitionedFile { identity, modified_millis, values } });
        }
        found
    }

    /// The values in a folder's path, whose keys are added if they are new.
    fn values(&mut self, folder: &str) -> TextValues {
        // A file outside the date folders has no date.
        let date = self.has_date_folders.then(|| date_folders::find(folder).unwrap_or_default().1);
        let date = date.map(|date| (date_folders::KEY.to_owned(), Some(date).filter(|date| !date.is_empty())));
        let value = |(name, value): (String, Option<String>)| {
            let known = self.keys.iter().position(|key| key.name.to_lowercase() == name.to_lowercase());
            let key = known.unwrap_or(self.keys.len());
            self.keys.extend(known.is_none().then(FolderKey::default));
            self.keys[key].name = name;
            self.keys[key].has_times |=
                value.as_ref().is_some_and(|it| it.contains(':') && Moment::parse(it).is_some());
            (key, value)
        };
        partition_values(folder).chain(date).map(value).collect()
    }
}

/// The key and the value of each folder in a path that is named like `country=US`. A null is `None`.
pub fn partition_values(folder: &str) -> impl Iterator<Item = (String, Option<String>)> {
    let pairs = folder.split('/').filter_map(|name| name.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(|(key, value)| {
        let [key, value] = [key, value].map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
        (key, Some(value).filter(|value| !value.is_empty() && value != NULL_VALUE))
    })
}

/// Whether most files lie in folders that are named by a date alone. Beside a key that holds a date or a year, such a
/// folder names a run and no period.
fn has_date_folders(data: &[Listed]) -> bool {
    let mut dated_files = 0;
    for siblings in data.chunk_by(|a, b| path::split(&a.name).0 == path::split(&b.name).0) {
        let folder = path::split(&siblings[0].name).0;
        let holds_time = |(key, value): (String, Option<String>)| {
            key.eq_ignore_ascii_case("year") || value.is_some_and(|value| Moment::parse(&value).is_some())
        };
        if partition_values(folder).any(holds_time) {
            return false;
        }
        dated_files += date_folders::find(folder).map_or(0, |_| siblings.len());
    }
    2 * dated_files > data.len()
}

/// `users` of `users.parquet` or `users.snappy.parquet`. `None` for a name without an extension of Parquet.
pub(crate) fn without_parquet_extension(name: &str) -> Option<&str> {
    let is_extension = |part: &str| PARQUET_EXTENSIONS.iter().any(|extension| part.eq_ignore_ascii_case(extension));
    let (stem, _) = name.strip_suffix(".gz").unwrap_or(name).rsplit_once('.').filter(|(_, last)| is_extension(last))?;
    let codecs = [".snappy", ".zstd", ".zst", ".gzip", ".gz"];
    Some(codecs.iter().find_map(|codec| stem.strip_suffix(codec)).unwrap_or(stem))
}

/// This follows Spark, for which `_temporary` is hidden but `_key=value` is a partition.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

fn classify(file: &Listed) -> FileClass {
    let name = path::split(&file.name).1.to_lowercase();
    let is_ignored = IGNORED_ENDINGS.iter().any(|ending| name.ends_with(ending));
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    match extension {
        _ if file.size == 0 || is_ignored || file.name.split('/').any(is_hidden) => FileClass::Ignored,
        Some(extension) if PARQUET_EXTENSIONS.contains(&extension) => FileClass::Data,
        Some(extension) if OTHER_EXTENSIONS.contains(&extension) => FileClass::OtherFormat,
        // Hive, Trino and Spark number their files and may give them no extension: 000000_0, part-00000-….c000.
        None | Some("c000") if name.contains(|letter: char| letter.is_ascii_digit()) => FileClass::Data,
        _ => FileClass::Unclear,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_told_by_their_paths() {
        let data = ["a.parquet", "ds=1/000000_0", "_k=1/A.PARQUET", "x/part-0.c000", "0.snappy.parq", "a.parquet/1"];
        let ignored = [
            "_SUCCESS",
            "_metadata",
            "a/.a.parquet.crc",
            "_temporary/0/a.parquet",
            "ds=1_$folder$",
            "a.parquet._COPYING_",
        ];
        for (names, expected) in [
            (&data[..], FileClass::Data),
            (&ignored, FileClass::Ignored),
            (&["notes.txt", "ds=1/0.orc"], FileClass::OtherFormat),
            (&["README", "data", "a.parquet.gz"], FileClass::Unclear),
        ] {
            for name in names {
                let file = Listed { name: (*name).to_owned(), size: 1, modified_millis: 0, version: 0 };
                assert_eq!(
                    (classify(&file), classify(&Listed { size: 0, ..file })),
                    (expected, FileClass::Ignored),
                    "{name}"
                );
            }
        }
    }
}
