//! What a job's `_temporary` folders and `_SUCCESS` files say about a folder's partitions.
//!
//! Spark and Hadoop write into `_temporary`, move the files out one by one, and then add `_SUCCESS`. They do that in the
//! folder that they were told to write, which is a partition's or the table's own.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use stats_core::time::DAY;

use crate::storage::{Listed, path};

/// Where a job stands with one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    /// It has not finished, and last wrote to the partition at this time.
    Unfinished(i64),
    /// It has finished, and left no data file.
    DoneWithoutData,
}

/// The markers among a folder's files, by the path of the folder that they lie in.
#[derive(Default)]
pub(super) struct JobMarks {
    /// From the oldest to the newest thing under `_temporary`.
    temporary: BTreeMap<String, RangeInclusive<i64>>,
    success: BTreeMap<String, i64>,
}

impl JobMarks {
    pub(super) fn among(listed: &[Listed]) -> Self {
        let mut marks = Self::default();
        for Listed { name, modified_millis: time, .. } in listed.iter().filter(|file| file.name.contains('_')) {
            let temporary = folders_up_from(name).find(|path| path::split(path).1 == "_temporary");
            if let Some(temporary) = temporary {
                let times = marks.temporary.entry(path::split(temporary).0.to_owned()).or_insert(*time..=*time);
                *times = *time.min(times.start())..=*time.max(times.end());
            } else if let (folder, "_SUCCESS") = path::split(name) {
                marks.success.insert(folder.to_owned(), *time);
            }
        }
        // A job that died leaves its `_temporary` behind. A later one that succeeded outranks it.
        marks.temporary.retain(|folder, times| marks.success.get(folder).is_none_or(|success| success <= times.end()));
        marks
    }

    /// The state of each partition folder that has one. `data` are the data files.
    pub(super) fn states<'a>(&'a self, data: &'a [Listed]) -> Vec<(&'a str, JobState)> {
        if self.temporary.is_empty() && self.success.keys().all(String::is_empty) {
            return Vec::new();
        }
        let mut written = BTreeMap::<_, i64>::new();
        for file in data {
            let latest = written.entry(path::split(&file.name).0).or_default();
            *latest = file.modified_millis.max(*latest);
        }
        let is_marked_done = |folder: &str| folders_up_from(folder).any(|folder| self.success.contains_key(folder));
        let done = written.keys().filter(|folder| is_marked_done(folder)).count();
        let are_usually_marked = done > 0 && 2 * done >= written.len();

        let mut states = Vec::new();
        for (folder, at) in &written {
            let own = folders_up_from(folder).find_map(|folder| self.temporary.get(folder));
            // A job that writes the whole table has touched only the partitions with files from its own time.
            let of_table = self.temporary.get("").filter(|times| (*times.start()..times.end() + DAY).contains(at));
            match own.or(of_table) {
                Some(times) => states.push((*folder, JobState::Unfinished(*at.max(times.end())))),
                None if are_usually_marked && !is_marked_done(folder) => {
                    states.push((*folder, JobState::Unfinished(*at)))
                }
                None => {}
            }
        }
        let has_no_data = |folder: &String| !folder.is_empty() && !written.contains_key(folder.as_str());
        let begun = self.temporary.iter().filter(|(folder, _)| has_no_data(folder));
        states.extend(begun.map(|(folder, times)| (folder.as_str(), JobState::Unfinished(*times.end()))));
        let empty = self.success.keys().filter(|folder| has_no_data(folder));
        states.extend(empty.map(|folder| (folder.as_str(), JobState::DoneWithoutData)));
        states
    }
}

/// A path and the folders around it, short of the table's own.
fn folders_up_from(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path::split(path).0)).take_while(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file is written at its position in `names`.
    fn states(names: &[&str]) -> Vec<String> {
        let listed = |(time, name): (i64, &&str)| Listed {
            name: (*name).to_owned(),
            size: 1,
            modified_millis: time,
            version: 0,
        };
        let all: Vec<_> = (0..).zip(names).map(listed).collect();
        let is_data = |(_, name): &(i64, &&str)| !name.contains('_');
        let data: Vec<_> = (0..).zip(names).filter(is_data).map(listed).collect();
        JobMarks::among(&all).states(&data).iter().map(|(folder, state)| format!("{folder} {state:?}")).collect()
    }

    #[test]
    fn a_partition_is_unfinished_under_temporary_or_without_the_usual_success() {
        assert_eq!(states(&["d=1/a", "d=2/_temporary/0/b", "d=2/a"]), ["d=2 Unfinished(2)"]);
        assert_eq!(states(&["d=1/a", "d=1/_SUCCESS", "d=2/a"]), ["d=2 Unfinished(2)"]);
        assert_eq!(
            states(&["d=1/h=1/a", "d=1/_SUCCESS", "d=2/_temporary"]),
            ["d=2 Unfinished(2)", "d=1 DoneWithoutData"]
        );
        assert_eq!(states(&["d=1/a", "_SUCCESS", "_temporary", "d=2/a"]), ["d=2 Unfinished(3)"]);
    }

    #[test]
    fn tables_without_markers_and_the_leftovers_of_dead_jobs_are_finished() {
        assert_eq!(states(&["d=1/a", "d=2/a", "_SUCCESS"]), [""; 0]);
        assert_eq!(states(&["d=1/a", "d=2/a", "d=3/a", "d=3/_SUCCESS"]), [""; 0]);
        assert_eq!(states(&["d=1/_temporary", "d=1/a", "d=1/_SUCCESS"]), [""; 0]);
    }
}
