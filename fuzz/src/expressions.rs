//! Coverage expressions: one that parses covers exactly the records that its negation does not.

use std::sync::LazyLock;

use featwatch::coverage::{Query, Stream};

use crate::records;
use crate::runtime::{NOW, block_on};
use crate::seeds::texts;

/// Eight records, one for each combination of three features.
static STREAM: LazyLock<Stream> = LazyLock::new(|| {
    let value = |record: u8, bit: u8| if record >> bit & 1 == 1 { "1" } else { "" };
    let rows = (0..8).map(|record| format!("{},{},{},{}\n", NOW, value(record, 0), value(record, 1), value(record, 2)));
    block_on(records::ingest(format!("ts,a,b.c,it's\n{}", rows.collect::<String>()).as_bytes())).unwrap()
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    texts(&["a  ", "a & (b.c | !\"it's\")", "!!'it''s'|A&b.c"])
}

pub(crate) fn run(input: &[u8]) -> bool {
    let stream = &*STREAM;
    let covered = |text: &str| Some(block_on(stream.query(&Query::parse([text]).ok()?)).ok()?[0].covered?.all());
    let Ok(text) = str::from_utf8(input) else { return false };
    let Some(matching) = covered(text) else { return false };
    // The negation may be nested one level too deep.
    assert!(covered(&format!("!({text})")).is_none_or(|others| matching + others == 8), "{text:?}");
    true
}
