//! Cutting a text file into pieces of whole records, while hashing it and counting its lines.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use kvstore_api::Bytes;
use xxhash_rust::xxh3::Xxh3;

use super::input::{InputFile, TextLayout};
use super::position::{Consumed, Resume};
use crate::ingest::intake::ParseQueue;
use crate::ingest::parse::JsonParsers;
use crate::ingest::piece::{ParseRules, ParsedPiece, PieceBuilder};
use crate::ingest::rejects::{RecordPosition, Reject, too_long};
use crate::limits::MAX_RECORD_BYTES;
use crate::storage::Prefix;

const BLOCK_BYTES: usize = 2 << 20;
/// Short records may have wide rows, so a piece is limited in records as well.
const PIECE_RECORDS: usize = 8192;
/// How long a file must have been unchanged before a doubtful last line is taken as finished.
const SETTLING: Duration = Duration::from_secs(1);

pub(super) struct TextReader<'a> {
    input: &'a InputFile,
    contents: Box<dyn Read + 'a>,
    text: Arc<TextLayout>,
    jobs: &'a ParseQueue,
    /// Read but not consumed.
    pending: Bytes,
    consumed: u64,
    hasher: Xxh3,
    /// The number of the line that `pending` starts in.
    line: u64,
    /// The last byte consumed.
    last: u8,
    /// False once the ingest has stopped taking pieces.
    listening: bool,
}

impl<'a> TextReader<'a> {
    pub(super) fn new(input: &'a InputFile, text: TextLayout, jobs: &'a ParseQueue) -> io::Result<Self> {
        Ok(Self {
            input,
            contents: input.contents()?,
            text: Arc::new(text),
            jobs,
            pending: Bytes::new(),
            consumed: 0,
            hasher: Xxh3::new(),
            line: 1,
            last: b'\n',
            listening: true,
        })
    }

    pub(super) fn read(mut self, rules: &ParseRules, resume: Option<Resume>) -> io::Result<Consumed> {
        self.skip_to(self.text.body as u64)?;
        if let Some(Resume { prefix, held_hours }) = resume {
            let len = prefix.len;
            if held_hours.is_none() {
                self.skip_to(len)?;
            } else {
                let rules = ParseRules { held_hours, ..rules.clone() };
                self.submit_records(&rules, len)?;
                self.submit(self.pending.len().min(len.saturating_sub(self.consumed) as usize), &rules);
            }
            if self.listening && self.consumed(false).prefix != prefix {
                return Err(io::Error::other("it changed while it was being read"));
            }
            if self.text.csv.is_some() && !matches!(self.last, b'\n' | b'\r') && !self.finish_taken_line()? {
                return Ok(self.consumed(true));
            }
        }
        // Even without records, a header names its features.
        self.submit(0, rules);
        self.submit_records(rules, u64::MAX)?;
        let waits = self.listening && !self.pending.trim_ascii().is_empty() && !self.is_last_line_whole()?;
        if !waits {
            self.submit(self.pending.len(), rules);
        }
        Ok(self.consumed(waits))
    }

    fn consumed(&self, line_waits: bool) -> Consumed {
        let prefix = Prefix { len: self.consumed, hash: self.hasher.digest128() };
        Consumed { prefix, waiting_line: line_waits.then_some(self.line) }
    }

    /// Reads another block, and says whether there was one.
    fn fill(&mut self) -> io::Result<bool> {
        let mut block = Vec::with_capacity(self.pending.len() + BLOCK_BYTES);
        block.extend_from_slice(&self.pending);
        let read = (&mut self.contents).take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
        self.pending = block.into();
        Ok(read > 0)
    }

    fn consume(&mut self, len: usize) -> Bytes {
        let bytes = self.pending.split_to(len);
        self.hasher.update(&bytes);
        self.consumed += len as u64;
        self.line += memchr::memchr_iter(self.text.line_end, &bytes).count() as u64;
        self.last = bytes.last().copied().unwrap_or(self.last);
        bytes
    }

    fn skip_to(&mut self, end: u64) -> io::Result<()> {
        while self.consumed < end && (!self.pending.is_empty() || self.fill()?) {
            self.consume((self.pending.len() as u64).min(end - self.consumed) as usize);
        }
        Ok(())
    }

    fn submit(&mut self, len: usize, rules: &ParseRules) {
        let first_line = self.line;
        let bytes = self.consume(len);
        let text = self.text.clone();
        let rules = rules.clone();
        self.listening &= self.jobs.submit(move || {
            let mut parsed = PieceBuilder::new(&rules);
            match &text.csv {
                Some(header) => header.parse_lines(&bytes, text.line_end, first_line, &mut parsed)?,
                None => {
                    rules.json_parsers.with(|parser| parser.parse_lines(&bytes, text.line_end, first_line, &mut parsed))
                }
            }
            Ok(parsed.finish())
        });
    }

    fn reject(&mut self, line: u64, reason: String, record: &[u8]) {
        let rejects = vec![Reject::new(RecordPosition::Line { line }, reason, record)];
        self.listening &= self.jobs.submit(|| Ok(ParsedPiece { rejects, ..ParsedPiece::default() }));
    }

    /// Submits the records that have their line end before `end`.
    fn submit_records(&mut self, rules: &ParseRules, end: u64) -> io::Result<()> {
        while self.listening {
            let available = (self.pending.len() as u64).min(end.saturating_sub(self.consumed)) as usize;
            match self.whole_records(&self.pending[..available]) {
                0 if available > MAX_RECORD_BYTES + 2 => self.skip_long_record(rules)?,
                0 if available < self.pending.len() || !self.fill()? => break,
                0 => {}
                len => self.submit(len, rules),
            }
        }
        Ok(())
    }

    fn whole_records(&self, bytes: &[u8]) -> usize {
        let line_end = self.text.line_end;
        match &self.text.csv {
            // Only within quotes can a line end be part of a record.
            Some(header) if memchr::memchr(b'"', bytes).is_some() => header.whole_records(bytes, PIECE_RECORDS),
            _ if memchr::memchr_iter(line_end, bytes).count() <= PIECE_RECORDS => {
                memchr::memrchr(line_end, bytes).map_or(0, |end| end + 1)
            }
            _ => memchr::memchr_iter(line_end, bytes).nth(PIECE_RECORDS - 1).map_or(0, |end| end + 1),
        }
    }

    fn skip_long_record(&mut self, rules: &ParseRules) -> io::Result<()> {
        if self.text.csv.is_some() && self.pending.contains(&b'"') {
            // Where the next record starts cannot be known.
            return Err(io::Error::other(format!("at line {}, {}; is a quote not closed?", self.line, too_long())));
        }
        let line = self.line;
        let start = self.pending.slice(..1024);
        loop {
            let end = memchr::memchr(self.text.line_end, &self.pending);
            self.consume(end.map_or(self.pending.len(), |end| end + 1));
            if end.is_some() || !self.fill()? {
                break;
            }
        }
        if rules.held_hours.is_none() {
            self.reject(line, too_long(), &start);
        }
        Ok(())
    }

    fn is_last_line_whole(&self) -> io::Result<bool> {
        if !self.input.may_grow {
            // The parser would close the quote at the end, and take all the rows after it for one cell.
            let is_open = self.text.csv.as_ref().is_some_and(|header| !header.closes_its_quotes(&self.pending));
            return if is_open {
                Err(io::Error::other(format!("at line {}, a quote is not closed", self.line)))
            } else {
                Ok(true)
            };
        }
        match self.text.csv.as_ref().map(|header| header.could_change(&self.pending)) {
            None => Ok(JsonParsers::is_whole(&self.pending)),
            Some(None) => Ok(false),
            Some(Some(false)) => Ok(true),
            // Many programs end a finished file without a line end. So it counts as finished once it has stopped
            // growing for a moment.
            Some(Some(true)) => {
                let age = self.input.file.metadata()?.modified()?.elapsed().unwrap_or_default();
                std::thread::sleep(SETTLING.saturating_sub(age));
                Ok(self.input.file.metadata()?.len() == self.consumed + self.pending.len() as u64)
            }
        }
    }

    /// Consumes the rest of a CSV line that an earlier ingest took before its line end had come. Returns false if the
    /// line is still unfinished.
    fn finish_taken_line(&mut self) -> io::Result<bool> {
        let end = loop {
            match memchr::memchr2(b'\n', b'\r', &self.pending) {
                Some(end) => break end,
                None if self.pending.len() <= MAX_RECORD_BYTES && self.fill()? => {}
                None => return Ok(self.pending.is_empty()),
            }
        };
        let line = self.line;
        let last = self.last;
        let rest = self.consume(end);
        if let Some(header) = &self.text.csv
            && !rest.trim_ascii().is_empty()
            && header.is_changed_by(last, &rest)
        {
            let reason =
                "this line was stored when it looked finished, and has grown since; the rest of it is not counted";
            self.reject(line, reason.into(), &rest);
        }
        Ok(true)
    }
}
