//! CSV records. A cell that is empty or blank is an absent feature.

use std::io::Read;

use csv::{ByteRecord, Reader, ReaderBuilder};
use foldhash::{HashMap, HashSet};

use super::super::Fields;
use super::super::batch::{BatchBuilder, Head, Rules};
use super::super::options::Role;
use super::super::rejects::{Place, Reject};
use super::{too_long, values};
use crate::limits::MAX_RECORD_BYTES;
use crate::{bits, names};

/// How many lines may stand above the header.
pub(in crate::ingest) const MAX_TITLE_LINES: usize = 20;

fn reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

fn is_blank(cell: &[u8]) -> bool {
    cell.iter().all(u8::is_ascii_whitespace)
}

#[derive(Clone, Debug)]
pub(in crate::ingest) struct CsvHeader {
    pub separator: u8,
    /// Normalized; empty for a column without a name, which is ignored.
    names: Vec<String>,
    time: usize,
    experiment: Option<usize>,
    label: Option<usize>,
    /// Each feature's column and bit.
    features: Vec<(usize, usize)>,
    named: Vec<u64>,
}

impl CsvHeader {
    /// Reads the header at the start of `text`, under whichever separator gives it the time field.
    /// Returns it with its length, or `None` if there is no such separator.
    pub(in crate::ingest) fn parse(text: &[u8], fields: &Fields) -> Result<Option<(Self, usize)>, String> {
        let mut found: Option<(u8, ByteRecord, usize)> = None;
        for separator in *b",;\t|" {
            let (mut reader, mut cells) = (reader(text, separator), ByteRecord::new());
            reader.read_byte_record(&mut cells).map_err(|error| error.to_string())?;
            let has_time = cells.iter().any(|cell| fields.role_of(&String::from_utf8_lossy(cell)) == Role::Time);
            if has_time && found.as_ref().is_none_or(|(_, best, _)| cells.len() > best.len()) {
                found = Some((separator, cells, reader.position().byte() as usize));
            }
        }
        let Some((separator, cells, len)) = found else { return Ok(None) };
        let name = |cell| str::from_utf8(cell).map_err(|_| "the header is not UTF-8 text; save the file as UTF-8");
        // A quote after a space is not a quote to the reader.
        let unquoted = |name: &str| {
            stats_core::names::normalize(
                name.strip_prefix(" \"").and_then(|name| name.strip_suffix('"')).unwrap_or(name),
            )
        };
        let names: Vec<String> = cells.iter().map(|cell| name(cell).map(unquoted)).collect::<Result<_, _>>()?;
        let roles: Vec<Role> = names.iter().map(|name| fields.role_of(name)).collect();
        let column = |role| roles.iter().position(|other| *other == role);
        let mut seen = HashSet::default();
        for (index, (name, role)) in names.iter().zip(&roles).enumerate().filter(|(_, (name, _))| !name.is_empty()) {
            if !seen.insert(name) || (*role != Role::Feature && column(*role) != Some(index)) {
                return Err(format!("the header has the column {:?} twice", names::excerpt(name)));
            }
        }
        let (time, experiment, label) =
            (column(Role::Time).unwrap_or(0), column(Role::Experiment), column(Role::Label));
        Ok(Some((Self { separator, names, time, experiment, label, features: Vec::new(), named: Vec::new() }, len)))
    }

    pub(in crate::ingest) fn has(&self, role: Role) -> bool {
        (role == Role::Experiment && self.experiment.is_some()) || (role == Role::Label && self.label.is_some())
    }

    fn is_feature(&self, column: usize) -> bool {
        column != self.time && Some(column) != self.experiment && Some(column) != self.label
    }

    /// Gives the features their bits. A column that differs from a known feature only in letter case is that feature.
    pub(in crate::ingest) fn bind(&mut self, rules: &Rules) -> Result<(), String> {
        let columns =
            (0..self.names.len()).filter(|column| self.is_feature(*column) && !self.names[*column].is_empty());
        let columns: Vec<usize> = columns.collect();
        let known = rules.dictionary.features();
        let (known_by_case, own_by_case) = (by_lowercase(&known), by_lowercase(&self.names));
        let spelling = |column: &usize| {
            let (name, folded) = (&self.names[*column], self.names[*column].to_lowercase());
            match (known_by_case.get(&folded).map(Vec::as_slice), own_by_case[&folded].len()) {
                (Some([known]), 1) => *known,
                _ => name,
            }
        };
        let bits = rules.dictionary.bits_of(&columns.iter().map(spelling).collect::<Vec<_>>())?;
        bits.iter().for_each(|bit| bits::insert(&mut self.named, *bit));
        self.features = columns.into_iter().zip(bits).collect();
        Ok(())
    }

    /// The length of the first `most` records of `text`, which starts at a record. The last may be cut, and is left out.
    pub(in crate::ingest) fn whole_records(&self, text: &[u8], most: usize) -> usize {
        // A sentinel joins a cut record, and stands alone after a whole one. Either way its record is the last.
        let (mut reader, mut cells) = (reader(text.chain(&b"x"[..]), self.separator), ByteRecord::new());
        let mut end = 0;
        for _ in 0..most {
            match reader.read_byte_record(&mut cells).map(|_| reader.position().byte() as usize) {
                Ok(next) if next <= text.len() => end = next,
                _ => break,
            }
        }
        end
    }

    /// For a last line without a line end: `None` if it lacks cells, else whether more of its last cell could still
    /// change what the record means.
    pub(in crate::ingest) fn could_change(&self, line: &[u8]) -> Option<bool> {
        let cells = reader(line, self.separator).byte_records().next()?.ok()?;
        let last = cells.len().checked_sub(1).filter(|last| last + 1 >= self.names.len())?;
        self.closes_its_quotes(line).then(|| !self.is_feature(last) || is_blank(&cells[last]))
    }

    pub(in crate::ingest) fn closes_its_quotes(&self, record: &[u8]) -> bool {
        self.whole_records(&[record, b"\n"].concat(), 1) > 0
    }

    /// Whether a whole row that ended in the byte `last` means something else with `rest` after it.
    pub(in crate::ingest) fn is_changed_by(&self, last: u8, rest: &[u8]) -> bool {
        !self.is_feature(self.names.len() - 1) || last == self.separator || rest.contains(&self.separator)
    }

    pub(in crate::ingest) fn parse_lines(&self, text: &[u8], line_end: u8, first_line: u64, batch: &mut BatchBuilder) {
        let (mut reader, mut cells) = (reader(text, self.separator), ByteRecord::new());
        let mut present = vec![0; self.named.len()];
        let (mut start, mut counted, mut line) = (0, 0, first_line);
        batch.name(&self.named);
        // Reading bytes from memory, with any number of cells allowed, cannot fail.
        while reader.read_byte_record(&mut cells).unwrap_or(false) {
            let end = reader.position().byte() as usize;
            if let Err(reason) = self.record(&cells, end - start, &mut present, batch) {
                let record = text[start..end].trim_ascii_start();
                line += memchr::memchr_iter(line_end, &text[counted..end - record.len()]).count() as u64;
                counted = end - record.len();
                batch.reject(Reject::new(Place::Line { line }, reason, record.trim_ascii_end()));
            }
            start = end;
        }
    }

    fn record(
        &self,
        cells: &ByteRecord,
        len: usize,
        present: &mut [u64],
        batch: &mut BatchBuilder,
    ) -> Result<(), String> {
        if is_blank(cells.as_slice()) {
            return Ok(());
        }
        if len > MAX_RECORD_BYTES + 2 {
            return Err(too_long());
        }
        let columns = self.names.len();
        let needed = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if cells.len() < needed || (cells.len() > columns && !cells.iter().skip(columns).all(is_blank)) {
            return Err(format!("the row has {} cells and the header has {columns}", cells.len()));
        }
        present.fill(0);
        for (column, bit) in &self.features {
            let cell = &cells[*column];
            let filled = cell.first().is_some_and(|first| *first > b' ' || !is_blank(cell));
            present[bit / 64] |= u64::from(filled) << (bit % 64);
        }
        let optional = |column: Option<usize>| column.map_or(&[][..], |column| &cells[column]);
        let millis = values::time(&cells[self.time], &self.names[self.time])?;
        let head = Head { millis, experiment: optional(self.experiment), label: values::label(optional(self.label))? };
        batch.push(head, present).map(drop)
    }
}

fn by_lowercase(names: &[String]) -> HashMap<String, Vec<&String>> {
    let mut groups: HashMap<String, Vec<&String>> = HashMap::default();
    names.iter().for_each(|name| groups.entry(name.to_lowercase()).or_default().push(name));
    groups
}
