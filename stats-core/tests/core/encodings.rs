use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use stats_core::{ErrorKind, NullCounts, TileStats, decode_schema, encode_schema};

/// Encoded by Chronon's own Thrift classes.
#[derive(Deserialize)]
struct Vector {
    name: String,
    row_count: Option<i64>,
    null_counts: Option<Vec<(i32, i64)>>,
    base64: String,
}

fn vectors() -> Vec<Vector> {
    serde_json::from_str(include_str!("data/tilestats-vectors.json")).unwrap()
}

fn decode(thrift: &[u8]) -> stats_core::Result<TileStats> {
    TileStats::decode(STANDARD.encode(thrift).as_bytes())
}

#[test]
fn tile_stats_agree_with_chronon_byte_for_byte() {
    assert_eq!(vectors().len(), 9);
    for Vector { name, row_count, null_counts, base64 } in vectors() {
        let stats = TileStats::NullCounts(NullCounts { null_counts, row_count });
        assert_eq!(stats.encode().unwrap(), base64, "{name}");
        assert_eq!(TileStats::decode(base64.as_bytes()).unwrap(), stats, "{name}");
    }
}

#[test]
fn unknown_thrift_fields_are_skipped() {
    // Field 2 is 3 rows; then a string, a boolean and a list of i32; then an unknown variant of the union.
    let thrift = [0x1c, 0x26, 0x06, 0x18, 2, b'h', b'i', 0x11, 0x19, 0x25, 2, 4, 0, 0x1c, 0x15, 2, 0, 0];
    assert_eq!(decode(&thrift).unwrap(), TileStats::NullCounts(NullCounts { null_counts: None, row_count: Some(3) }));
}

#[test]
fn damaged_tile_stats_are_errors() {
    let two_billion_pairs = [0x1c, 0x1b, 0xff, 0xff, 0xff, 0xff, 0x07, 0x56, 2, 2];
    let endless_nesting = [0x2c; 10_000];
    let map_of_strings = [0x1c, 0x1b, 1, 0x88, 0, 0, 0, 0];
    for thrift in [&two_billion_pairs[..], &endless_nesting, &map_of_strings, &[], &[0]] {
        assert_eq!(decode(thrift).unwrap_err().kind(), ErrorKind::Corrupt);
    }
    assert!(TileStats::decode(b"not base64!").is_err());
    for vector in vectors() {
        let thrift = STANDARD.decode(vector.base64).unwrap();
        (0..thrift.len()).for_each(|length| assert!(decode(&thrift[..length]).is_err(), "{}", vector.name));
    }
}

#[test]
fn random_damage_gives_an_error_or_a_value_that_round_trips() {
    let mut rng = fastrand::Rng::with_seed(1);
    let vectors = vectors();
    for _ in 0..20_000 {
        let mut bytes = STANDARD.decode(&rng.choice(&vectors).unwrap().base64).unwrap();
        for _ in 0..rng.usize(1..4) {
            let index = rng.usize(..bytes.len());
            bytes[index] = rng.u8(..);
        }
        if let Ok(stats) = decode(&bytes) {
            assert_eq!(TileStats::decode(stats.encode().unwrap().as_bytes()).unwrap(), stats);
        }
    }
}

#[test]
fn the_schema_mapping_is_chronons_json_object() {
    let json = r#"{"7":"größe","1":"user_id"}"#.as_bytes();
    let columns = decode_schema(json).unwrap();
    assert_eq!(columns.iter().map(|column| column.id).collect::<Vec<_>>(), [7, 1]);
    assert_eq!(encode_schema(&columns).unwrap(), json);
    for damaged in [r#"{"x":"a"}"#, r#"{"1":2}"#, "[]", ""] {
        assert_eq!(decode_schema(damaged.as_bytes()).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}
