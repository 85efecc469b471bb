//! Judging new files whose hours have records already. Do they add to those, replace some, or only repeat them?
//!
//! Files that are still there keep their records, and a new file may be a copy of them (`copies`). Files that are gone
//! keep their records too, unless those have come back in new files (`rewrites`). Where the records cannot tell, the
//! new files are refused until the user has chosen.

mod copies;
mod matching;
mod rewrites;
mod scene;
mod values;
mod verdict;

pub(super) use self::scene::{Scene, dropped_from_tables};
pub(super) use self::verdict::{Refusal, Refused, Verdict};
