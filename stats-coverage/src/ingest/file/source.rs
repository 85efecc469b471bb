//! The thread that reads a file and hands its pieces to the parsers.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Schema};
use stats_core::{Error, Result};
use stats_lake::RecordView;
use stats_lake::storage::Object;

use super::input::{FileFormat, InputFile};
use super::position::{Consumed, PrefixHasher, Resume};
use super::text::TextReader;
use crate::ingest::intake::{ParseQueue, failed_reading};
use crate::ingest::options::FieldRole;
use crate::ingest::parse::{ParquetRecords, RecordSchema, parse_arrow};
use crate::ingest::piece::{ParseRules, ParsedPiece};
use crate::{Fields, NO_EXPERIMENT, Notify};

pub(super) fn unreadable(name: &str, cause: impl Display) -> Error {
    Error::invalid(format!("cannot read {name}: {cause}"))
}

/// The reading thread's view of a file's ingest.
pub(super) struct SourceReader {
    pub name: String,
    pub notify: Notify,
    pub rules: ParseRules,
    pub jobs: ParseQueue,
    /// If it is a table's file.
    pub view: Option<Arc<RecordView>>,
}

impl SourceReader {
    pub(super) fn read(&self, input: &InputFile, format: FileFormat, resume: Option<Resume>) -> Result<Consumed> {
        let FileFormat::Text(mut text) = format else { return self.read_parquet(input, resume) };
        if let Some(header) = &mut text.csv {
            header.bind(&self.rules).map_err(|problem| unreadable(&self.name, problem))?;
            self.check_columns(|role| header.has(role))?;
        }
        if text.titles > 0 {
            (self.notify)(&format!("{}: left out {} lines above the header", self.name, text.titles));
        }
        let reader = TextReader::new(input, *text, &self.jobs);
        reader.and_then(|reader| reader.read(&self.rules, resume)).map_err(|error| unreadable(&self.name, error))
    }

    fn read_parquet(&self, input: &InputFile, resume: Option<Resume>) -> Result<Consumed> {
        let name = &self.name;
        let whole = input.contents().and_then(|contents| PrefixHasher::new(contents).up_to(u64::MAX));
        let prefix = whole.map_err(|error| unreadable(name, error))?;
        if resume.as_ref().is_some_and(|resume| resume.prefix != prefix) {
            return Err(unreadable(name, "it is a Parquet file ingested before, with something appended"));
        }
        let rules = self.rules_for(resume);
        let file = input.file.try_clone().map_err(|error| unreadable(name, error))?;
        let file =
            Object::of_open_file(file).and_then(|object| ParquetRecords::open(object, self.view.clone(), &rules));
        let file = Arc::new(file.map_err(|error| failed_reading(name, &error))?);
        self.submit_schema(&file.schema)?;
        for piece in file.pieces() {
            let file = file.clone();
            if !self.submit_piece(&rules, move |rules| file.parse(&piece, rules)) {
                break;
            }
        }
        Ok(Consumed { prefix, waiting_line: None })
    }

    /// Reads the batches that a program gives.
    pub(super) fn read_arrow(&self, batches: impl RecordBatchReader, resume: Option<Resume>) -> Result<()> {
        let rules = self.rules_for(resume);
        let stated = batches.schema();
        let schema = Arc::new(RecordSchema::new(&stated, &rules).map_err(|error| failed_reading(&self.name, &error))?);
        self.submit_schema(&schema)?;
        let mut rows_so_far = 0;
        for batch in batches {
            let batch = batch.map_err(|error| unreadable(&self.name, error))?;
            if !names_and_types(batch.schema_ref()).eq(names_and_types(&stated)) {
                return Err(unreadable(&self.name, "a batch has other columns than the reader's schema"));
            }
            for start in (0..batch.num_rows()).step_by(schema.piece_rows()) {
                let piece = batch.slice(start, schema.piece_rows().min(batch.num_rows() - start));
                let rows_before = rows_so_far + start as u64;
                let schema = schema.clone();
                if !self.submit_piece(&rules, move |rules| parse_arrow(&schema, &piece, rows_before, rules)) {
                    return Ok(());
                }
            }
            rows_so_far += batch.num_rows() as u64;
        }
        Ok(())
    }

    /// A Parquet file or an Arrow source never grows. If it is known, it is read again only for the hours that it
    /// lacks.
    fn rules_for(&self, resume: Option<Resume>) -> ParseRules {
        ParseRules { held_hours: resume.and_then(|resume| resume.held_hours), ..self.rules.clone() }
    }

    fn submit_schema(&self, schema: &RecordSchema) -> Result<()> {
        self.check_columns(|role| schema.has(role))?;
        let names = schema.names();
        self.jobs.submit(|| Ok(names));
        Ok(())
    }

    /// Returns false once the ingest has stopped listening.
    fn submit_piece(
        &self,
        rules: &ParseRules,
        parse: impl FnOnce(&ParseRules) -> Result<ParsedPiece> + Send + 'static,
    ) -> bool {
        let rules = rules.clone();
        self.jobs.submit(move || parse(&rules))
    }

    /// The experiment and label are optional, but a column that was asked for by name must be there.
    fn check_columns(&self, has: impl Fn(FieldRole) -> bool) -> Result<()> {
        let has = |role| has(role) || self.rules.folder.has(role);
        let fields = &self.rules.fields;
        let defaults = Fields::default();
        for (role, field, default, consequence) in [
            (FieldRole::Experiment, &fields.experiment, defaults.experiment, format!("belong to {NO_EXPERIMENT}")),
            (FieldRole::Label, &fields.label, defaults.label, "are unlabelled".into()),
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

/// What must be the same in all the batches of a source. Nullability and metadata may differ.
fn names_and_types(schema: &Schema) -> impl Iterator<Item = (&String, &DataType)> {
    schema.fields().iter().map(|field| (field.name(), field.data_type()))
}
