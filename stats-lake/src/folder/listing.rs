//! A folder's files under one guess at its columns. Each file is one part of the listing.

use std::sync::Arc;

use parking_lot::Mutex;
use stats_core::{Error, Result, Scalar};
use tracing::debug;

use super::columns::Columns;
use super::job_marks::JobState;
use super::table::Folder;
use crate::field::{Field, FieldKind};
use crate::files::{
    FileMetadata, Lister, Opened, Outline, Part, Partition, PartitionKey, Sink, StoredFile, TableFormat, Unreadable,
    Version, Worker,
};
use crate::named::NamedSchema;
use crate::parquet::Naming;
use crate::partitioned::{TextPartition, sample_values};
use crate::progress::Meter;
use crate::work::Abandoned;

/// At most this many columns get a note that the files disagree on their type.
const MAX_MIXED_NOTES: usize = 3;

pub(crate) struct FolderListing {
    folder: Arc<Folder>,
    outline: Outline,
    guess: NamedSchema,
    /// The columns of every file that has been opened, under this guess or an earlier one.
    seen: Arc<Mutex<Columns>>,
    state: Mutex<GuessState>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum GuessState {
    /// No file has contradicted the guess so far.
    Open,
    /// A file has other columns or types. Further files are opened only to gather their columns for the next guess.
    Wrong,
    /// The guess has been accepted, and files are no longer compared with it.
    Accepted,
}

impl FolderListing {
    /// Guesses the columns from the newest file, and from the `witnesses` that are still there or else a few others.
    pub(crate) fn guess(folder: &Arc<Folder>, witnesses: Option<&[String]>, abandoned: &Abandoned) -> Result<Self> {
        let seen = Arc::default();
        folder.note_columns(&folder.files_to_guess_from(witnesses), &seen, abandoned)?;
        Ok(Self::new(folder, &seen))
    }

    fn new(folder: &Arc<Folder>, seen: &Arc<Mutex<Columns>>) -> Self {
        let files = &folder.files;
        let guess = seen.lock().schema(&files.keys);
        let (partition_fields, fields) = guess.fields.split_at(files.keys.len());
        let mixed =
            fields.iter().filter(|field| field.kind == FieldKind::Opaque && field.data_type.starts_with("mixed"));
        let mixed = mixed.map(|Field { name, data_type, .. }| {
            format!("The files disagree on the type of {name} ({data_type}), so only its nulls are counted.")
        });
        let written = files.data.iter().map(|data| data.file.modified_millis).max().unwrap_or(0);
        let mut outline = Outline {
            format: if folder.is_in_memory() { TableFormat::Batches } else { TableFormat::Folder },
            fields: fields.to_vec(),
            partition_fields: partition_fields.to_vec(),
            partition_keys: PartitionKey::identities(partition_fields),
            counted_columns: fields.len(),
            version: Some(Version { id: None, millis: written }),
            is_remote: folder.is_remote(),
            properties: Default::default(),
            notes: files.notes.iter().cloned().chain(mixed.take(MAX_MIXED_NOTES)).collect(),
            naming: Naming::by_name(guess.mapping.clone()).into(),
            storage: folder.storage.clone(),
        };
        if let Some(destination) = &folder.destination {
            destination.adopt(&mut outline, &guess);
        }
        Self { folder: folder.clone(), outline, guess, seen: seen.clone(), state: Mutex::new(GuessState::Open) }
    }

    pub(crate) fn with_all_columns(&self, abandoned: &Abandoned) -> Result<Self> {
        debug!(files = self.part_count(), "reading every footer for the folder's columns");
        self.folder.note_columns(&(0..self.part_count()).collect::<Vec<_>>(), &self.seen, abandoned)?;
        Ok(Self::new(&self.folder, &self.seen))
    }

    pub(crate) fn revise(&self) -> Option<Self> {
        let was_wrong = std::mem::replace(&mut *self.state.lock(), GuessState::Accepted) == GuessState::Wrong;
        was_wrong.then(|| Self::new(&self.folder, &self.seen))
    }

    pub(crate) fn witnesses(&self) -> Vec<String> {
        let positions = self.seen.lock().witnesses();
        positions.into_iter().map(|position| self.folder.files.data[position].path.clone()).collect()
    }

    pub(crate) fn visit_job_states(&self, mut visit: impl FnMut(&dyn Partition, JobState)) {
        for (values, state) in &self.folder.files.job_states {
            visit(&TextPartition::new(&self.outline.partition_fields, values), *state);
        }
    }

    pub(crate) fn read(&self, parts: &[(usize, usize)], sink: &impl Sink, progress: &Meter) -> Result<()> {
        let mut worker = sink.worker(1);
        progress.expect(parts.len());
        for (tag, position) in parts {
            let locate = || self.folder.location_of(*position);
            let file = &self.folder.files.data[*position].file;
            worker.take(*tag, &file.entry(&self.outline.partition_fields, locate, NoMetadata))?;
            progress.advance();
        }
        Ok(())
    }
}

impl Lister for FolderListing {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn part_count(&self) -> usize {
        self.folder.files.data.len()
    }

    fn part(&self, position: usize) -> Part {
        self.folder.files.data[position].file.part()
    }

    fn with_partition(&self, position: usize, visit: &mut dyn FnMut(&dyn Partition)) {
        visit(&self.folder.files.data[position].file.partition(&self.outline.partition_fields));
    }

    fn sample_values(&self, field: &Field, enough: usize) -> Result<Vec<Scalar<'static>>> {
        let files = self.folder.files.data.iter().map(|data| &data.file);
        Ok(sample_values(files, &self.outline.partition_fields, field, enough))
    }

    fn open(&self, file: &StoredFile) -> Result<Opened> {
        let folder = &self.folder;
        let position = file.location.get(folder.location.len() + 1..).and_then(|path| folder.position_of(path));
        let position = position.ok_or_else(|| Error::invalid("it is not among the folder's files"))?;
        let Some(parquet) = folder.unless_unfinished(position, self.outline.open_parquet(&file.location))? else {
            return Ok(Opened::Unreadable(Unreadable::Unfinished));
        };
        let mut seen = self.seen.lock();
        let mut state = self.state.lock();
        let has_news = *state != GuessState::Accepted && seen.note(parquet.schema(), folder.recency(position));
        if has_news && *state == GuessState::Open && seen.schema(&folder.files.keys) != self.guess {
            debug!(file = file.location, "the file has other columns than were guessed");
            *state = GuessState::Wrong;
        }
        Ok(match *state {
            GuessState::Wrong => Opened::Unreadable(Unreadable::UnknownColumns),
            GuessState::Open | GuessState::Accepted => Opened::Parquet(parquet),
        })
    }
}

/// A folder says nothing about the rows of its files.
struct NoMetadata;

impl FileMetadata for NoMetadata {}
