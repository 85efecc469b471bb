//! Reading what one file adds to a stream, up to the point where it can be published or has to be refused.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::try_join;
use parking_lot::Mutex;
use stats_core::{Error, Result};
use stats_lake::RecordView;
use stats_lake::work::detached;
use tokio::runtime::Handle;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::input::{FileFormat, InputFile, Opening};
use super::known::KnownFiles;
use super::position::{Consumed, Resume};
use super::recipe::folder_salt;
use super::recognize::{Candidate, Recognition, opening_hashes};
use super::source::{SourceReader, unreadable};
use super::source_file::{Access, SourceFile};
use crate::ingest::dictionary::Dictionary;
use crate::ingest::folder_fields::FolderFields;
use crate::ingest::intake::{Intake, ParseQueue, failed_reading};
use crate::ingest::rejects::Reject;
use crate::ingest::shares::Shares;
use crate::ingest::writer::SegmentWriter;
use crate::ingest::{Ingest, IngestOptions, IngestReport};
use crate::storage::{FileId, FileMark, Hours, Place, Prefix};

/// A file that is refused anyway is not read beyond this many bad records.
const MAX_BAD_RECORDS: u64 = 10_000;
/// How many earlier lengths of a growing file are still recognized.
const EARLIER_LENGTHS: usize = 32;
/// Keeps the id of Arrow batches from having the hash of a file with the same bytes. It must never change.
const SOURCE_ID_SEED: u64 = u64::from_le_bytes(*b"arrow id");

/// What a file adds, and what the stream is to remember of it.
pub(super) struct Addition {
    pub file: Arc<SourceFile>,
    pub recognition: Recognition,
    /// The marks with its head when it was read.
    pub seen: Arc<[FileMark]>,
    /// The hours in which the stream had records of the mark that it was recognized by.
    pub held_hours: BTreeSet<i64>,
    pub mark: FileMark,
    pub is_parquet: bool,
    /// Whether its records count, whatever they look like.
    pub always_counts: bool,
    pub shares: Shares,
    /// The sums of its records that format 1 has stored, and has kept no ledger of.
    pub adopted_shares: Shares,
    /// The hours of the records that were just read, and are too old.
    pub outside: BTreeSet<i64>,
    pub tally: IngestReport,
    pub waiting_line: Option<u64>,
}

impl Addition {
    /// The mark that its own takes the place of.
    pub(super) fn old(&self) -> Option<&FileMark> {
        match &self.recognition {
            Recognition::Continues { mark, .. } | Recognition::Replaces(mark) => Some(mark),
            Recognition::New | Recognition::Resembles(_) | Recognition::Copies(..) => None,
        }
    }

    /// Whether all of the file has been read, and not just what it has gained.
    pub(super) fn is_whole(&self) -> bool {
        !matches!(self.recognition, Recognition::Continues { .. } | Recognition::Copies(..))
    }
}

/// A file whose start has been read.
pub(super) struct OpenFile {
    input: Arc<InputFile>,
    opening: Opening,
    view: Option<Arc<RecordView>>,
}

/// `None` for Arrow batches.
pub(super) async fn open(file: Arc<SourceFile>, options: IngestOptions) -> Result<Option<OpenFile>> {
    detached(move |_| {
        let view = match &file.access {
            Access::Batches(_) => return Ok(None),
            Access::InTable(table) => Some(table.view().map_err(|error| failed_reading(&file.name, &error))?.into()),
            _ => None,
        };
        let input = file.open()?;
        let opening = input.opening(&options).map_err(|problem| unreadable(&file.name, problem))?;
        Ok(Some(OpenFile { input, opening, view }))
    })
    .await
}

/// Reads files whose records may be published together.
pub(super) struct FileReader {
    pub ingest: Ingest,
    pub known: Arc<KnownFiles>,
    /// The files share it, so that a feature has the same bit in the rows of each.
    pub dictionary: Mutex<Arc<Dictionary>>,
}

impl FileReader {
    /// What the file adds, with its unpublished records. `None` if not even its mark changes.
    pub(super) async fn addition(
        &self,
        file: Arc<SourceFile>,
        open: Option<OpenFile>,
        buffer_bytes: usize,
    ) -> Result<Option<(Addition, Option<SegmentWriter>)>> {
        if open.as_ref().is_some_and(|open| matches!(open.opening.format, FileFormat::Empty)) {
            (self.ingest.options.notify)(&format!("{} is empty", file.name));
            return Ok(None);
        }
        let (mut addition, open) = self.recognize(file, open).await?;
        let resume = match &addition.recognition {
            Recognition::New | Recognition::Resembles(_) | Recognition::Replaces(_) => None,
            Recognition::Copies(..) => return Ok(Some((addition, None))),
            Recognition::Continues { mark, has_more } => {
                let is_read_again = mark.is_of_format_1() && open.is_some() || self.known.lacks_hours_of(mark);
                if !has_more && !is_read_again {
                    let has_moved = mark.place != addition.mark.place;
                    return Ok(has_moved.then_some((addition, None)));
                }
                Some(Resume {
                    prefix: mark.prefix,
                    held_hours: is_read_again.then(|| addition.held_hours.clone().into()),
                })
            }
        };
        tracing::debug!(source = addition.file.name, known_bytes = resume.as_ref().map(|it| it.prefix.len), "reading");
        let dictionary = self.dictionary.lock().clone();
        let features_before = dictionary.len();
        let mut intake =
            Intake::new(&self.ingest, &addition.file.name, dictionary.clone(), self.known.snapshot.window());
        intake.writer = SegmentWriter::new(&self.ingest.stream, dictionary.clone(), buffer_bytes);
        if let Err(error) = self.read(&mut addition, open, resume, &mut intake).await {
            intake.discard().await;
            if dictionary.len() > features_before {
                // Its names must not count towards the limit of the files after it.
                *self.dictionary.lock() = Dictionary::new(&dictionary.features()[..features_before]).into();
            }
            return Err(error);
        }
        Ok(Some((addition, Some(intake.writer))))
    }

    /// An addition without any records yet.
    async fn recognize(&self, file: Arc<SourceFile>, open: Option<OpenFile>) -> Result<(Addition, Option<OpenFile>)> {
        // Batches have no bytes to be known by. They are remembered as a file of no length, with the hash of their id.
        let of_batches = Prefix { len: 0, hash: xxh3_128_with_seed(file.name.as_bytes(), SOURCE_ID_SEED) };
        let head = open.as_ref().map_or(of_batches.hash as u64, |open| open.opening.head);
        let seen = self.known.with_head(head).await?;
        let as_new = self.ingest.options.as_new;
        let (recognition, open) = if seen.is_empty() {
            (Recognition::New, open)
        } else {
            let (known, file, seen) = (self.known.clone(), file.clone(), seen.clone());
            let recognize = move |_: &_| {
                let candidate = Candidate { known: &known, file: &file, marks: &seen, as_new };
                let recognition = match (&open, seen.iter().find(|mark| mark.prefix == of_batches)) {
                    (Some(open), _) => candidate.recognize(&open.input, &open.opening)?,
                    (None, Some(mark)) => candidate.same_file(mark, 0)?,
                    (None, None) => Recognition::New,
                };
                Ok((recognition, open))
            };
            detached(recognize).await?
        };
        let opening = |len| open.as_ref().map(|open| opening_hashes(&open.opening.bytes, len)).unwrap_or_default();
        let recipe = self.known.options.recipe_for(&file);
        let new = FileMark { id: FileId::new(head), head, place: file.place.clone(), recipe, ..FileMark::default() };
        let (mark, held_hours) = match &recognition {
            Recognition::New | Recognition::Resembles(_) => (FileMark { prefix: of_batches, ..new }, BTreeSet::new()),
            Recognition::Replaces(old) => (FileMark { prefix: of_batches, ..new }, self.known.held_hours(old)),
            Recognition::Copies(original, prefix) => {
                let hours = original.hours.clone();
                let copy = FileMark { prefix: *prefix, opening: opening(prefix.len), hours, is_copy: true, ..new };
                (copy, self.known.held_hours(original))
            }
            Recognition::Continues { mark: old, .. } => (continuation(old, new), self.known.held_hours(old)),
        };
        let addition = Addition {
            file,
            recognition,
            seen,
            held_hours,
            mark,
            is_parquet: open.as_ref().is_some_and(|open| matches!(open.opening.format, FileFormat::Parquet)),
            always_counts: as_new || open.is_none(),
            shares: Shares::new(),
            adopted_shares: Shares::new(),
            outside: BTreeSet::new(),
            tally: IngestReport::default(),
            waiting_line: None,
        };
        Ok((addition, open))
    }

    /// Takes the file's new records into `intake`, and notes them in `addition`.
    async fn read(
        &self,
        addition: &mut Addition,
        open: Option<OpenFile>,
        resume: Option<Resume>,
        intake: &mut Intake,
    ) -> Result<()> {
        let file = addition.file.clone();
        let view = open.as_ref().and_then(|open| open.view.clone());
        let values = view.as_ref().map_or(&file.folder_values, |view| &view.constants);
        let folder = FolderFields::new(values, &self.ingest.options, &intake.rules.dictionary);
        intake.rules.folder = folder.map_err(|error| failed_reading(&file.name, &error))?.into();
        intake.rules.share_salt = Some(folder_salt(&file));
        intake.writer.owner = addition.mark.id;

        let opening = open.as_ref().map(|open| open.opening.bytes.clone()).unwrap_or_default();
        let prefix = addition.mark.prefix;
        let read = move |source: &SourceReader| match (open, &file.access) {
            (Some(open), _) => source.read(&open.input, open.opening.format, resume),
            (None, Access::Batches(batches)) if let Some(batches) = batches.lock().take() => {
                source.read_arrow(batches, resume).map(|()| Consumed { prefix, waiting_line: None })
            }
            (None, _) => Err(Error::conflict(format!("another process changed the hours of {} first", file.name))),
        };
        let consumed = self.take_in(&addition.file.name, view, read, intake).await?;
        addition.note_reading(consumed, &opening, intake);
        Ok(())
    }

    /// Runs `read` on a thread of its own, and takes in what it finds, unless the file has to be refused.
    async fn take_in(
        &self,
        name: &str,
        view: Option<Arc<RecordView>>,
        read: impl FnOnce(&SourceReader) -> Result<Consumed> + Send + 'static,
        intake: &mut Intake,
    ) -> Result<Consumed> {
        let (jobs, mut parsed) = ParseQueue::channel();
        let notify = self.ingest.options.notify.clone();
        let source = SourceReader { name: name.to_owned(), notify, rules: intake.rules.clone(), jobs, view };
        let runtime = Handle::current();
        let reading = detached(move |_| {
            // The thread starts the jobs that parse, which needs the runtime.
            let _context = runtime.enter();
            read(&source)
        });
        let taking = async {
            let mut is_cut_short = false;
            while !is_cut_short && let Some(job) = parsed.recv().await {
                intake.take(job).await?;
                is_cut_short = intake.is_refused() && intake.tally.malformed >= MAX_BAD_RECORDS;
            }
            drop(parsed);
            Ok::<_, Error>(is_cut_short)
        };
        // If reading fails, the pieces before the failure are still taken, so that their bad records are reported.
        let (consumed, is_cut_short) = try_join(reading.map(Ok), taking).await?;
        let consumed = consumed?;
        match intake.first_reject.as_ref().filter(|_| intake.is_refused()) {
            Some(first) => Err(self.refusal(name, intake, first, is_cut_short)),
            None => Ok(consumed),
        }
    }

    fn refusal(&self, name: &str, intake: &Intake, first: &Reject, is_cut_short: bool) -> Error {
        let at_least = if is_cut_short { "at least " } else { "" };
        let listed = self.ingest.options.rejects.as_ref().map(|path| format!(", listed in {}", path.display()));
        let refusal = Error::invalid(format!(
            "nothing of {name} was stored\nmalformed records: {at_least}{}{}; the first is {}: {}",
            intake.tally.malformed,
            listed.unwrap_or_default(),
            first.place,
            first.reason
        ));
        intake.remedies().into_iter().fold(refusal, Error::with_hint)
    }
}

/// The mark of a file that continues `old`. `new` is the one that it would get as a new file.
fn continuation(old: &FileMark, new: FileMark) -> FileMark {
    match (old.is_of_format_1(), new.place) {
        (true, place) => FileMark { id: new.id, place, recipe: new.recipe, ..old.clone() },
        (false, Some(place)) => FileMark { place: Some(place), ..old.clone() },
        (false, None) => old.clone(),
    }
}

impl Addition {
    fn note_reading(&mut self, Consumed { prefix, waiting_line }: Consumed, opening: &[u8], intake: &mut Intake) {
        self.shares = std::mem::take(&mut intake.shares);
        if self.old().is_some_and(FileMark::is_of_format_1) {
            // Format 1 kept only the span of its hours.
            self.mark.hours = Hours::default();
            self.adopted_shares = std::mem::take(&mut intake.held_shares);
        }
        let is_whole = self.is_whole();
        let mark = &mut self.mark;
        let hours = self.shares.keys().chain(self.adopted_shares.keys()).chain(&intake.outside);
        mark.hours = std::mem::take(&mut mark.hours).with(hours.copied());
        if !is_whole && mark.prefix != prefix {
            mark.earlier.push(mark.prefix);
            mark.earlier.drain(..mark.earlier.len().saturating_sub(EARLIER_LENGTHS));
        }
        mark.prefix = prefix;
        mark.opening = opening_hashes(opening, prefix.len);
        if waiting_line.is_some() || self.file.place.is_none() {
            // The file has to be opened next time, even if it stays as it is.
            mark.place = mark.place.take().map(|place| Place { version: None, ..place });
        }
        self.outside = std::mem::take(&mut intake.outside);
        self.waiting_line = waiting_line;
        self.tally = intake.take_tally();
    }
}
