//! Finding the shares of an hour that have the very same records between them.

use foldhash::{HashMap, HashSet};

use crate::storage::{FileId, Share};

/// Trying each share as the sum of others would take time in the square of their number.
const LARGEST_TRIED: usize = 8;
/// With fewer distinct times or values, equal records may well be chance.
pub(super) const FEWEST_DISTINCT: usize = 3;

pub(super) type FileShare<'a> = (FileId, &'a Share);

pub(super) struct SameRecords {
    pub old: Vec<FileId>,
    pub new: Vec<FileId>,
    /// Whether the records have so many times that chance is no explanation.
    pub is_distinctive: bool,
}

pub(super) fn sum(shares: &[FileShare]) -> Share {
    let mut sum = Share::default();
    shares.iter().for_each(|(_, share)| sum.add(share));
    sum
}

pub(super) fn is_distinctive(share: &Share) -> bool {
    share.times.counts.len() >= FEWEST_DISTINCT
}

pub(super) fn largest<'a>(shares: &[FileShare<'a>]) -> Vec<FileShare<'a>> {
    let mut shares = shares.to_vec();
    shares.sort_by_key(|(_, share)| std::cmp::Reverse(share.rows));
    shares.truncate(LARGEST_TRIED);
    shares
}

/// Several of `others` that together are `whole`.
pub(super) fn parts_of<'a>(whole: &Share, others: &[FileShare<'a>]) -> Option<Vec<FileShare<'a>>> {
    let parts: Vec<_> =
        others.iter().filter(|(_, part)| part.rows < whole.rows && fits_in(part, whole)).copied().collect();
    (sum(&parts).identity() == whole.identity()).then_some(parts)
}

/// Whether `whole` has all the times of `part`, as far as that can be seen.
fn fits_in(part: &Share, whole: &Share) -> bool {
    let is_within_span = whole.times.span.0 <= part.times.span.0 && part.times.span.1 <= whole.times.span.1;
    is_within_span && !part.times.compare_with_new(&whole.times).has_lost_times()
}

/// Takes the groups with the same records out of `old` and `new`.
pub(super) fn take_same<'a>(old: &mut Vec<FileShare<'a>>, new: &mut Vec<FileShare<'a>>) -> Vec<SameRecords> {
    let mut found = Vec::new();
    let mut by_identity = HashMap::<_, Vec<_>>::default();
    old.iter().for_each(|file| by_identity.entry(file.1.identity()).or_default().push(*file));
    for file in new.iter() {
        found.extend(by_identity.get_mut(&file.1.identity()).and_then(Vec::pop).map(|old| same(&[old], &[*file])));
    }
    leave_out(&found, old, new);
    for whole in largest(new) {
        let joined = parts_of(whole.1, old).map(|parts| same(&parts, &[whole]));
        leave_out(joined.as_slice(), old, new);
        found.extend(joined);
    }
    for whole in largest(old) {
        let split = parts_of(whole.1, new).map(|parts| same(&[whole], &parts));
        leave_out(split.as_slice(), old, new);
        found.extend(split);
    }
    let fitting = |shares: &[FileShare<'a>], others: &[FileShare]| {
        let whole = sum(others);
        shares.iter().filter(|(_, share)| fits_in(share, &whole)).copied().collect::<Vec<_>>()
    };
    let (old_group, new_group) = (fitting(old, new), fitting(new, old));
    if !old_group.is_empty() && sum(&old_group).identity() == sum(&new_group).identity() {
        found.push(same(&old_group, &new_group));
        leave_out(&found[found.len() - 1..], old, new);
    }
    found
}

fn same(old: &[FileShare], new: &[FileShare]) -> SameRecords {
    let ids = |shares: &[FileShare]| shares.iter().map(|(id, _)| *id).collect();
    SameRecords { old: ids(old), new: ids(new), is_distinctive: is_distinctive(&sum(new)) }
}

fn leave_out(found: &[SameRecords], old: &mut Vec<FileShare>, new: &mut Vec<FileShare>) {
    if !found.is_empty() {
        let old_ids: HashSet<_> = found.iter().flat_map(|same| &same.old).collect();
        let new_ids: HashSet<_> = found.iter().flat_map(|same| &same.new).collect();
        old.retain(|(id, _)| !old_ids.contains(id));
        new.retain(|(id, _)| !new_ids.contains(id));
    }
}
