//! Visiting every folder below a local one.

use parking_lot::Mutex;
use stats_core::Result;
use stats_core::cpu::cores;

use crate::threads::for_each_on_demand;

/// The files in `root` and at any depth below it, in no order. The folders of one depth are read side by side.
///
/// `read` gives a folder's files and the subfolders to enter. So the caller decides what to do with links, hidden
/// folders and odd names, on which a table must be stricter than a folder of logs.
pub fn walk_folders<Folder: Send, File: Send>(
    root: Folder,
    read: impl Fn(Folder) -> Result<(Vec<File>, Vec<Folder>)> + Sync,
) -> Result<Vec<File>> {
    let files = Mutex::new(Vec::new());
    let mut level = vec![root];
    while !level.is_empty() {
        let next = Mutex::new(Vec::new());
        let visit = |(): &mut (), folder| {
            let (mut found, mut folders) = read(folder)?;
            files.lock().append(&mut found);
            next.lock().append(&mut folders);
            Ok(())
        };
        for_each_on_demand(level.into_iter(), cores(), || (), visit)?;
        level = std::mem::take(&mut next.lock());
    }
    Ok(files.into_inner())
}
