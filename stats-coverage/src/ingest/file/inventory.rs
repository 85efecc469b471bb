//! The files that an ingest's sources have at one moment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use stats_core::Result;
use stats_lake::storage::{Storage, path};
use stats_lake::work::detached;
use stats_lake::{Catalog, Table, absolute};

use super::folder::{Folder, would_list};
use super::source::unreadable;
use super::source_file::{Access, SourceFile};
use super::table::{files_of, table_id};
use crate::Notify;
use crate::storage::Place;

/// What a user has asked to ingest.
pub(super) enum Source<'a> {
    /// A file, a folder or a table, by its path or URL.
    At(PathBuf),
    InCatalog(&'a Catalog, &'a str),
    /// What can be read only once.
    Given(Arc<SourceFile>),
}

pub(super) struct Inventory {
    pub files: Vec<Arc<SourceFile>>,
    by_location: HashMap<String, usize>,
    /// The folders and the tables that have been listed. A file of theirs that is not in `files` is gone.
    folders: Vec<String>,
    tables: Vec<u64>,
    /// The folders that `files` lie in.
    parents: HashSet<String>,
    /// The folders that have no files, each with the user's name for it.
    pub empty_folders: Vec<(String, String)>,
    /// The locations under which a choice for these sources is remembered.
    pub roots: Vec<String>,
    /// The stream's revision before the listing began. A later mark may be of a file that the listing has missed.
    pub listed_at: u64,
    pub storage: Arc<Storage>,
}

impl Inventory {
    pub(super) async fn list(sources: &[Source<'_>], listed_at: u64, notify: &Notify) -> Result<Self> {
        let mut inventory = Self {
            files: Vec::new(),
            by_location: HashMap::default(),
            folders: Vec::new(),
            tables: Vec::new(),
            parents: HashSet::default(),
            empty_folders: Vec::new(),
            roots: Vec::new(),
            listed_at,
            storage: Storage::anywhere().into(),
        };
        for source in sources {
            let files_before = inventory.files.len();
            let folders_before = inventory.folders.len();
            match source {
                Source::At(path) => inventory.add_location(path, notify).await?,
                Source::InCatalog(catalog, name) => inventory.add_table(&catalog.table(name).await?).await?,
                Source::Given(file) => inventory.add(file.clone()),
            }
            // Several files mostly come from a pattern, which will match other files of their folder next time.
            let file = inventory.files.get(files_before).filter(|file| file.table().is_none());
            let of_file = file.and_then(|file| if sources.len() == 1 { file.location() } else { file.folder() });
            let root = inventory.folders.get(folders_before).map(String::as_str).or(of_file);
            inventory.roots.extend(root.map(str::to_owned));
        }
        Ok(inventory)
    }

    async fn add_location(&mut self, typed: &Path, notify: &Notify) -> Result<()> {
        let text = typed.to_string_lossy();
        if text.ends_with(".metadata.json") {
            return self.add_table(&Table::open(&text).await?).await;
        }
        let Some(local) = path::local(&text) else {
            let location = absolute(&text)?;
            if let Some(file) = self.remote_file(&location).await? {
                self.add(file.into());
                return Ok(());
            }
            return self.add_folder(Folder { typed: location.clone().into(), resolved: location.into() }, notify).await;
        };
        // Its text may have lost bytes that are not UTF-8.
        let local = if typed.to_str().is_some() { local } else { typed };
        match local.canonicalize().and_then(|resolved| Ok((resolved.metadata()?, resolved))) {
            Ok((found, resolved)) if found.is_dir() => {
                return self.add_folder(Folder { typed: local.to_owned(), resolved }, notify).await;
            }
            Ok((found, resolved)) => self.add(SourceFile::local(local, &resolved, &found).into()),
            // Opening it will fail too, which concerns only this file.
            Err(_) => self.add(SourceFile::without_place(&text, Access::Local(local.to_owned())).into()),
        }
        Ok(())
    }

    async fn remote_file(&self, location: &str) -> Result<Option<SourceFile>> {
        let storage = self.storage.clone();
        let location = location.to_owned();
        let is_bucket = location.matches('/').count() == 2;
        let find = move |_: &_| {
            // Some programs mark a folder with an empty object of its name.
            let found = if is_bucket { None } else { storage.file(&location)? }.filter(|file| file.size > 0);
            found.map(|file| SourceFile::remote(&storage, location, &file)).transpose()
        };
        detached(find).await
    }

    async fn add_folder(&mut self, folder: Folder, notify: &Notify) -> Result<()> {
        let location = folder.location();
        let name = folder.typed.display().to_string();
        let table = Table::in_folder(&location).await;
        let is_local = !path::is_remote(&location);
        // A local folder that may not be read is bad input, as such a file is.
        let table = table.map_err(|error| if is_local && error.is_outage() { unreadable(&name, error) } else { error });
        if let Some(table) = table? {
            return self.add_table(&table).await;
        }
        let storage = self.storage.clone();
        let notify = notify.clone();
        let files = detached(move |_| folder.files(&storage, &notify)).await?;
        if files.is_empty() {
            self.empty_folders.push((location.clone(), name));
        }
        files.into_iter().for_each(|file| self.add(file.into()));
        self.folders.push(location);
        Ok(())
    }

    async fn add_table(&mut self, table: &Table) -> Result<()> {
        files_of(table).await?.into_iter().for_each(|file| self.add(file.into()));
        self.tables.push(table_id(table));
        Ok(())
    }

    /// A file that is named twice is still one file.
    fn add(&mut self, file: Arc<SourceFile>) {
        if let Some((location, folder)) = file.location().zip(file.folder()) {
            if self.by_location.contains_key(location) {
                return;
            }
            self.by_location.insert(location.to_owned(), self.files.len());
            self.parents.insert(folder.to_owned());
        }
        self.files.push(file);
    }

    /// Whether it is one file that was named itself, so that no other mark than its own can matter at first.
    pub(super) fn is_single_file(&self) -> bool {
        self.files.len() == 1 && self.folders.is_empty() && self.tables.is_empty()
    }

    /// The file that is now at `place`.
    pub(super) fn at(&self, place: &Place) -> Option<&Arc<SourceFile>> {
        self.by_location.get(&place.location).map(|index| &self.files[*index])
    }

    /// Whether a file at `place` would have been listed.
    pub(super) fn covers(&self, place: &Place) -> bool {
        let is_within = |folder: &String| within(folder, &place.location).is_some_and(would_list);
        let is_in_source =
            place.table.map_or_else(|| self.folders.iter().any(is_within), |id| self.tables.contains(&id));
        is_in_source || self.at(place).is_some()
    }

    /// Whether it covers `place`, or has files in the same folder.
    pub(super) fn is_near(&self, place: &Place) -> bool {
        self.covers(place) || self.parents.contains(path::split(&place.location).0)
    }
}

/// The path of `location` within `folder`.
pub(super) fn within<'a>(folder: &str, location: &'a str) -> Option<&'a str> {
    location.strip_prefix(folder)?.strip_prefix(std::path::is_separator)
}
