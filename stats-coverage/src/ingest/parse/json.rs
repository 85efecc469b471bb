//! JSON records. A nested object is a feature itself and gives dotted names to its members; an array is one feature.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::json_keys::{KeyMeaning, KeyTable};
use super::json_syntax::{Scanned, SyntaxError, byte, elements, members, skip_space, skip_string, skip_value};
use super::values;
use crate::ingest::dictionary::too_many_features;
use crate::ingest::options::FieldRole;
use crate::ingest::piece::{ParseRules, PieceBuilder, SpecialFields};
use crate::ingest::rejects::{RecordPosition, Reject, too_long};
use crate::limits::{MAX_FEATURES, MAX_NAME_BYTES, MAX_RECORD_BYTES};

/// Parsers that have learnt the keys of one dictionary, for its jobs to share.
#[derive(Clone, Default)]
pub(in crate::ingest) struct JsonParsers(Arc<Mutex<Vec<JsonParser>>>);

impl JsonParsers {
    pub(in crate::ingest) fn with(&self, job: impl FnOnce(&mut JsonParser)) {
        let idle = || self.0.lock();
        let mut parser = idle().pop().unwrap_or_default();
        job(&mut parser);
        idle().push(parser);
    }

    /// Whether a last line without a line end is a whole record.
    pub(in crate::ingest) fn is_whole(line: &[u8]) -> bool {
        let start = skip_space(line, 0);
        byte(line, start) == b'{' && skip_value(line, start, 0).is_ok_and(|end| skip_space(line, end) == line.len())
    }
}

#[derive(Default)]
pub(in crate::ingest) struct JsonParser {
    keys: KeyTable,
    /// Keys of the record that `keys` lacks. They are learnt only if the record is well-formed.
    unknown: BTreeSet<Box<[u8]>>,
    /// The keys of the objects around the current one, each followed by a dot.
    path: Vec<u8>,
    present: Vec<u64>,
    null: Vec<u64>,
    /// Where the time's value lies in the record, or an empty range if it has none. The next two are alike.
    time: Range<usize>,
    experiment: Range<usize>,
    label: Range<usize>,
}

impl JsonParser {
    pub(in crate::ingest) fn parse_lines(
        &mut self,
        text: &[u8],
        line_end: u8,
        first_line: u64,
        parsed: &mut PieceBuilder,
    ) {
        let mut start = 0;
        for (line, end) in (first_line..).zip(memchr::memchr_iter(line_end, text).chain([text.len()])) {
            self.parse(&text[start..end], RecordPosition::Line { line }, parsed);
            start = end + 1;
        }
    }

    /// Adds a record to `parsed`, or rejects it. Blank text is no record.
    pub(in crate::ingest) fn parse(&mut self, text: &[u8], place: RecordPosition, parsed: &mut PieceBuilder) {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_end();
        if text.len() > MAX_RECORD_BYTES {
            parsed.reject(Reject::new(place, too_long(), &text[..1024]));
        } else if !text.is_empty()
            && let Err(reason) = self.record(text, parsed)
        {
            parsed.reject(Reject::new(place, reason, text));
        }
    }

    fn record(&mut self, text: &[u8], parsed: &mut PieceBuilder) -> Result<(), String> {
        if !text.is_ascii() {
            str::from_utf8(text).map_err(|error| format!("byte {} is not UTF-8 text", error.valid_up_to() + 1))?;
        }
        self.keys.forget_if_crowded();
        self.scan(text)?;
        // This runs at most twice. The names in a list of features are seen only once the list's own key has been
        // learnt.
        while !self.unknown.is_empty() {
            self.learn(parsed.rules)?;
            self.scan(text)?;
        }
        let ParseRules { fields, spellings, .. } = parsed.rules;
        let experiments: &[_] = match &text[self.experiment.clone()] {
            list @ [b'[', ..] => &experiment_list(list)?,
            single => &[scalar(single, "experiment")?],
        };
        let head = SpecialFields {
            millis: values::time(&scalar(&text[self.time.clone()], "time")?, &fields.time, spellings.time_zone)?,
            experiments,
            label: values::label(&scalar(&text[self.label.clone()], "label")?, &spellings.labels)?,
        };
        if parsed.push(head, &self.present)? {
            parsed.name(&self.present);
            parsed.name(&self.null);
        }
        Ok(())
    }

    fn scan(&mut self, text: &[u8]) -> Result<(), String> {
        self.unknown.clear();
        self.path.clear();
        self.present.fill(0);
        self.null.fill(0);
        self.time = 0..0;
        self.experiment = 0..0;
        self.label = 0..0;
        let start = skip_space(text, 0);
        let end = match byte(text, start) {
            b'{' => self.object::<false>(text, start, 0),
            _ => Err(SyntaxError(&"expected one JSON object, starting with {", start)),
        };
        match end.map(|end| skip_space(text, end)) {
            Ok(end) if end == text.len() => Ok(()),
            Ok(end) => Err(format!("bad JSON at byte {}: text follows the object", end + 1)),
            Err(SyntaxError(problem, at)) => Err(format!("bad JSON at byte {}: {problem}", at + 1)),
        }
    }

    fn object<const NESTED: bool>(&mut self, text: &[u8], at: usize, depth: usize) -> Scanned {
        let prefix = self.path.len();
        members(
            text,
            at,
            depth,
            #[inline(always)]
            |key, value| {
                let meaning = if NESTED {
                    self.path.truncate(prefix);
                    self.path.extend_from_slice(&text[key.clone()]);
                    self.keys.get(&self.path, 0..self.path.len())
                } else {
                    self.keys.get(text, key.clone())
                };
                match meaning {
                    Some(KeyMeaning { role: FieldRole::Feature, bit }) if is_plain_value(text, value) => {
                        self.present[bit as usize / 64] |= 1 << (bit % 64);
                        skip_value(text, value, depth + 1)
                    }
                    _ => {
                        self.path.truncate(prefix);
                        self.path.extend_from_slice(&text[key]);
                        self.other_member(text, meaning, value, depth + 1)
                    }
                }
            },
        )
    }

    /// The slow path, for every member that is not a known feature with a plain value. `path` ends in the member's key.
    #[inline(never)]
    fn other_member(&mut self, text: &[u8], meaning: Option<KeyMeaning>, value: usize, depth: usize) -> Scanned {
        let first = byte(text, value);
        let KeyMeaning { role, bit } = match meaning {
            Some(meaning) => meaning,
            None => {
                note_unknown(&mut self.unknown, &self.path, value)?;
                return if first == b'{' { self.nested(text, value, depth) } else { skip_value(text, value, depth) };
            }
        };
        let word = bit as usize / 64;
        let mask = 1 << (bit % 64);
        let is_name_list = || first == b'[' && matches!(byte(text, skip_space(text, value + 1)), b'"' | b']');
        let place = match role {
            FieldRole::Time => &mut self.time,
            FieldRole::Experiment => &mut self.experiment,
            FieldRole::Label => &mut self.label,
            FieldRole::FeatureList if is_name_list() => return self.name_list(text, value, depth),
            FieldRole::FeatureList if first == b'n' => return skip_value(text, value, depth),
            FieldRole::Feature | FieldRole::FeatureList => {
                // Of a repeated key the last value counts, as in most JSON readers.
                let is_present = first == b'{' || is_plain_value(text, value);
                self.present[word] = if is_present { self.present[word] | mask } else { self.present[word] & !mask };
                self.null[word] |= mask;
                return if first == b'{' { self.nested(text, value, depth) } else { skip_value(text, value, depth) };
            }
        };
        *place = value..skip_value(text, value, depth)?;
        Ok(place.end)
    }

    fn nested(&mut self, text: &[u8], at: usize, depth: usize) -> Scanned {
        self.path.push(b'.');
        self.object::<true>(text, at, depth)
    }

    fn name_list(&mut self, text: &[u8], at: usize, depth: usize) -> Scanned {
        elements(text, at, depth, |at| {
            if byte(text, at) != b'"' {
                return Err(SyntaxError(&"the list of features has something other than a name", at));
            }
            let name = at + 1..skip_string(text, at + 1)? - 1;
            match self.keys.get(text, name.clone()) {
                Some(KeyMeaning { role: FieldRole::Feature | FieldRole::FeatureList, bit }) => {
                    self.present[bit as usize / 64] |= 1 << (bit % 64);
                }
                Some(_) => return Err(SyntaxError(&"the list of features names the time, experiment or label", at)),
                None => note_unknown(&mut self.unknown, &text[name.clone()], at)?,
            }
            Ok(name.end + 1)
        })
    }

    #[cold]
    fn learn(&mut self, rules: &ParseRules) -> Result<(), String> {
        if self.unknown.len() > MAX_FEATURES + 3 {
            return Err(too_many_features());
        }
        let mut learnt = Vec::new();
        for key in std::mem::take(&mut self.unknown) {
            let name = unescape(&[b"\"", &key[..], b"\""].concat())?;
            learnt.push((key, rules.fields.role_of(&name), name));
        }
        let is_feature = |role: FieldRole| matches!(role, FieldRole::Feature | FieldRole::FeatureList);
        let names: Vec<_> = learnt.iter().filter(|(_, role, _)| is_feature(*role)).map(|(_, _, name)| name).collect();
        rules.dictionary.refuse_map_of_ids(names.iter().filter(|name| name.contains('.')))?;
        let mut bits = rules.dictionary.bits_of(&names)?.into_iter();
        for (key, role, _) in learnt {
            let bit = if is_feature(role) { bits.next().unwrap_or_default() } else { 0 };
            self.keys.insert(key, KeyMeaning { role, bit: bit as u32 });
            let width = self.present.len().max(bit / 64 + 1);
            self.present.resize(width, 0);
            self.null.resize(width, 0);
        }
        Ok(())
    }
}

/// Whether the value that starts `at` is present, and is no object. Python writes a NaN bare, and Spark in quotes.
#[inline(always)]
fn is_plain_value(text: &[u8], at: usize) -> bool {
    match byte(text, at) {
        b'n' | b'N' | b'{' => false,
        b'"' => !text[at..].starts_with(b"\"NaN\""),
        _ => true,
    }
}

/// `list` is a well-formed array.
fn experiment_list(list: &[u8]) -> Result<Vec<Cow<'_, [u8]>>, String> {
    let mut items = Vec::new();
    let scanned =
        elements(list, 0, 0, |start| skip_value(list, start, 1).inspect(|end| items.push(&list[start..*end])));
    scanned.map_err(|SyntaxError(problem, _)| format!("bad JSON in the list of experiments: {problem}"))?;
    items.into_iter().map(|item| scalar(item, "experiment in a list")).collect()
}

#[cold]
fn note_unknown(unknown: &mut BTreeSet<Box<[u8]>>, key: &[u8], at: usize) -> Result<(), SyntaxError> {
    // Escapes take up to six bytes for one. The exact limit is checked when the name is learnt.
    if key.len() > 6 * MAX_NAME_BYTES {
        return Err(SyntaxError(&"a feature name is far longer than the limit", at));
    }
    if unknown.len() <= MAX_FEATURES + 3 {
        unknown.insert(key.into());
    }
    Ok(())
}

fn unescape(string: &[u8]) -> Result<String, String> {
    serde_json::from_slice(string).map_err(|error| format!("bad JSON in a name: {error}"))
}

/// The text of a string, number or boolean; empty for null.
#[inline]
fn scalar<'a>(value: &'a [u8], field: &str) -> Result<Cow<'a, [u8]>, String> {
    match value {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Ok(inner.into()),
        [b'"', ..] => Ok(unescape(value)?.into_bytes().into()),
        [b'{' | b'[', ..] => Err(format!("the {field} is an object or an array, not a single value")),
        b"null" => Ok(Cow::default()),
        _ => Ok(value.into()),
    }
}
