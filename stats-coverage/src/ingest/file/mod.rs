//! Ingesting files: each adds only what no earlier ingest of the same contents has added.

mod addition;
mod arrow;
mod folder;
mod input;
mod marks;
mod source;
mod text;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::{FutureExt, StreamExt, stream};
use stats_core::{Error, ErrorKind, Result};

use self::addition::{Addition, FileReader};
use self::input::Input;
use self::source::unreadable;
use super::writer::Writer;
use super::{Ingest, IngestOptions};
use crate::cpu;
use crate::storage::StreamSnapshot;
use crate::storage::merge_policy::MergeEffort;

/// How often to start a file again when another process publishes part of it first.
const ATTEMPTS: usize = 5;
const FILES_BETWEEN_COMPACTIONS: u64 = 32;
/// A larger file keeps all cores busy and is worth a commit of its own.
const SMALL_FILE_BYTES: usize = 32 << 20;
/// Small files are published together up to this much, each counting for at least a 256th of it.
const GROUP_BYTES: usize = 1 << 30;
const FILES_AT_ONCE: usize = 3;

impl Ingest {
    /// The files to ingest for `path`: itself, or the JSON Lines, CSV and Parquet files in a folder and below.
    pub fn files_at(&self, path: &Path) -> Result<Vec<PathBuf>> {
        if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let (name, mut listing) = (path.display().to_string(), folder::Listing::default());
        listing.add(path).map_err(|error| unreadable(&name, error))?;
        if let Some(example) = listing.others.first() {
            let (count, example) = (listing.others.len(), example.display());
            (self.options.notify)(&format!("{name}: left out {count} files of other kinds, such as {example}"));
        }
        if listing.samples.is_empty() {
            return Err(Error::invalid(format!("{name} has no .jsonl, .csv or .parquet files")));
        }
        Ok(listing.samples)
    }

    /// Ingests a JSON Lines or CSV file, gzipped or not, or a Parquet file.
    pub async fn file(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, error))?;
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return self.reader(&name, file).await;
        }
        self.input(&name, Input::new(file, true).map_err(|error| unreadable(&name, error))?).await
    }

    /// As [`Self::file`] for each path, but far faster for small files, which it publishes many at a time. `settled`
    /// learns of each file in turn whether it was refused, and can end the ingest by returning an error.
    pub async fn files(
        &mut self,
        paths: &[PathBuf],
        mut settled: impl FnMut(Result<()>) -> Result<()> + Send,
    ) -> Result<()> {
        let weight = |path: &&PathBuf| match path.metadata() {
            Ok(file) if file.is_file() && file.len() <= SMALL_FILE_BYTES as u64 => {
                (file.len() as usize).max(GROUP_BYTES / 256)
            }
            _ => GROUP_BYTES,
        };
        for group in cpu::batches(paths, GROUP_BYTES, weight) {
            let (mut rest, mut is_contested) = (&group[..], false);
            while let [first, others @ ..] = rest {
                let outcomes = match others.is_empty() || is_contested {
                    true => vec![self.file(first).await],
                    false => match self.together(rest).await {
                        // Another process has one of the files too, or together they pass a limit.
                        Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::InvalidInput) => {
                            is_contested = true;
                            continue;
                        }
                        outcomes => outcomes?,
                    },
                };
                rest = &rest[outcomes.len()..];
                for outcome in outcomes {
                    match outcome {
                        Err(error) if error.is_outage() => return Err(error),
                        outcome => settled(outcome)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Ingests all that `reader` gives as one finished file, which it first copies to the temporary folder.
    pub async fn reader(&mut self, name: &str, mut reader: impl Read + Send + 'static) -> Result<()> {
        let spool = move || {
            let mut file = tempfile::tempfile()?;
            io::copy(&mut reader, &mut file)?;
            Input::new(file, false)
        };
        self.input(name, cpu::run(spool).await.map_err(|error| unreadable(name, error))?).await
    }

    async fn input(&mut self, name: &str, input: Input) -> Result<()> {
        let (input, mut attempt) = (Arc::new(input), 1);
        loop {
            let published = async {
                match self.file_reader(self.options.buffer_bytes).addition(name, input.clone()).await? {
                    Some((addition, writer)) => self.publish(writer, vec![addition]).await?,
                    None => self.report.files_unchanged += 1,
                }
                Ok(())
            };
            match published.await {
                Err::<_, Error>(error) if error.kind() == ErrorKind::Conflict && attempt < ATTEMPTS => attempt += 1,
                result => break result?,
            }
        }
        Ok(())
    }

    /// Publishes the first files in one commit, and gives their outcomes. It stops when the buffer is full, and at a
    /// file that fails, which may have filled the dictionary.
    async fn together(&mut self, paths: &[&PathBuf]) -> Result<Vec<Result<()>>> {
        let reader = self.file_reader(self.options.buffer_bytes / 2 / FILES_AT_ONCE);
        let read = async |path: &Path| {
            let name = path.display().to_string();
            let input = File::open(path).and_then(|file| Input::new(file, true));
            reader.addition(&name, input.map_err(|error| unreadable(&name, error))?.into()).await
        };
        // Which feature a CSV column is depends on the files before it.
        let are_parquet = paths.iter().all(|path| path.extension().is_some_and(|extension| extension == "parquet"));
        let buffered = AtomicUsize::new(0);
        let mut waiting = paths.iter().map(|path| read(path).boxed()).collect::<Vec<_>>().into_iter();
        let has_room = || buffered.load(Relaxed) <= self.options.buffer_bytes / 2;
        let reads = std::iter::from_fn(|| waiting.next().filter(|_| has_room()));
        let mut reads = stream::iter(reads).buffered(if are_parquet { FILES_AT_ONCE } else { 1 });

        let (mut outcomes, mut additions, mut writers) = (Vec::new(), Vec::new(), Vec::<Writer>::new());
        while let Some(read) = reads.next().await {
            match read {
                Ok(None) => {}
                Ok(Some((addition, writer))) => {
                    buffered.fetch_add(writer.buffered_bytes(), Relaxed);
                    additions.push(addition);
                    writers.push(writer);
                }
                // Only once the files before it are published can it be told what it adds.
                Err(error) if error.kind() == ErrorKind::Conflict && !outcomes.is_empty() => break,
                Err(error) if error.kind() == ErrorKind::Conflict => return Err(error),
                Err(error) => {
                    outcomes.push(Err(error));
                    break;
                }
            }
            outcomes.push(Ok(()));
        }
        drop(reads);
        drop(waiting);
        let unchanged = outcomes.iter().flatten().count() - additions.len();
        if let Some(writer) = writers.into_iter().reduce(Writer::unite) {
            self.publish(writer, additions).await?;
        }
        self.report.files_unchanged += unchanged as u64;
        Ok(outcomes)
    }

    fn file_reader(&self, buffer_bytes: usize) -> FileReader {
        let options = IngestOptions { buffer_bytes, ..self.options.clone() };
        FileReader { stream: self.stream.clone(), options, dictionary: Default::default(), heads: Default::default() }
    }

    async fn publish(&mut self, mut writer: Writer, additions: Vec<Addition>) -> Result<()> {
        let shards: Vec<_> = additions.iter().map(Addition::shard).collect();
        let advance = |stream: &mut StreamSnapshot| additions.iter().try_for_each(|addition| addition.record(stream));
        writer.publish(&shards, self.options.keep_millis, advance).await?;
        let compactions = self.report.files / FILES_BETWEEN_COMPACTIONS;
        for Addition { name, tally, waiting_line, .. } in additions {
            self.report.add_records(tally);
            if let Some(line) = waiting_line {
                (self.options.notify)(&format!(
                    "{name}, line {line}: it is unfinished, so it waits for the next ingest"
                ));
                self.report.lines_waiting += 1;
            }
            *if tally == Default::default() { &mut self.report.files_unchanged } else { &mut self.report.files } += 1;
        }
        if self.report.files / FILES_BETWEEN_COMPACTIONS > compactions {
            self.stream.maintain(MergeEffort::Light, &BTreeSet::new()).await?;
        }
        Ok(())
    }
}
