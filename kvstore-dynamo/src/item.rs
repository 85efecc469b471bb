//! The layout: cells, plain values and index entries as items.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use kvstore_api::backend::{IndexEntry, Plain, Row, Terms};
use kvstore_api::{Bytes, Error, Result, TimedValue};

pub(crate) type Item = HashMap<String, AttributeValue>;

pub(crate) const PARTITION: &str = "pk";
pub(crate) const SORT: &str = "sk";
/// A cell's timestamp. Only cells have it, so only they are in [`TIMES_INDEX`].
pub(crate) const MILLIS: &str = "t";
/// When a plain value or an index entry was written.
pub(crate) const STAMP: &str = "stamp";
pub(crate) const VERSION: &str = "ver";
/// The TTL attribute, in seconds.
pub(crate) const EXPIRES: &str = "expires";
const VALUE: &str = "v";
/// A keys-only index, through which cells are counted without paying for their values.
pub(crate) const TIMES_INDEX: &str = "times";

pub(crate) fn binary(bytes: impl Into<Vec<u8>>) -> AttributeValue {
    AttributeValue::B(bytes.into().into())
}

pub(crate) fn number(value: i64) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

pub(crate) fn expiry(millis: i64) -> AttributeValue {
    number((millis + 999) / 1000)
}

pub(crate) fn cells_partition(row: &Row) -> AttributeValue {
    binary([b"c", &*row.id()].concat())
}

pub(crate) fn index_partition(dataset: &str) -> AttributeValue {
    binary([b"i", dataset.as_bytes()].concat())
}

pub(crate) fn sortable(millis: i64) -> AttributeValue {
    binary(millis.to_be_bytes())
}

fn key(partition: AttributeValue, sort: AttributeValue) -> Item {
    Item::from([(PARTITION.to_owned(), partition), (SORT.to_owned(), sort)])
}

fn with<const N: usize>(mut item: Item, attributes: [(&str, AttributeValue); N]) -> Item {
    item.extend(attributes.map(|(name, value)| (name.to_owned(), value)));
    item
}

pub(crate) fn cell_key(row: &Row, millis: i64) -> Item {
    key(cells_partition(row), sortable(millis))
}

pub(crate) fn plain_key(row: &Row) -> Item {
    key(binary([b"p", &*row.id()].concat()), binary(*b"p"))
}

pub(crate) fn entry_key(dataset: &str, entry: &IndexEntry) -> Item {
    key(index_partition(dataset), binary(&*entry.name))
}

pub(crate) fn from_cell(row: &Row, cell: &TimedValue, terms: &Terms) -> Item {
    let expires = expiry(terms.retention.expiry(cell.millis));
    with(cell_key(row, cell.millis), [(MILLIS, number(cell.millis)), (VALUE, binary(&*cell.bytes)), (EXPIRES, expires)])
}

pub(crate) fn from_plain(row: &Row, Plain { version, value }: &Plain) -> Item {
    with(plain_key(row), [(VERSION, binary(&**version)), (STAMP, number(value.millis)), (VALUE, binary(&*value.bytes))])
}

pub(crate) fn from_entry(dataset: &str, entry: &IndexEntry, terms: &Terms) -> Item {
    let mut item = with(entry_key(dataset, entry), [(STAMP, number(entry.stamp))]);
    item.extend(terms.index_expiry(entry).map(|millis| (EXPIRES.to_owned(), expiry(millis))));
    item
}

pub(crate) fn to_cell(mut item: Item, with_value: bool) -> Result<TimedValue> {
    let bytes = if with_value { take_bytes(&mut item, VALUE)? } else { Bytes::new() };
    Ok(TimedValue { millis: get_number(&item, MILLIS)?, bytes })
}

pub(crate) fn to_plain(mut item: Item) -> Result<Plain> {
    let value = TimedValue { millis: get_number(&item, STAMP)?, bytes: take_bytes(&mut item, VALUE)? };
    Ok(Plain { version: take_bytes(&mut item, VERSION)?, value })
}

pub(crate) fn to_entry(mut item: Item) -> Result<IndexEntry> {
    Ok(IndexEntry { stamp: get_number(&item, STAMP)?, name: take_bytes(&mut item, SORT)? })
}

fn take_bytes(item: &mut Item, name: &str) -> Result<Bytes> {
    match item.remove(name) {
        Some(AttributeValue::B(blob)) => Ok(blob.into_inner().into()),
        _ => Err(Error::corrupt(format!("an item lacks the binary attribute `{name}`"))),
    }
}

fn get_number(item: &Item, name: &str) -> Result<i64> {
    let number = item.get(name).and_then(|value| value.as_n().ok()?.parse().ok());
    number.ok_or_else(|| Error::corrupt(format!("an item lacks the number `{name}`")))
}
