//! Finds the tables and streams to check.

use std::sync::Arc;

use foldhash::HashSet;
use kvstore_api::KVStore;
use stats_core::wording::did_you_mean;
use stats_core::{Error, Hint, Reader, Result};
use stats_coverage::Stream;

use crate::policy::Policy;
use crate::subject::{Subject, SubjectKind};

/// How many of the configuration's unknown names get a suggestion, each of which takes a search of all names.
const SUGGESTIONS: usize = 20;

/// The store's tables, then its streams, by name.
pub async fn subjects(store: &Arc<dyn KVStore>) -> Result<Vec<Subject>> {
    subjects_named(store, &[]).await
}

/// The tables and streams with these names, or with no names all of them. Unknown names are left out.
pub async fn subjects_named(store: &Arc<dyn KVStore>, names: &[String]) -> Result<Vec<Subject>> {
    find(store, names, &Stream::list(store).await?).await
}

async fn find(store: &Arc<dyn KVStore>, names: &[String], streams: &[String]) -> Result<Vec<Subject>> {
    let reader = Reader::new(&**store);
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    // Named tables are looked up, since listing thousands takes longer than checking one.
    let tables = if names.is_empty() { reader.tables().await? } else { reader.tables_among(&names).await? };
    let mut found = both(&tables, streams);
    if !names.is_empty() {
        let wanted: HashSet<_> = names.iter().copied().collect();
        found.retain(|subject| wanted.contains(&*subject.name));
    }
    Ok(found)
}

/// As [`subjects_named`], but it is an error if there are none, or if a name is unknown.
pub(super) async fn select(store: &Arc<dyn KVStore>, names: &[String], streams: &[String]) -> Result<Vec<Subject>> {
    let found = find(store, names, streams).await?;
    let known: HashSet<_> = found.iter().map(|subject| &*subject.name).collect();
    let absent = names.iter().find(|name| !known.contains(name.as_str()));
    if absent.is_none() && !found.is_empty() {
        return Ok(found);
    }
    let all = subjects(store).await?;
    Err(match absent.filter(|_| !all.is_empty()) {
        Some(name) => no_such_subject(name, &all),
        None => Error::invalid("the store has no table or stream to check").with_hint(Hint::CollectFirst),
    })
}

/// The error for a name that is not among `all`.
pub fn no_such_subject(name: &str, all: &[Subject]) -> Error {
    unknown("table or stream", name, all)
}

fn both(tables: &[String], streams: &[String]) -> Vec<Subject> {
    let tables = tables.iter().map(|name| Subject::new(SubjectKind::Table, name));
    tables.chain(streams.iter().map(|name| Subject::new(SubjectKind::Stream, name))).collect()
}

/// An error for each subject that the policy names and the store lacks. A misspelt name must not leave its rules
/// unchecked in silence.
pub(super) fn absent(policy: &Policy, all: &[Subject]) -> Vec<Error> {
    let absent = policy.named().filter(|(subject, _)| all.binary_search(subject).is_err());
    let error = |(index, (subject, line)): (usize, (Subject, u64))| {
        let error = unknown(subject.kind, &subject.name, if index < SUGGESTIONS { all } else { &[] });
        error.context(format_args!("line {line} of the configuration"))
    };
    absent.enumerate().map(error).collect()
}

pub(super) fn unknown(kind: impl std::fmt::Display, name: &str, all: &[Subject]) -> Error {
    let near = did_you_mean(name, all.iter().map(|subject| &*subject.name));
    Error::invalid(format!("the store has no {kind} named {name:?}{near}"))
}
