//! A folder's files under one guess at its columns, as the scanner reads them.

use std::sync::Arc;

use parking_lot::Mutex;
use stats_core::Result;
use stats_lake::field::Kind;
use stats_lake::parquet::Naming;

use super::Folder;
use super::columns::Columns;
use crate::Format;
use crate::named::NamedSchema;
use crate::partitioned::{Groups, PartitionedFile, timeline};
use crate::scan::{
    Cause, Entry, Group, Listing, LiveFile, Opened, Outline, Placement, Plan, ScanRequest, Sink, StoredFile, Version,
    Worker,
};
use crate::timeline::Timeline;

pub(super) struct FolderListing {
    folder: Arc<Folder>,
    plan: Plan,
    groups: Groups,
    guess: NamedSchema,
    columns: Arc<Mutex<Columns>>,
    verdict: Mutex<Verdict>,
}

/// How the guess has fared.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    HoldsSoFar,
    /// A file has other columns or types. The rest of the scan only gathers those of the others.
    Wrong,
    /// The scan is over, and files are now opened only for their rows.
    Held,
}

impl FolderListing {
    pub(super) fn new(
        folder: &Arc<Folder>,
        columns: &Arc<Mutex<Columns>>,
        request: &ScanRequest,
        written_millis: i64,
    ) -> Result<Self> {
        let files = &folder.files;
        let guess = columns.lock().schema(&files.keys);
        let (partition_fields, fields) = guess.fields.split_at(files.keys.len());
        let mixed = fields.iter().filter(|field| field.kind == Kind::Opaque && field.data_type.starts_with("mixed"));
        let mixed = mixed.map(|field| {
            let (name, types) = (&field.name, &field.data_type);
            format!("The files disagree on the type of {name} ({types}), so only its nulls are counted.")
        });
        let outline = Outline {
            timeline: timeline(fields, partition_fields, &files.data, request)?,
            fields: fields.to_vec(),
            partition_fields: partition_fields.to_vec(),
            naming: Naming::by_name(guess.mapping.clone()).into(),
            storage: folder.storage.clone(),
            is_remote: folder.is_remote(),
            has_metadata: false,
            version: Some(Version { id: None, millis: written_millis }),
            settings: String::new(),
            notes: files.notes.iter().cloned().chain(mixed.take(3)).collect(),
        };
        let plan = Plan::new(outline, request);
        let (groups, verdict) = (Groups::of(&files.data, &plan), Mutex::new(Verdict::HoldsSoFar));
        Ok(Self { folder: folder.clone(), plan, groups, guess, columns: columns.clone(), verdict })
    }

    /// Ends the scan, and says whether the guess has held.
    pub(super) fn finish(&self) -> bool {
        std::mem::replace(&mut *self.verdict.lock(), Verdict::Held) != Verdict::Wrong
    }
}

impl Listing for FolderListing {
    type DeleteIndex = ();

    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn groups(&self) -> &[Group] {
        &self.groups.all
    }

    fn read(&self, groups: &[usize], (): &(), sink: &impl Sink) -> Result<()> {
        let mut worker = sink.worker(1);
        self.plan.progress.expect(self.groups.members(groups).map(|(_, members)| members.len()).sum());
        for (task, members) in self.groups.members(groups) {
            for position in members {
                worker.take(task, &FolderEntry { listing: self, file: &self.folder.files.data[*position] })?;
                self.plan.progress.advance();
            }
        }
        Ok(())
    }

    fn open(&self, file: &LiveFile) -> Result<Opened> {
        let folder = &self.folder;
        let position = folder.position_of(&file.stored.location[folder.location.len() + 1..]).unwrap_or_default();
        let Some(parquet) = folder.finished(position, self.plan.open(file))? else {
            return Ok(Opened::Unreadable(Cause::Unfinished));
        };
        let (mut columns, mut verdict) = (self.columns.lock(), self.verdict.lock());
        let has_news = *verdict != Verdict::Held && columns.note(parquet.schema(), folder.age(position));
        if has_news && *verdict == Verdict::HoldsSoFar && columns.schema(&folder.files.keys) != self.guess {
            *verdict = Verdict::Wrong;
        }
        Ok(match *verdict {
            Verdict::Wrong => Opened::Unreadable(Cause::UnknownColumns),
            Verdict::HoldsSoFar | Verdict::Held => Opened::Parquet(parquet),
        })
    }

    fn format(&self, _groups_read: usize) -> Format {
        Format::Parquet { live_files: self.folder.files.data.len() }
    }

    fn explain(&self, cause: Cause, files: &str, example: &str) -> Option<String> {
        Some(match cause {
            Cause::BareFooter => format!(
                "The footers of {files} lack statistics of {example} or other columns, which were read instead. \
                 Writers leave them out for INT96 timestamps, for floats with a NaN, and for some lists and maps."
            ),
            Cause::NoTimePartition => format!(
                "Only the rows can tell the periods of {files} with several times in {example}. Folders named like \
                 ds=2025-08-01 end that."
            ),
            Cause::Unfinished => format!(
                "The figures are unknown in the periods of {files} without a footer, such as {example}. Written to \
                 in the last ten minutes, such a file is taken to be unfinished; after that it is an error."
            ),
            _ => return None,
        })
    }
}

/// A listing says nothing about a file but where it lies.
struct FolderEntry<'a> {
    listing: &'a FolderListing,
    file: &'a PartitionedFile,
}

impl Entry for FolderEntry<'_> {
    fn placement(&self, timeline: &Timeline) -> Placement {
        self.file.placement(&self.listing.plan.partition_fields, timeline)
    }

    fn identity(&self) -> u64 {
        self.file.identity
    }

    fn sequence_number(&self) -> i64 {
        self.file.modified_millis
    }

    fn file(&self) -> StoredFile {
        self.file.stored(&self.listing.plan.partition_fields, self.listing.folder.location_of(self.file))
    }
}
