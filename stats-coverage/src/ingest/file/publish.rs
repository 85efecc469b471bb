//! Publishing a batch of files: getting a verdict on them, preparing what it asks for, and committing that.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use stats_core::time::format_minute;
use stats_core::{Error, Result};
use stats_lake::work::detached;

use super::batch::Batch;
use super::change::Change;
use super::overlap::{Refusal, Refused, Scene, Verdict, dropped_from_tables};
use super::recognize::Recognition;
use crate::ingest::Ingest;
use crate::ingest::staged::{StagedRecords, is_refusal};
use crate::storage::{ATTEMPTS, FileId, FileMark, ObjectRef, Staging, make_way, overcrowded};
use crate::upkeep::Removed;

/// What a batch's refusals have left behind.
#[derive(Default)]
struct Setbacks {
    /// Earlier files that must stay as they are.
    earlier: HashSet<FileId>,
    /// Tables that are left as they were, each with the reason.
    tables: HashMap<u64, Error>,
}

enum Attempt {
    Published,
    Refused(Vec<Refusal>),
    /// Another writer has changed what the verdict rested on.
    Overtaken,
}

impl Ingest {
    /// Files that turn out to be refused get that outcome in `batch`. It returns the refusals of tables that have no
    /// such file.
    pub(super) async fn publish(&mut self, batch: &mut Batch, is_last: bool) -> Result<Vec<Error>> {
        let flushed = batch.writer.flush().await;
        let staged = batch.writer.take_staged();
        let published = match flushed {
            Ok(()) => self.settle(batch, &staged, is_last).await,
            Err(error) => Err(error),
        };
        if published.as_ref().is_err_and(is_refusal) {
            staged.discard(&self.stream).await;
        }
        published
    }

    async fn settle(&mut self, batch: &mut Batch, staged: &StagedRecords, is_last: bool) -> Result<Vec<Error>> {
        let mut setbacks = Setbacks::default();
        let mut attempt = 0;
        while attempt < ATTEMPTS {
            let dropped = setbacks.leave_troubled_tables(batch);
            let scene = Arc::new(Scene::read(&self.stream, batch, &dropped).await?);
            match self.attempt(batch, &scene, staged, &dropped, &setbacks, is_last).await? {
                Attempt::Published => {
                    let told: HashSet<_> = batch.refused_files().filter_map(|file| file.table()).collect();
                    return Ok(setbacks
                        .tables
                        .into_iter()
                        .filter(|(table, _)| !told.contains(table))
                        .map(|it| it.1)
                        .collect());
                }
                Attempt::Refused(refusals) => setbacks.carry_out(&refusals, batch, &scene)?,
                Attempt::Overtaken => {
                    make_way(attempt).await;
                    attempt += 1;
                }
            }
        }
        Err(overcrowded())
    }

    async fn attempt(
        &mut self,
        batch: &Batch,
        scene: &Arc<Scene>,
        staged: &StagedRecords,
        dropped: &[FileMark],
        setbacks: &Setbacks,
        is_last: bool,
    ) -> Result<Attempt> {
        let (judged, options) = (scene.clone(), self.options.clone());
        let mut verdict = detached(move |_| Ok(Verdict::on(&judged, &options))).await?;
        if !verdict.refusals.is_empty() {
            return Ok(Attempt::Refused(std::mem::take(&mut verdict.refusals)));
        }
        let mut departed = scene.departed(is_last);
        departed.retain(|mark| !setbacks.earlier.contains(&mark.id));
        let mut change = Change::new(scene, &verdict, &self.options, dropped, departed);
        let staging = Staging::new(&scene.stream.root, scene.stream.now);
        let mut written = Vec::new();
        let outcome = match self.prepare(batch, staging, staged, &mut change, &mut written).await? {
            Some(outcome) => Ok(outcome),
            None => change.commit(&self.stream, staging).await.map(|is_done| match is_done {
                true => Attempt::Published,
                false => Attempt::Overtaken,
            }),
        };
        match &outcome {
            Ok(Attempt::Published) => {
                let kept: HashSet<_> = change.objects().collect();
                written.extend(staged.objects());
                written.retain(|object| !kept.contains(object));
                change.report(batch, &mut self.report);
            }
            Err(error) if !is_refusal(error) => written.clear(),
            _ => {}
        }
        staging.discard(&*self.stream.store, &written).await;
        outcome
    }

    /// Writes the segments that are left once the replaced and the uncounted records are out. It gives an outcome only
    /// if that cannot be done. `written` gets the new objects.
    async fn prepare(
        &self,
        batch: &Batch,
        staging: Staging,
        staged: &StagedRecords,
        change: &mut Change<'_>,
        written: &mut Vec<ObjectRef>,
    ) -> Result<Option<Attempt>> {
        let Change { scene, verdict, .. } = *change;
        let mut uncounted = verdict.copied.clone();
        for (hour, files) in &verdict.replaced.0 {
            let rows = scene.stored_shares(*hour).filter(|(id, _)| files.contains(id)).map(|(_, it)| it.rows).sum();
            match self.stream.remove(staging, (*hour, &scene.stream.hours[hour]), files, rows).await? {
                Removed::Done(removal) => {
                    written.extend(removal.written());
                    change.removals.insert(*hour, removal);
                }
                // The stored records are the same as the new ones, so they can stay and stand for them.
                Removed::Inseparable if verdict.same_old.0.get(hour) == Some(files) => {
                    uncounted.add(*hour, verdict.same_new.0[hour].iter().copied());
                }
                Removed::Inseparable => return Ok(Some(Attempt::Refused(vec![inseparable(*hour)]))),
                Removed::Overtaken => return Ok(Some(Attempt::Overtaken)),
            }
        }
        let mut rows = BTreeMap::<i64, u64>::new();
        for addition in &batch.withdrawn {
            addition.shares.keys().for_each(|hour| uncounted.add(*hour, [addition.mark.id]));
        }
        for addition in batch.additions.iter().chain(&batch.withdrawn) {
            let shares = addition.shares.iter().filter(|(hour, _)| uncounted.has(**hour, addition.mark.id));
            shares.for_each(|(hour, share)| *rows.entry(*hour).or_default() += share.rows);
        }
        change.records = staged.clone();
        // The commit does not read an hour that only refused files have, and so must not write it.
        change.records.keep_only(&scene.hours);
        for (hour, manifest) in change.records.hours.iter_mut().filter(|(hour, _)| rows.contains_key(hour)) {
            let removal = self.stream.remove(staging, (*hour, manifest), &uncounted.0[hour], rows[hour]).await?;
            let Removed::Done(removal) = removal else { return Err(Error::conflict("unpublished records are gone")) };
            written.extend(removal.written());
            removal.apply(manifest);
        }
        Ok(None)
    }
}

fn inseparable(hour: i64) -> Refusal {
    let error = Error::invalid(format!(
        "some records of the hour {} UTC have changed, but cannot be told from its others, because its segments were \
         dropped or an earlier release wrote them; delete that hour from the stream and ingest it again",
        format_minute(hour)
    ));
    Refusal::new(Refused::AllChangesIn([hour].into()), error)
}

impl Setbacks {
    /// A table that has dropped or changed files moves on as a whole, or not at all. Returns the files that the others
    /// have dropped.
    fn leave_troubled_tables(&mut self, batch: &mut Batch) -> Vec<FileMark> {
        let mut dropped = dropped_from_tables(batch);
        let read_again = batch.additions.iter().filter(|it| matches!(it.recognition, Recognition::Replaces(_)));
        let mut changed: HashSet<_> = read_again.filter_map(|addition| addition.file.table()).collect();
        changed.extend(dropped.iter().filter_map(FileMark::table));
        for (file, outcome) in &batch.outcomes {
            if let (Some(table), Err(_)) = (file.table(), outcome)
                && changed.contains(&table)
            {
                let problem = || Error::invalid(format!("the table was left as it was, because of {}", file.name));
                self.tables.entry(table).or_insert_with(problem);
            }
        }
        batch.refuse(|addition| self.tables.get(&addition.file.table()?).cloned());
        dropped.retain(|mark| mark.table().is_some_and(|table| !self.tables.contains_key(&table)));
        dropped
    }

    fn carry_out(&mut self, refusals: &[Refusal], batch: &mut Batch, scene: &Scene) -> Result<()> {
        let before = (batch.additions.len(), self.tables.len());
        self.earlier.extend(refusals.iter().filter_map(|refusal| refusal.earlier));
        batch.refuse(|addition| refusals.iter().find(|it| it.concerns(addition)).map(|it| it.error.clone()));
        for Refusal { of, error, .. } in refusals {
            let Refused::AllChangesIn(hours) = of else { continue };
            let stored = hours.iter().flat_map(|hour| scene.stored_shares(*hour));
            let tables = stored.filter_map(|(id, _)| scene.withdrawn_mark(id)?.table());
            self.tables.extend(tables.map(|table| (table, error.clone())));
        }
        // Without any effect, the same verdict would come again and again.
        if before == (batch.additions.len(), self.tables.len()) { Err(refusals[0].error.clone()) } else { Ok(()) }
    }
}
