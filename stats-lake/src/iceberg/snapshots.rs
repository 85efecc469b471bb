//! A table's other snapshots: those of its branches, those that are staged, and those of its past.

use foldhash::{HashMap, HashSet};
use stats_core::{Error, Result, names};

use super::metadata::{Snapshot, Summary};
use super::table::IcebergTable;
use crate::versions::{Commit, Revision};

impl IcebergTable {
    /// The table at `revision`, and at the last published snapshot before it.
    pub(crate) fn revision(&self, revision: &Revision) -> Result<(Self, Option<Self>)> {
        let published: HashSet<_> = self.lineage(self.snapshot_id).collect();
        let id = match revision {
            Revision::Branch(name) => match self.head_of(name)? {
                id if published.contains(&id) => {
                    let message = format!("the branch {name} has nothing unpublished: it is at the snapshot {id}");
                    return Err(Error::invalid(message));
                }
                id => id,
            },
            Revision::Snapshot(id) => self.find_snapshot(id)?,
        };
        let base = self.lineage(Some(id)).skip(1).find(|ancestor| published.contains(ancestor));
        Ok((self.at(id), base.map(|base| self.at(base))))
    }

    /// The table at the parent of its snapshot, unless that has expired.
    pub(crate) fn previous(&self) -> Option<Self> {
        self.lineage(self.snapshot_id).nth(1).map(|parent| self.at(parent))
    }

    /// Of a snapshot that has expired, only the id is known.
    pub(crate) fn commit(&self, id: i64) -> Commit {
        let snapshot = self.metadata.snapshot(id);
        let summary = snapshot.and_then(|snapshot| snapshot.summary.as_ref());
        let application = |summary: &Summary| {
            let ids = [&summary.spark_application, &summary.flink_job, &summary.trino_query, &summary.app_id];
            ids.into_iter().find_map(|id| Some(id.as_ref()?.as_str()?.to_owned()))
        };
        Commit {
            id,
            ts: snapshot.map(|snapshot| snapshot.timestamp_ms),
            operation: summary.and_then(|summary| summary.operation.clone()),
            application: summary.and_then(application),
        }
    }

    fn at(&self, id: i64) -> Self {
        Self { snapshot_id: Some(id), ..self.clone() }
    }

    fn head_of(&self, branch: &str) -> Result<i64> {
        let references = || self.metadata.refs.iter().flatten();
        let head = references().find(|(name, _)| *name == branch).map(|(_, head)| head.snapshot_id);
        let head = head.ok_or_else(|| names::unknown("branch", branch, references().map(|(name, _)| name)))?;
        self.find_snapshot(&head.to_string())
    }

    /// `typed` is the id of a snapshot, or the id under which one was staged.
    fn find_snapshot(&self, typed: &str) -> Result<i64> {
        let is_staged_as = |snapshot: &&Snapshot| {
            snapshot.summary.as_ref().and_then(|summary| summary.staging_id.as_ref()).is_some_and(|id| id == typed)
        };
        let by_id = typed.parse().ok().and_then(|id| self.metadata.snapshot(id));
        let found = by_id.or_else(|| self.metadata.snapshots().iter().rfind(is_staged_as));
        found.map(|snapshot| snapshot.snapshot_id).ok_or_else(|| Error::invalid(format!("it has no snapshot {typed}")))
    }

    /// A snapshot and those of its ancestors that are left, newest first.
    fn lineage(&self, id: Option<i64>) -> impl Iterator<Item = i64> {
        let snapshots = self.metadata.snapshots().iter();
        let mut parents: HashMap<_, _> = snapshots.map(|it| (it.snapshot_id, it.parent_snapshot_id)).collect();
        let mut next = id;
        // Each is taken out, so that a loop in damaged metadata ends.
        std::iter::from_fn(move || {
            let id = next?;
            next = parents.remove(&id)?;
            Some(id)
        })
    }
}
