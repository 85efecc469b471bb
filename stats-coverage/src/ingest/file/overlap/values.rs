//! Comparing the values of two files, which a stream otherwise never looks at.
//!
//! Two hosts may log at the same times, with the same features. Only their values tell them from a file and its copy.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader, Read};

use arrow_array::{Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use foldhash::quality::FixedState;
use stats_lake::parquet::RecordFooter;
use stats_lake::storage::Object;
use stats_lake::work::without_panic;

use crate::ingest::IngestOptions;
use crate::ingest::file::input::{FileFormat, InputFile, TextLayout};
use crate::limits::MAX_RECORD_BYTES;

/// With so many, a file is still found within one a thousand times its size.
const SAMPLED_RECORDS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Csv,
    Parquet,
}

/// The lowest hashes of a file's whole records. They depend neither on the order of records, nor on that of fields.
pub(super) struct ValueSample {
    /// Only samples of one format can be compared.
    pub format: Format,
    pub hashes: BTreeSet<u64>,
}

impl ValueSample {
    /// `None` if the file cannot be read.
    pub(super) fn of(input: &InputFile, options: &IngestOptions) -> Option<Self> {
        match input.opening(options).ok()?.format {
            FileFormat::Empty => None,
            FileFormat::Text(text) => Self::of_text(input, &text),
            FileFormat::Parquet => without_panic(|| Ok(Self::of_parquet(input))).ok()?,
        }
    }

    fn of_text(input: &InputFile, text: &TextLayout) -> Option<Self> {
        let format = if text.csv.is_some() { Format::Csv } else { Format::Json };
        let mut sample = Self { format, hashes: BTreeSet::new() };
        let mut contents = BufReader::new(input.contents().ok()?);
        std::io::copy(&mut (&mut contents).take(text.body as u64), &mut std::io::sink()).ok()?;
        let mut line = Vec::new();
        while (&mut contents).take(MAX_RECORD_BYTES as u64).read_until(text.line_end, &mut line).ok()? > 0 {
            let cells = line.split(|byte| b",;\t|\"\r\n".contains(byte)).filter(|cell| !cell.is_empty());
            sample.add(match serde_json::from_slice::<serde_json::Map<_, _>>(&line) {
                Ok(record) => record.iter().filter(|(_, value)| !value.is_null()).map(hash).fold(0, u64::wrapping_add),
                Err(_) => cells.map(hash).fold(0, u64::wrapping_add),
            });
            line.clear();
        }
        Some(sample)
    }

    fn of_parquet(input: &InputFile) -> Option<Self> {
        let mut sample = Self { format: Format::Parquet, hashes: BTreeSet::new() };
        let footer = RecordFooter::read(Object::of_open_file(input.file.try_clone().ok()?).ok()?).ok()?;
        let all_columns: Vec<_> = (0..footer.schema().fields().len()).collect();
        let file = footer.into_file(&all_columns).ok()?;
        for span in file.spans(u32::MAX as usize) {
            for batch in file.batches(&span).ok()? {
                row_hashes(&batch.ok()?).into_iter().for_each(|hash| sample.add(hash));
            }
        }
        Some(sample)
    }

    fn add(&mut self, hash: u64) {
        if self.hashes.len() < SAMPLED_RECORDS || self.hashes.last().is_some_and(|highest| hash < *highest) {
            self.hashes.insert(hash);
        }
        if self.hashes.len() > SAMPLED_RECORDS {
            self.hashes.pop_last();
        }
    }
}

fn row_hashes(batch: &RecordBatch) -> Vec<u64> {
    let mut hashes = vec![0u64; batch.num_rows()];
    let options = FormatOptions::default();
    // The times have been compared already, and writers differ in their units.
    let columns =
        batch.schema_ref().fields().iter().zip(batch.columns()).filter(|(it, _)| !it.data_type().is_temporal());
    for (field, column) in columns {
        let Ok(formatter) = ArrayFormatter::try_new(column, &options) else { continue };
        for (row, sum) in hashes.iter_mut().enumerate().filter(|(row, _)| column.is_valid(*row)) {
            *sum = sum.wrapping_add(hash((field.name(), formatter.value(row).try_to_string().ok())));
        }
    }
    hashes
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}
