//! Ingesting files: each adds only what no earlier ingest of the same contents has added.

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

use self::input::{Format, Input, Opening};
use self::marks::Recognition;
use self::source::{Consumed, Resume, Source, unreadable};
use super::Ingest;
use super::intake::{Intake, Jobs};
use crate::storage::{FileMark, Parts, Snapshot};
use crate::upkeep::policy::Effort;
use crate::{Error, Result, cpu};

/// A file that is refused anyway is not read beyond this many bad records.
const MAX_BAD_RECORDS: u64 = 10_000;
/// How often to start a file again when another process publishes part of it first.
const ATTEMPTS: usize = 5;
const LARGE_FILE_BYTES: u64 = 32 << 20;
const FILES_BETWEEN_COMPACTIONS: u64 = 32;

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
            return Err(Error::Invalid(format!("{name} has no .jsonl, .csv or .parquet files")));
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
        let input = Arc::new(input);
        let mut attempt = 1;
        loop {
            match self.try_input(name, input.clone()).await {
                Err(Error::Conflict(_)) if attempt < ATTEMPTS => attempt += 1,
                result => return result,
            }
        }
    }

    async fn try_input(&mut self, name: &str, input: Arc<Input>) -> Result<()> {
        let (opened, fields) = (input.clone(), self.options.fields.clone());
        let opening = cpu::run(move || opened.opening(&fields)).await.map_err(|problem| unreadable(name, problem))?;
        if matches!(opening.format, Format::Empty) {
            (self.options.notify)(&format!("{name} is empty"));
            self.report.files_unchanged += 1;
            return Ok(());
        }
        let (head, shard) = (opening.head, opening.head as u8);
        let marks_in = |stream: &Snapshot| -> Vec<FileMark> {
            stream.files.get(&shard).into_iter().flatten().filter(|mark| mark.head == head).cloned().collect()
        };
        let snapshot = self.stream.snapshot(Parts { files: &|other| other == shard, ..Parts::NAMES }).await?;
        let (seen, window) = (marks_in(&snapshot), snapshot.window());
        let (old, has_more) = self.recognize(name, &input, &opening, &seen).await?;
        let resume =
            old.as_ref().map(|old| Resume { len: old.len, hash: old.hash, gaps: marks::fillable_gaps(old, &window) });
        if !has_more && resume.as_ref().is_some_and(|resume| resume.gaps.is_empty()) {
            self.report.files_unchanged += 1;
            return Ok(());
        }

        let mut intake = Intake::new(&self.stream, &self.options, name, &snapshot, false);
        let consumed = match self.read(name, input, opening.format, resume, &mut intake).await {
            Ok(consumed) => consumed,
            Err(error) => {
                intake.discard().await;
                return Err(error);
            }
        };

        let hours = intake.writer.hours();
        let ends = || hours.iter().copied().chain(old.iter().flat_map(|old| [*old.hours.start(), *old.hours.end()]));
        // A file that has given the stream nothing needs no mark.
        let mark = ends().min().zip(ends().max()).map(|(first, last)| FileMark {
            head,
            len: consumed.len,
            hash: consumed.hash,
            opening: marks::opening_hashes(&opening.bytes, consumed.len),
            hours: first..=last,
            gaps: marks::gaps_left(old.as_ref(), intake.outside.clone(), &window),
            grown: false,
        });
        let advance = |stream: &mut Snapshot| {
            if marks_in(stream) != seen {
                return Err(Error::Conflict(format!("other processes keep ingesting {name} first")));
            }
            if let Some(mark) = &mark {
                marks::record(stream.files.entry(shard).or_default(), old.as_ref(), mark.clone());
            }
            Ok(())
        };
        let published = intake.publish(Some(shard), advance).await?;
        if consumed.len > LARGE_FILE_BYTES {
            cpu::run(return_freed_memory).await;
        }
        self.report.add_records(published);
        if let Some(line) = consumed.waiting_line {
            (self.options.notify)(&format!("{name}, line {line}: it is unfinished, so it waits for the next ingest"));
            self.report.lines_waiting += 1;
        }
        if published == Default::default() {
            self.report.files_unchanged += 1;
            return Ok(());
        }
        self.report.files += 1;
        if self.report.files.is_multiple_of(FILES_BETWEEN_COMPACTIONS) {
            self.stream.tidy(Effort::Light, &BTreeSet::new()).await?;
        }
        Ok(())
    }

    /// The mark that the file continues, and whether it has bytes beyond that.
    async fn recognize(
        &self,
        name: &str,
        input: &Arc<Input>,
        opening: &Opening,
        seen: &[FileMark],
    ) -> Result<(Option<FileMark>, bool)> {
        let (input, bytes, seen) = (input.clone(), opening.bytes.clone(), seen.to_vec());
        let recognition = cpu::run(move || marks::recognize(input.contents()?, &bytes, &seen)).await;
        match recognition.map_err(|error| unreadable(name, error))? {
            Recognition::Known { mark, has_more } => return Ok((Some(mark), has_more)),
            // Different Parquet files may well start alike.
            _ if self.options.as_new || matches!(opening.format, Format::Parquet) => {}
            Recognition::New => {}
            Recognition::Similar => (self.options.notify)(&format!(
                "{name} has the same first record as a file ingested before, but then differs, so all of it counts as new"
            )),
            Recognition::Copy => {
                return Err(Error::Invalid(format!(
                    "{name} starts like a file ingested before, but is shorter or differs later, so some records would \
                     count twice; delete that file's hours first, or pass --as-new if these really are other records"
                )));
            }
        }
        Ok((None, true))
    }

    /// Takes the file's new records into `intake`, unless the file has to be refused.
    async fn read(
        &self,
        name: &str,
        input: Arc<Input>,
        format: Format,
        resume: Option<Resume>,
        intake: &mut Intake,
    ) -> Result<Consumed> {
        let (jobs, mut parsed) = Jobs::channel();
        let source =
            Source { name: name.to_owned(), notify: self.options.notify.clone(), rules: intake.rules.clone(), jobs };
        let reader = tokio::task::spawn_blocking(move || source.read(&input, format, resume));
        let mut is_cut_short = false;
        while !is_cut_short && let Some(job) = parsed.recv().await {
            intake.take(job).await?;
            is_cut_short =
                intake.is_refused() && intake.tally.malformed + intake.tally.outside_retention >= MAX_BAD_RECORDS;
        }
        drop(parsed);
        let consumed = cpu::join(reader).await?;
        if intake.is_refused() { Err(self.refusal(name, intake, is_cut_short)) } else { Ok(consumed) }
    }

    fn refusal(&self, name: &str, intake: &Intake, is_cut_short: bool) -> Error {
        let at_least = if is_cut_short { "at least " } else { "" };
        let mut causes = Vec::new();
        if let Some(first) = &intake.first_reject {
            let listed = self.options.rejects.as_ref().map(|path| format!(", listed in {}", path.display()));
            causes.push(format!(
                "malformed records: {at_least}{}{}; the first is {}: {}",
                intake.tally.malformed,
                listed.unwrap_or_default(),
                first.place,
                first.reason
            ));
        }
        if let Some(example) = intake.outside.as_ref().map(|hours| *hours.start()) {
            let time =
                chrono::DateTime::from_timestamp_millis(example).map_or(example.to_string(), |time| time.to_string());
            causes.push(format!(
                "records older than the store's retention: {at_least}{}, the oldest in the hour of {time}; \
                 `featwatch store set --retention` lengthens it",
                intake.tally.outside_retention
            ));
        }
        Error::Invalid(format!(
            "nothing of {name} was stored; --skip-bad stores its good records\n{}",
            causes.join("\n")
        ))
    }
}

/// glibc keeps freed memory with the thread that had it. Other threads read the next file, so over many large ones an
/// ingest would hold twice what it uses.
fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "the call has no safe wrapper")]
    // SAFETY: it takes an integer, and touches only free memory, under the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
