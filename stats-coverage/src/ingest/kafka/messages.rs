//! Collecting messages into pieces, and parsing those on other threads.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use stats_core::{Error, Result};
use tokio::runtime::Handle;

use super::registry::{Encoding, SchemaRegistry};
use crate::ingest::intake::ParseJob;
use crate::ingest::piece::{ParseRules, ParsedPiece, PieceBuilder};
use crate::ingest::rejects::{RecordPosition, Reject};

const PIECE_BYTES: usize = 1 << 20;
const PIECE_MESSAGES: usize = 8192;
pub(super) const NO_REGISTRY: &str = "behind its header it is not JSON, and no schema registry has been given";

/// The messages that have been read but not yet taken in.
#[derive(Default)]
pub(super) struct PendingMessages {
    /// The payloads of the piece that is being filled, one after another.
    bytes: Vec<u8>,
    /// Where each of its messages came from, and where it lies in `bytes`.
    messages: Vec<(RecordPosition, Range<usize>)>,
    /// The earlier pieces, oldest first.
    parsing: VecDeque<ParseJob>,
    registry: Option<Arc<SchemaRegistry>>,
}

impl PendingMessages {
    pub(super) fn new(registry: Option<SchemaRegistry>) -> Self {
        Self { registry: registry.map(Arc::new), ..Self::default() }
    }

    pub(super) fn is_piece_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub(super) fn is_piece_full(&self) -> bool {
        self.bytes.len() >= PIECE_BYTES || self.messages.len() >= PIECE_MESSAGES
    }

    #[inline]
    pub(super) fn push(&mut self, place: RecordPosition, payload: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(payload);
        self.messages.push((place, start..self.bytes.len()));
    }

    /// Starts parsing the current piece, and begins a new one.
    pub(super) fn start_parsing(&mut self, runtime: &Handle, rules: ParseRules) {
        let next = Vec::with_capacity(self.bytes.len());
        let bytes = std::mem::replace(&mut self.bytes, next);
        let messages = std::mem::take(&mut self.messages);
        let registry = self.registry.clone();
        self.parsing.push_back(runtime.spawn_blocking(move || {
            let messages = messages.into_iter().map(|(place, payload)| (place, &bytes[payload]));
            parse(&messages.collect::<Vec<_>>(), registry.as_deref(), &rules)
        }));
    }

    /// The oldest piece that is being parsed, if there are more than `leave`.
    pub(super) fn oldest_beyond(&mut self, leave: usize) -> Option<ParseJob> {
        if self.parsing.len() > leave { self.parsing.pop_front() } else { None }
    }

    /// Forgets all messages.
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.messages.clear();
        self.parsing.clear();
    }
}

/// A schema registry's header is a zero and the schema's id. Returns that id, and what follows.
fn unframed(payload: &[u8]) -> Option<(u32, &[u8])> {
    let (id, body) = payload.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), body))
}

fn parse(
    messages: &[(RecordPosition, &[u8])],
    registry: Option<&SchemaRegistry>,
    rules: &ParseRules,
) -> Result<ParsedPiece> {
    let mut encodings = HashMap::default();
    if let Some(registry) = registry {
        for (id, _) in messages.iter().filter_map(|(_, payload)| unframed(payload)) {
            if let Entry::Vacant(unknown) = encodings.entry(id) {
                unknown.insert(registry.encoding(id)?);
            }
        }
    }
    let mut readers = HashMap::default();
    for (id, encoding) in &encodings {
        if let Encoding::Avro(schema) = &**encoding {
            readers.insert(*id, schema.reader().map_err(Error::invalid)?);
        }
    }
    let mut parsed = PieceBuilder::new(rules);
    let mut from_avro = Vec::new();
    rules.json_parsers.with(|parser| {
        for (place, payload) in messages {
            let json = unframed(payload).map_or(Ok(*payload), |(id, body)| match encodings.get(&id).map(Arc::as_ref) {
                Some(Encoding::Json) => Ok(body),
                Some(Encoding::Avro(_)) => {
                    readers[&id].to_json(body, rules.spellings.time_zone, &mut from_avro).map(|()| &from_avro[..])
                }
                Some(Encoding::Unreadable(reason)) => Err(reason.clone()),
                None if body.trim_ascii_start().starts_with(b"{") => Ok(body),
                None => Err(NO_REGISTRY.to_owned()),
            });
            match json {
                Ok(json) => parser.parse(json, *place, &mut parsed),
                Err(reason) => parsed.reject(Reject::new(*place, reason, payload)),
            }
        }
    });
    Ok(parsed.finish())
}
