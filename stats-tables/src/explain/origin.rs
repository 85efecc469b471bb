//! The commits and files that brought the bad rows, and how those files differ from earlier ones.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;
use stats_core::{Column, Result, SchemaChange};
use stats_lake::Commit;

use super::window::Window;

const MOST_COMMITS: usize = 10;
const MOST_FILES: usize = 10;

/// Where the bad rows came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Origin {
    /// The ten that added the most. A Parquet folder has none.
    pub commits: Vec<BadCommit>,
    /// The ten that have the most.
    pub files: Vec<BadFile>,
    /// How many files have any.
    pub file_count: usize,
    /// How the columns of the first file differ from those of a file of the period before.
    pub schema_changes: Vec<SchemaChange>,
}

/// A commit whose files have bad rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BadCommit {
    /// The snapshot or version.
    #[serde(flatten)]
    pub commit: Commit,
    /// How many they are.
    pub bad_rows: u64,
}

/// A data file that has bad rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BadFile {
    /// A path or URL.
    pub location: String,
    /// How many they are.
    pub bad_rows: u64,
}

impl Origin {
    /// `bad_rows` are those of each of the window's files.
    pub(super) fn of(window: &Window, bad_rows: &[u64]) -> Result<Self> {
        let mut bad: Vec<_> = (0..bad_rows.len()).filter(|file| bad_rows[*file] > 0).collect();
        bad.sort_by_key(|file| Reverse(bad_rows[*file]));
        let Some(worst) = bad.first() else { return Ok(Self::default()) };

        let live: Vec<_> = bad.iter().map(|file| &window.files[*file].placed.live).collect();
        let mut by_commit = BTreeMap::<_, u64>::new();
        for (commit, file) in window.versions[0].data.commits_of(&live, window.abandoned)?.into_iter().zip(&bad) {
            commit.into_iter().for_each(|commit| *by_commit.entry(commit).or_default() += bad_rows[*file]);
        }
        let mut commits: Vec<_> =
            by_commit.into_iter().map(|(commit, bad_rows)| BadCommit { commit, bad_rows }).collect();
        commits.sort_by_key(|commit| Reverse(commit.bad_rows));
        commits.truncate(MOST_COMMITS);

        let ts = commits.first().and_then(|first| first.commit.ts).unwrap_or(window.periods[0].start);
        let mut schema_changes = Vec::new();
        if let Some(earlier) = window.files.iter().position(|file| !file.may_have(true)) {
            schema_changes = SchemaChange::between(&columns_in(window, earlier)?, &columns_in(window, *worst)?, ts);
        }
        let file =
            |file: &usize| BadFile { location: window.files[*file].location().to_owned(), bad_rows: bad_rows[*file] };
        let files = bad.iter().take(MOST_FILES).map(file).collect();
        Ok(Self { commits, files, file_count: bad.len(), schema_changes })
    }
}

fn columns_in(window: &Window, file: usize) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    window.read(
        file,
        |_| true,
        |group| {
            columns = group.open.rows.parquet.columns();
            Ok(ControlFlow::Break(()))
        },
    )?;
    Ok(columns)
}
