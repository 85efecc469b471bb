//! Files that are read one after another, and then published in one commit.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use stats_core::{Error, Result};

use super::addition::{self, Addition, FileReader};
use super::known::KnownFiles;
use super::source_file::SourceFile;
use crate::cpu;
use crate::ingest::Ingest;
use crate::ingest::dictionary::Dictionary;
use crate::ingest::writer::SegmentWriter;
use crate::storage::StreamSnapshot;

/// A larger file keeps all cores busy by itself.
const SMALL_FILE_BYTES: u64 = 32 << 20;
const FILES_PER_GROUP: usize = 256;
const FILES_AT_ONCE: usize = 3;
/// Opening a remote file downloads it, which mostly is waiting.
const OPENED_AHEAD: usize = 8;

pub(super) struct Batch {
    reader: FileReader,
    pub writer: SegmentWriter,
    /// Every file in turn, with the error if it was refused.
    pub outcomes: Vec<(Arc<SourceFile>, Result<()>)>,
    pub additions: Vec<Arc<Addition>>,
    /// Those that were refused after they had been read. Their records are still among the writer's.
    pub withdrawn: Vec<Arc<Addition>>,
    /// The records of files that are left for a later ingest, since only this clock says that they are too old.
    pub postponed_records: u64,
}

/// Cuts `files` into runs of small files, and large files that stand alone.
pub(super) fn groups(files: Vec<Arc<SourceFile>>) -> Vec<Vec<Arc<SourceFile>>> {
    cpu::batches(files, FILES_PER_GROUP, |file| if file.size <= SMALL_FILE_BYTES { 1 } else { FILES_PER_GROUP })
}

fn is_in_doubt(addition: &Addition, stream: &StreamSnapshot) -> bool {
    let mut marks = addition.old().into_iter().chain([&addition.mark]);
    addition.shares.is_empty() && marks.any(|mark| mark.is_in_doubt(stream))
}

impl Batch {
    pub(super) fn new(ingest: &Ingest, known: Arc<KnownFiles>) -> Self {
        let dictionary = Arc::new(Dictionary::new(known.snapshot.taken_names()));
        Self {
            writer: SegmentWriter::new(&ingest.stream, dictionary.clone(), ingest.options.buffer_bytes / 2),
            reader: FileReader { ingest: ingest.clone(), known, dictionary: dictionary.into() },
            outcomes: Vec::new(),
            additions: Vec::new(),
            withdrawn: Vec::new(),
            postponed_records: 0,
        }
    }

    pub(super) fn known(&self) -> &Arc<KnownFiles> {
        &self.reader.known
    }

    /// Reads one of the [`groups`]. It fails only on what would hit the next file too.
    pub(super) async fn read(
        &mut self,
        files: &[Arc<SourceFile>],
        is_unchanged: impl Fn(&SourceFile) -> bool,
    ) -> Result<()> {
        let reader = &self.reader;
        let options = &reader.ingest.options;
        let changed: Vec<_> = files.iter().filter(|file| !is_unchanged(file)).cloned().collect();
        // Only Parquet files are read side by side. Which feature a CSV column names depends on the files before it.
        let at_once = if changed.iter().all(|file| file.name.ends_with(".parquet")) { FILES_AT_ONCE } else { 1 };
        let mut buffer_bytes = options.buffer_bytes / 2 / at_once;
        if changed.iter().any(|file| file.size > SMALL_FILE_BYTES) {
            self.writer.flush().await?;
            buffer_bytes = options.buffer_bytes;
        }
        let open =
            |file: Arc<SourceFile>| addition::open(file.clone(), options.clone()).map(|open| (file, open)).boxed();
        let read =
            |(file, open): (_, Result<_>)| async move { reader.addition(file, open?, buffer_bytes).await }.boxed();
        let openings: Vec<_> = changed.iter().cloned().map(open).collect();
        let mut reads = stream::iter(openings).buffered(OPENED_AHEAD).map(read).buffered(at_once).boxed();
        for file in files {
            let read = if is_unchanged(file) { None } else { reads.next().await };
            let outcome = match read.unwrap_or(Ok(None)) {
                Err(error) if error.is_outage() => return Err(error),
                Err(error) => Err(error),
                Ok(None) => Ok(()),
                Ok(Some((addition, _))) if is_in_doubt(&addition, &reader.known.snapshot) => {
                    self.postponed_records += addition.tally.outside_retention;
                    Ok(())
                }
                Ok(Some((addition, writer))) => {
                    self.additions.push(addition.into());
                    if let Some(writer) = writer {
                        self.writer.absorb(writer).await?;
                    }
                    Ok(())
                }
            };
            self.outcomes.push((file.clone(), outcome));
        }
        Ok(())
    }

    /// Takes back the additions for which there is a `reason`.
    pub(super) fn refuse(&mut self, reason: impl Fn(&Addition) -> Option<Error>) {
        let mut errors = foldhash::HashMap::default();
        for addition in std::mem::take(&mut self.additions) {
            match reason(&addition) {
                Some(error) => {
                    errors.insert(Arc::as_ptr(&addition.file), error);
                    self.withdrawn.push(addition);
                }
                None => self.additions.push(addition),
            }
        }
        for (file, outcome) in &mut self.outcomes {
            if let Some(error) = errors.remove(&Arc::as_ptr(file)) {
                *outcome = Err(error);
            }
        }
    }

    pub(super) fn refused_files(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.outcomes.iter().filter(|(_, outcome)| outcome.is_err()).map(|(file, _)| file)
    }
}
