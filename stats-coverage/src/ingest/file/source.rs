//! The thread that reads a file and hands its pieces to the parsers.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use stats_core::{Error, Result};
use xxhash_rust::xxh3::Xxh3;

use super::super::batch::Rules;
use super::super::intake::Jobs;
use super::super::options::Role;
use super::super::parse::ParquetFile;
use super::input::{Format, Input};
use super::marks;
use super::text::TextReader;
use crate::{Fields, NO_EXPERIMENT, Notify};

/// The start of a file that an earlier ingest has read.
pub(super) struct Resume {
    pub len: u64,
    pub hash: u128,
    /// The hours that are wanted from it all the same.
    pub gaps: Vec<RangeInclusive<i64>>,
}

/// How much of a file has been read.
pub(super) struct Consumed {
    pub len: u64,
    pub hash: u128,
    pub waiting_line: Option<u64>,
}

pub(super) fn unreadable(name: &str, cause: impl Display) -> Error {
    Error::invalid(format!("cannot read {name}: {cause}"))
}

/// The reading thread's view of a file's ingest.
pub(super) struct Source {
    pub name: String,
    pub notify: Notify,
    pub rules: Rules,
    pub jobs: Jobs,
}

impl Source {
    pub(super) fn read(&self, input: &Input, format: Format, resume: Option<Resume>) -> Result<Consumed> {
        let Format::Text(mut text) = format else { return self.read_parquet(input, resume) };
        if let Some(header) = &mut text.csv {
            header.bind(&self.rules).map_err(|problem| unreadable(&self.name, problem))?;
            self.check_columns(|role| header.has(role))?;
        }
        if text.titles > 0 {
            (self.notify)(&format!("{}: left out {} lines above the header", self.name, text.titles));
        }
        let reader = TextReader::new(input, text, &self.jobs);
        reader.and_then(|reader| reader.read(&self.rules, resume)).map_err(|error| unreadable(&self.name, error))
    }

    fn read_parquet(&self, input: &Input, resume: Option<Resume>) -> Result<Consumed> {
        let (name, mut hasher) = (&self.name, Xxh3::new());
        let len = input.contents().and_then(|mut contents| marks::hash_up_to(&mut contents, u64::MAX, &mut hasher));
        let consumed = Consumed {
            len: len.map_err(|error| unreadable(name, error))?,
            hash: hasher.digest128(),
            waiting_line: None,
        };
        if resume.as_ref().is_some_and(|resume| resume.len != consumed.len) {
            return Err(unreadable(name, "it is a Parquet file ingested before, with something appended"));
        }
        let rules = Rules { only_hours: resume.map(|resume| resume.gaps.into()), ..self.rules.clone() };
        let file = Arc::new(guarded(name, || ParquetFile::open(input.file.try_clone()?, &rules))?);
        self.check_columns(|role| file.has(role))?;
        let names = file.names();
        self.jobs.submit(|| Ok(names));
        for piece in file.pieces() {
            let (name, file, rules) = (name.clone(), file.clone(), rules.clone());
            if !self.jobs.submit(move || guarded(&name, || file.parse(&piece, &rules))) {
                break;
            }
        }
        Ok(consumed)
    }

    /// The experiment and label are optional, but a column that was asked for by name must be there.
    fn check_columns(&self, has: impl Fn(Role) -> bool) -> Result<()> {
        let (fields, defaults) = (&self.rules.fields, Fields::default());
        for (role, field, default, consequence) in [
            (Role::Experiment, &fields.experiment, defaults.experiment, format!("belong to {NO_EXPERIMENT}")),
            (Role::Label, &fields.label, defaults.label, "are unlabelled".into()),
        ] {
            if !has(role) && *field != default {
                return Err(unreadable(&self.name, format_args!("it has no column {field:?}")));
            } else if !has(role) {
                (self.notify)(&format!("{} has no column {field:?}, so its records {consequence}", self.name));
            }
        }
        Ok(())
    }
}

/// The Parquet library panics on some damaged files.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T, Box<dyn std::error::Error + Send + Sync>>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("the Parquet data is damaged".into()));
    result.map_err(|error| unreadable(name, error))
}
