//! Sample files, as JSON Lines or CSV. A line is accepted only if `serde_json` takes it too.

use std::io::Cursor;
use std::sync::Arc;

use featwatch::Store;
use featwatch::coverage::{IngestOptions, Result, Stream};
use featwatch::kvstore::ManualClock;
use serde_json::value::RawValue;

use crate::runtime::{NOW, block_on};
use crate::seeds::texts;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    texts(&[
        "{\"ts\": 1754006400000, \"experiment\": \"a\", \"label\": 1, \"user\": {\"city\": \"\\u00d8\"}, \"zip\": null}\n",
        "{\"ts\":\"2025-08-01T00:20:00Z\",\"features\":[\"age\"],\"x\":[-1.5e3,{\"y\":true}]}\n{\"ts\":1754006400}\n",
        "Samples\n\nTS;label;\"a;b\"\n1754006400;0;\"x\n\"\"y\"\n",
    ])
}

pub(crate) async fn ingest(file: &[u8]) -> Result<Stream> {
    let store = Store::in_memory(Arc::new(ManualClock::at(NOW))).await?;
    let stream = Stream::new(Arc::new(store), "s")?;
    let mut ingest = stream.ingest(IngestOptions::default())?;
    ingest.reader("file", Cursor::new(file.to_vec())).await?;
    ingest.finish().await?;
    Ok(stream)
}

pub(crate) fn run(input: &[u8]) -> bool {
    let Ok(info) = block_on(async { ingest(input).await?.info().await }) else { return false };
    // Of plain JSON Lines, exactly those that are valid JSON must have become records.
    if input.starts_with(b"{\"") && input.ends_with(b"}\n") && input.is_ascii() {
        let lines = input.split(|byte| *byte == b'\n');
        let objects = lines.filter(|line| serde_json::from_slice::<&RawValue>(line).is_ok()).count();
        assert_eq!(info.records, objects as u64, "{}", input.escape_ascii());
    }
    true
}
