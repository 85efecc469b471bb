//! A table's earlier versions, and the commits that made them.

use std::io::BufReader;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::Value;
use stats_core::{Error, ErrorKind, Result};

use super::error::reading_log;
use super::log::location_of;
use super::table::DeltaTable;
use crate::files::LiveFile;
use crate::folder::DELTA_LOG;
use crate::versions::{Commit, Revision};
use crate::work::Abandoned;

/// How far back the log is searched for the commit of a file.
const MOST_COMMITS: usize = 1000;

/// One line of a commit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    add: Option<FileAction>,
    remove: Option<FileAction>,
    /// Writers put what they like into it.
    commit_info: Option<Value>,
    txn: Option<Value>,
}

#[derive(Deserialize)]
struct FileAction {
    path: String,
}

impl DeltaTable {
    /// The table at `revision`, and at the version before it.
    pub(crate) fn revision(&self, revision: &Revision) -> Result<(Self, Option<Self>)> {
        let Revision::Snapshot(typed) = revision else { return Err(Error::invalid("a Delta table has no branches")) };
        let newest = self.snapshot.version();
        let version = typed.parse().ok().filter(|version| *version <= newest);
        let version =
            version.ok_or_else(|| Error::invalid(format!("it has no version {typed}; its newest is {newest}")))?;
        let table = Self::open(self.storage.clone(), &self.folder, Some(version))?;
        let base = table.previous()?;
        Ok((table, base))
    }

    /// The version before this one, unless the log no longer has it.
    pub(crate) fn previous(&self) -> Result<Option<Self>> {
        let Some(version) = self.snapshot.version().checked_sub(1) else { return Ok(None) };
        unless_cleaned_up(Self::open(self.storage.clone(), &self.folder, Some(version)))
    }

    /// The commit that added each of `files`, as far as the log still tells.
    pub(crate) fn commits_of(&self, files: &[&LiveFile], abandoned: &Abandoned) -> Result<Vec<Option<Commit>>> {
        let mut unmet: HashMap<_, _> = files.iter().map(|file| file.stored.location.as_str()).zip(0..).collect();
        let mut commits = vec![None; files.len()];
        for version in (0..=self.snapshot.version()).rev().take(MOST_COMMITS) {
            abandoned.check()?;
            let Some(actions) = unless_cleaned_up(self.actions(version))? else { break };
            // A file that only gets a deletion vector is removed and added at once.
            let removed: HashSet<_> = actions.iter().filter_map(|action| Some(&action.remove.as_ref()?.path)).collect();
            let added = actions.iter().filter_map(|action| action.add.as_ref());
            let commit = commit(version, &actions);
            for file in added.filter(|file| !removed.contains(&file.path)) {
                if let Some(position) = unmet.remove::<str>(&location_of(&self.folder, &file.path)) {
                    commits[position] = Some(commit.clone());
                }
            }
            if unmet.is_empty() {
                break;
            }
        }
        Ok(commits)
    }

    fn actions(&self, version: u64) -> Result<Vec<Action>> {
        reading_log(&self.folder, || {
            let file = self.storage.object(&format!("{}/{DELTA_LOG}/{version:020}.json", self.folder))?;
            let lines = serde_json::Deserializer::from_reader(BufReader::new(file.stream()?)).into_iter();
            lines.map(|line| line.map_err(|error| crate::storage::io_error(error.into()))).collect()
        })
    }
}

fn commit(version: u64, actions: &[Action]) -> Commit {
    let info = actions.iter().find_map(|action| action.commit_info.as_ref()).unwrap_or(&Value::Null);
    let transaction = actions.iter().find_map(|action| action.txn.as_ref()).unwrap_or(&Value::Null);
    let writers = [&transaction["appId"], &info["job"]["jobId"], &info["notebook"]["notebookId"], &info["engineInfo"]];
    Commit {
        id: version as i64,
        ts: info["inCommitTimestamp"].as_i64().or(info["timestamp"].as_i64()),
        operation: info["operation"].as_str().map(str::to_owned),
        application: writers.into_iter().find_map(Value::as_str).map(str::to_owned),
    }
}

fn unless_cleaned_up<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
        read => read.map(Some),
    }
}
