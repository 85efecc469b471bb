//! Chronon's `TileStats`: Base64 of a Thrift compact struct.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use thrift::protocol::{
    TCompactInputProtocol, TCompactOutputProtocol, TFieldIdentifier, TInputProtocol, TMapIdentifier, TOutputProtocol,
    TStructIdentifier, TType,
};

use crate::error::{Error, Result};

const NULL_COUNTS_VARIANT: i16 = 1;
const NULL_COUNTS_FIELD: i16 = 1;
const ROW_COUNT_FIELD: i16 = 2;

/// The value of a `<table>#NULL_COUNTS` cell.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TileStats {
    /// The row and null counts of one period.
    NullCounts(NullCounts),
}

/// The row and null counts of one period. What is not known is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NullCounts {
    /// Pairs of Iceberg field id and null count, in the order of their encoding.
    pub null_counts: Option<Vec<(i32, i64)>>,
    /// The number of rows.
    pub row_count: Option<i64>,
}

impl TileStats {
    /// The bytes that Chronon would store.
    pub fn encode(&self) -> Result<String> {
        let Self::NullCounts(counts) = self;
        let mut thrift = Vec::new();
        write_union(&mut TCompactOutputProtocol::new(&mut thrift), counts)
            .map_err(|error| Error::invalid(format!("cannot encode TileStats: {error}")))?;
        Ok(STANDARD.encode(thrift))
    }

    /// Reads stored bytes, skipping fields that it does not know.
    pub fn decode(base64: &[u8]) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| Error::corrupt(format!("not a TileStats value: {cause}"));
        let thrift = STANDARD.decode(base64.trim_ascii()).map_err(|error| damaged(&error))?;
        let counts = read_union(&mut TCompactInputProtocol::new(&thrift[..]), thrift.len());
        let counts = counts.map_err(|error| damaged(&error))?;
        counts.map(Self::NullCounts).ok_or_else(|| damaged(&"it holds no null counts"))
    }
}

fn write_union(out: &mut impl TOutputProtocol, counts: &NullCounts) -> thrift::Result<()> {
    let field = |field_type, id| TFieldIdentifier { name: None, field_type, id: Some(id) };
    out.write_struct_begin(&TStructIdentifier::new("TileStats"))?;
    out.write_field_begin(&field(TType::Struct, NULL_COUNTS_VARIANT))?;
    out.write_struct_begin(&TStructIdentifier::new("NullCounts"))?;
    if let Some(pairs) = &counts.null_counts {
        let size = i32::try_from(pairs.len()).map_err(|_| "too many columns")?;
        out.write_field_begin(&field(TType::Map, NULL_COUNTS_FIELD))?;
        out.write_map_begin(&TMapIdentifier::new(TType::I32, TType::I64, size))?;
        for (id, nulls) in pairs {
            out.write_i32(*id)?;
            out.write_i64(*nulls)?;
        }
        out.write_map_end()?;
        out.write_field_end()?;
    }
    if let Some(rows) = counts.row_count {
        out.write_field_begin(&field(TType::I64, ROW_COUNT_FIELD))?;
        out.write_i64(rows)?;
        out.write_field_end()?;
    }
    out.write_field_stop()?;
    out.write_struct_end()?;
    out.write_field_end()?;
    out.write_field_stop()?;
    out.write_struct_end()
}

fn read_union<P: TInputProtocol>(input: &mut P, size: usize) -> thrift::Result<Option<NullCounts>> {
    let mut found = None;
    read_struct(input, |input, field| {
        if field != (NULL_COUNTS_VARIANT, TType::Struct) {
            return input.skip(field.1);
        }
        let counts = found.insert(NullCounts::default());
        read_struct(input, |input, field| {
            match field {
                (NULL_COUNTS_FIELD, TType::Map) => counts.null_counts = Some(read_pairs(input, size)?),
                (ROW_COUNT_FIELD, TType::I64) => counts.row_count = Some(input.read_i64()?),
                (_, other) => input.skip(other)?,
            }
            Ok(())
        })
    })?;
    Ok(found)
}

fn read_struct<P: TInputProtocol>(
    input: &mut P,
    mut read_field: impl FnMut(&mut P, (i16, TType)) -> thrift::Result<()>,
) -> thrift::Result<()> {
    input.read_struct_begin()?;
    while let TFieldIdentifier { id: Some(id), field_type, .. } = input.read_field_begin()? {
        read_field(input, (id, field_type))?;
        input.read_field_end()?;
    }
    input.read_struct_end()
}

fn read_pairs(input: &mut impl TInputProtocol, size: usize) -> thrift::Result<Vec<(i32, i64)>> {
    let map = input.read_map_begin()?;
    if map.size != 0 && (map.key_type, map.value_type) != (Some(TType::I32), Some(TType::I64)) {
        return Err("the null counts are not a map of i32 to i64".into());
    }
    // A pair takes two bytes at least, so a damaged length cannot ask for more memory than the input justifies.
    let mut pairs = Vec::with_capacity(usize::try_from(map.size).unwrap_or(0).min(size / 2));
    for _ in 0..map.size {
        pairs.push((input.read_i32()?, input.read_i64()?));
    }
    input.read_map_end()?;
    Ok(pairs)
}
