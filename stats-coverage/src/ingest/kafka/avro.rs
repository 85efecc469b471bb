//! Avro records, which are turned into JSON so that both follow the same rules.

use std::io::Write;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::{AvroResult, Schema};
use stats_core::time::{DAY, Zone};

pub(super) struct AvroSchema {
    main: Schema,
    /// Those that it refers to, each after the ones that it needs itself.
    others: Vec<Schema>,
}

pub(super) struct AvroReader<'a>(GenericDatumReader<'a>);

impl AvroSchema {
    /// `others` are in the order in which they were first referred to.
    pub(super) fn parse(main: &str, others: &[String]) -> AvroResult<Self> {
        let (main, others) = Schema::parse_str_with_list(main, others.iter().rev())?;
        let schema = Self { main, others };
        schema.reader()?;
        Ok(schema)
    }

    pub(super) fn reader(&self) -> AvroResult<AvroReader<'_>> {
        let all = self.others.iter().chain([&self.main]).collect();
        Ok(AvroReader(GenericDatumReader::builder(&self.main).writer_schemata(all)?.build()?))
    }
}

impl AvroReader<'_> {
    /// Writes `datum` to `json`. `zone` is that of the times and dates which have none.
    pub(super) fn to_json(&self, mut datum: &[u8], zone: Option<Zone>, json: &mut Vec<u8>) -> Result<(), String> {
        let value = self.0.read_value(&mut datum).map_err(|error| format!("bad Avro: {error}"))?;
        if !datum.is_empty() {
            return Err("bad Avro: bytes follow the record".into());
        }
        json.clear();
        write_json(&value, zone, json).map_err(|error| error.to_string())
    }
}

fn write_json(value: &Value, zone: Option<Zone>, json: &mut Vec<u8>) -> std::io::Result<()> {
    // A time that the zone's clocks skip becomes a word, which is present as a feature and malformed as a time.
    let mut local = |millis: i64| match zone.map_or(Some(millis), |zone| zone.same_clock_as(millis)) {
        Some(millis) => write!(json, "{millis}"),
        None => write!(json, "\"skipped by the clocks\""),
    };
    match value {
        Value::Date(days) => local(i64::from(*days) * DAY),
        Value::LocalTimestampMillis(millis) => local(*millis),
        Value::LocalTimestampMicros(micros) => local(micros.div_euclid(1000)),
        Value::LocalTimestampNanos(nanos) => local(nanos.div_euclid(1_000_000)),
        Value::Null => write!(json, "null"),
        Value::Boolean(flag) => write!(json, "{flag}"),
        Value::Int(number) => write!(json, "{number}"),
        Value::Long(number)
        | Value::TimestampMillis(number)
        | Value::TimestampMicros(number)
        | Value::TimestampNanos(number) => {
            write!(json, "{number}")
        }
        Value::Float(number) if number.is_finite() => write!(json, "{number}"),
        Value::Double(number) if number.is_finite() => write!(json, "{number}"),
        // In quotes, NaN is absent and an infinity is present.
        Value::Float(number) => write!(json, "\"{number}\""),
        Value::Double(number) => write!(json, "\"{number}\""),
        Value::String(text) | Value::Enum(_, text) => Ok(serde_json::to_writer(json, text)?),
        Value::Uuid(id) => write!(json, "\"{id}\""),
        Value::Union(_, value) => write_json(value, zone, json),
        Value::Array(items) => write_all(*b"[]", items.iter().map(|item| (None, item)), zone, json),
        Value::Map(members) => write_all(*b"{}", members.iter().map(|(key, value)| (Some(key), value)), zone, json),
        Value::Record(members) => write_all(*b"{}", members.iter().map(|(key, value)| (Some(key), value)), zone, json),
        // Of the other kinds it only matters that they are present.
        _ => write!(json, "\"(binary)\""),
    }
}

fn write_all<'a>(
    [open, close]: [u8; 2],
    members: impl Iterator<Item = (Option<&'a String>, &'a Value)>,
    zone: Option<Zone>,
    json: &mut Vec<u8>,
) -> std::io::Result<()> {
    json.push(open);
    for (index, (key, value)) in members.enumerate() {
        json.extend((index > 0).then_some(b','));
        if let Some(key) = key {
            serde_json::to_writer(&mut *json, key)?;
            json.push(b':');
        }
        write_json(value, zone, json)?;
    }
    json.push(close);
    Ok(())
}
