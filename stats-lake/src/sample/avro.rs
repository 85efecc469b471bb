//! Just enough of an Avro writer for the sample table's manifests.

use serde_json::{Value, json};

const SYNC: &[u8; 16] = b"featwatch sample";

pub(crate) fn put_long(out: &mut Vec<u8>, value: i64) {
    let mut bits = (value << 1 ^ value >> 63) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_long(out, bytes.len() as i64);
    out.extend(bytes);
}

/// An encoded value together with its schema, so that the two cannot drift apart.
pub(super) struct Datum {
    schema: Value,
    bytes: Vec<u8>,
}

impl Datum {
    fn new(schema: Value, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = Vec::new();
        write(&mut bytes);
        Self { schema, bytes }
    }

    pub(super) fn int(value: i32) -> Self {
        Self::new(json!("int"), |out| put_long(out, value.into()))
    }

    pub(super) fn long(value: i64) -> Self {
        Self::new(json!("long"), |out| put_long(out, value))
    }

    pub(super) fn string(text: &str) -> Self {
        Self::new(json!("string"), |out| put_bytes(out, text.as_bytes()))
    }

    pub(super) fn bytes(bytes: &[u8]) -> Self {
        Self::new(json!("bytes"), |out| put_bytes(out, bytes))
    }

    /// The same value in a field that may be null.
    pub(super) fn optional(self) -> Self {
        Self::new(json!(["null", self.schema]), |out| {
            put_long(out, 1);
            out.extend(self.bytes);
        })
    }

    pub(super) fn record<const N: usize>(name: &str, fields: [(i32, &str, Self); N]) -> Self {
        let schemas =
            fields.iter().map(|(id, name, value)| json!({"name": name, "type": value.schema, "field-id": id}));
        let schema = json!({"type": "record", "name": name, "fields": schemas.collect::<Vec<_>>()});
        Self::new(schema, |out| fields.iter().for_each(|(_, _, value)| out.extend(&value.bytes)))
    }

    /// An optional map from field id, which must not be empty. Its values have the field id after `key_id`.
    pub(super) fn map(key_id: i32, entries: impl Iterator<Item = (i32, Self)>) -> Self {
        let name = format!("k{key_id}_v{}", key_id + 1);
        let pair = |(id, value)| Self::record(&name, [(key_id, "key", Self::int(id)), (key_id + 1, "value", value)]);
        let pairs: Vec<_> = entries.map(pair).collect();
        let schema = json!({"type": "array", "logicalType": "map", "items": pairs[0].schema});
        let array = Self::new(schema, |out| {
            put_long(out, pairs.len() as i64);
            pairs.iter().for_each(|pair| out.extend(&pair.bytes));
            put_long(out, 0);
        });
        array.optional()
    }
}

/// An uncompressed container file of `records`, which must not be empty.
pub(super) fn file(records: &[Datum], metadata: &[(&str, &str)]) -> Vec<u8> {
    let mut out = b"Obj\x01".to_vec();
    let schema = records[0].schema.to_string();
    put_long(&mut out, metadata.len() as i64 + 2);
    for (key, value) in [("avro.schema", schema.as_str()), ("avro.codec", "null")].iter().chain(metadata) {
        put_bytes(&mut out, key.as_bytes());
        put_bytes(&mut out, value.as_bytes());
    }
    put_long(&mut out, 0);
    out.extend(SYNC);
    put_long(&mut out, records.len() as i64);
    put_bytes(&mut out, &records.iter().flat_map(|record| &record.bytes).copied().collect::<Vec<_>>());
    out.extend(SYNC);
    out
}
