//! Making a stream mirror its sources: listing them, and reading and publishing their files batch by batch.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use stats_core::{ErrorKind, Result};

use super::batch::{self, Batch};
use super::inventory::{Inventory, Source};
use super::known::KnownFiles;
use super::source_file::SourceFile;
use crate::ingest::Ingest;
use crate::storage::make_way;
use crate::storage::merge_policy::MergeEffort;

/// How often to start again without progress, when another process publishes part of the same files first.
const ATTEMPTS: u32 = 10;
/// How much work a killed ingest loses, if its files only add to the stream.
const BATCH_TIME: Duration = Duration::from_secs(10);

pub(super) type OnOutcome<'a> = &'a mut (dyn FnMut(Result<()>) -> Result<()> + Send);

impl Ingest {
    pub(super) async fn mirror(&mut self, sources: &[Source<'_>], on_outcome: OnOutcome<'_>) -> Result<()> {
        let mut settled = HashSet::default();
        let mut attempt = 1;
        loop {
            let settled_before = settled.len();
            match self.mirror_once(sources, &mut settled, on_outcome).await {
                Err(error) if error.kind() == ErrorKind::Conflict && attempt < ATTEMPTS => {
                    tracing::debug!(attempt, %error, "listing and reading the files again");
                    make_way(attempt).await;
                    attempt += u32::from(settled.len() == settled_before);
                }
                result => return result,
            }
        }
    }

    /// `settled` has the names of the files whose outcome has been told.
    async fn mirror_once(
        &mut self,
        sources: &[Source<'_>],
        settled: &mut HashSet<String>,
        on_outcome: OnOutcome<'_>,
    ) -> Result<()> {
        let listed_at = self.stream.catch_up_with_expiry().await?;
        let inventory = Arc::new(Inventory::list(sources, listed_at, &self.options.notify).await?);
        let first_known = Arc::new(KnownFiles::read(self, inventory.clone()).await?);
        first_known.refuse_empty_folders()?;
        let unchanged = first_known.unchanged(self.options.as_new)?;
        let is_unchanged = |file: &SourceFile| file.location().is_some_and(|location| unchanged.contains(location));
        let is_one_batch = first_known.may_be_rewritten();

        let waiting = inventory.files.iter().filter(|file| !settled.contains(&file.name)).cloned().collect();
        let mut groups = batch::groups(waiting).into_iter();
        let mut known = first_known.clone();
        loop {
            let mut batch = Batch::new(self, known);
            let started = Instant::now();
            while (is_one_batch || started.elapsed() < BATCH_TIME)
                && let Some(group) = groups.next()
            {
                if let Err(error) = batch.read(&group, is_unchanged).await {
                    batch.writer.discard().await;
                    return Err(error);
                }
            }
            let is_last = groups.len() == 0;
            let other_refusals = self.publish(&mut batch, is_last).await?;
            for (file, outcome) in batch.outcomes {
                settled.insert(file.name.clone());
                on_outcome(outcome)?;
            }
            other_refusals.into_iter().try_for_each(|error| on_outcome(Err(error)))?;
            if is_last {
                return Ok(());
            }
            self.stream.maintain(MergeEffort::Light, &BTreeSet::new()).await?;
            known = KnownFiles::read(self, inventory.clone()).await?.into();
        }
    }
}
