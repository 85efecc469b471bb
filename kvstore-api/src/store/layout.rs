//! Where a key's data lives: its rows, and their names in the index.
//!
//! A key has one row for each month in which it has cells, and one more for its plain value. An [`Address`] is one of
//! those.

use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::backend::{IndexScan, Row, Span};
use crate::{Error, Result};

/// A UTC month, counted from 1 for January 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Month(u16);

impl Month {
    pub(super) fn of(millis: i64) -> Self {
        let time = DateTime::from_timestamp_millis(millis).unwrap_or_default();
        Self(((time.year() - 1970) * 12 + time.month() as i32).clamp(1, i32::from(u16::MAX - 1)) as u16)
    }

    pub(super) fn covering(span: Span) -> impl ExactSizeIterator<Item = Self> {
        (Self::of(span.start).0..=Self::of(span.end).0).map(Self)
    }

    pub(super) fn span(self) -> Span {
        Span { start: self.start(), end: Self(self.0 + 1).start() - 1 }
    }

    fn start(self) -> i64 {
        let (year, month) = self.year_and_month();
        let day = NaiveDate::from_ymd_opt(year.into(), month.into(), 1).unwrap_or_default();
        day.and_time(NaiveTime::MIN).and_utc().timestamp_millis()
    }

    fn year_and_month(self) -> (u16, u16) {
        (1970 + (self.0 - 1) / 12, (self.0 - 1) % 12 + 1)
    }
}

/// One month of a key's cells, or the key's plain value if there is no month.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub(super) dataset: Arc<str>,
    pub(super) key: Bytes,
    pub(super) month: Option<Month>,
}

impl Address {
    pub(super) fn plain(dataset: &str, key: Bytes) -> Self {
        Self { dataset: dataset.into(), key, month: None }
    }

    pub(super) fn in_month(&self, month: Month) -> Self {
        Self { month: Some(month), ..self.clone() }
    }

    /// Where this key's cell at `millis` lives.
    pub(super) fn at(&self, millis: i64) -> Self {
        self.in_month(Month::of(millis))
    }

    pub(super) fn row(&self) -> Row {
        self.month
            .map_or_else(|| Row { dataset: self.dataset.clone(), key: self.key.clone() }, |month| self.row_in(month))
    }

    /// The row `<table>#<YYYY-MM>#<metric>`, where the key is split at its last `#`.
    ///
    /// A key without a `#` gets the month at its end. Only those row keys have a single `#`, so no two keys share a
    /// row.
    pub(super) fn row_in(&self, month: Month) -> Row {
        let (table, metric) = self.key.split_at(self.key.iter().rposition(|b| *b == b'#').unwrap_or(self.key.len()));
        let (year, month) = month.year_and_month();
        let digit = |number: u16, unit: u16| b'0' + (number / unit % 10) as u8;
        let year = [1000, 100, 10, 1].map(|unit| digit(year, unit));
        let key = [table, b"#", &year, b"-", &[digit(month, 10), digit(month, 1)], metric].concat();
        Row { dataset: self.dataset.clone(), key: key.into() }
    }

    /// A hash that stands for the address in a cache.
    pub(super) fn fingerprint(&self) -> u128 {
        let month = self.month.map_or(0, |month| month.0);
        xxh3_128_with_seed(&self.key, xxh3_64_with_seed(self.dataset.as_bytes(), month.into()))
    }

    /// Its name in the index. Names sort by key and then by month, with the plain value first.
    pub(super) fn index_name(&self) -> Bytes {
        name(&self.key, &[KEY_END, self.month.map_or(0, |month| month.0).to_be_bytes()].concat())
    }

    pub(super) fn from_index_name(dataset: &Arc<str>, name: &[u8]) -> Result<Self> {
        let [NAME_START, escaped @ .., 0, 0, high, low] = name else {
            return Err(Error::corrupt(format!("the key index of {dataset} has a damaged entry")));
        };
        let unescaped = escaped.iter().enumerate().filter(|(at, _)| *at == 0 || escaped[at - 1] != 0);
        let month = Some(u16::from_be_bytes([*high, *low])).filter(|month| (1..u16::MAX).contains(month)).map(Month);
        Ok(Self { dataset: dataset.clone(), key: unescaped.map(|(_, byte)| *byte).collect(), month })
    }

    /// The index entries of this key.
    pub(super) fn key_scan(&self, limit: usize) -> IndexScan {
        let from = name(&self.key, &KEY_END);
        let until = name(&self.key, &ESCAPED_ZERO);
        IndexScan { dataset: self.dataset.clone(), from, until, limit }
    }
}

/// Makes the addresses of a batch. Neighbours in one dataset share a single copy of its name.
#[derive(Default)]
pub(super) struct AddressMaker(Arc<str>);

impl AddressMaker {
    pub(super) fn address(&mut self, dataset: &str, key: &Bytes, month: Option<Month>) -> Address {
        if *self.0 != *dataset {
            self.0 = dataset.into();
        }
        Address { dataset: self.0.clone(), key: key.clone(), month }
    }
}

/// The first byte of every name. With it no name is empty, and every prefix has a name that sorts after all its keys.
const NAME_START: u8 = b'k';
const KEY_END: [u8; 2] = [0, 0];
const ESCAPED_ZERO: [u8; 2] = [0, 1];

fn name(key: &[u8], suffix: &[u8]) -> Bytes {
    let mut name = Vec::with_capacity(key.len() + 5);
    name.push(NAME_START);
    for byte in key {
        if *byte == 0 { name.extend(ESCAPED_ZERO) } else { name.push(*byte) }
    }
    name.extend(suffix);
    name.into()
}

/// The index entries of the keys that start with `prefix` and sort after `after`, unless there can be none.
pub(super) fn prefix_scan(dataset: &str, prefix: &[u8], after: Option<&[u8]>, limit: usize) -> Option<IndexScan> {
    let first = name(prefix, &[]);
    let last_to_raise = first.iter().rposition(|byte| *byte != u8::MAX)?;
    let until: Bytes = [&first[..last_to_raise], &[first[last_to_raise] + 1]].concat().into();
    let from = after.map(|key| name(key, &ESCAPED_ZERO)).unwrap_or_default().max(first);
    (from < until).then(|| IndexScan { dataset: dataset.into(), from, until, limit })
}

/// A row in the dataset that the store keeps for itself.
pub(super) fn internal_row(key: impl Into<Bytes>) -> Row {
    Row { dataset: INTERNAL_DATASET.into(), key: key.into() }
}

/// The store's own dataset. It holds the settings and the chunks of large values, and its index lists the other
/// datasets.
pub(super) const INTERNAL_DATASET: &str = "";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn address() -> impl Strategy<Value = Address> {
        let piece = prop::sample::select(vec![&b"#"[..], b"\0", b"\x01", b"\xff", b"a", b"1970-01", b"1970-02"]);
        (prop::collection::vec(piece, 1..5), prop::option::of(prop::sample::select(vec![1, 2, 256]))).prop_map(
            |(pieces, month)| Address { dataset: "d".into(), key: pieces.concat().into(), month: month.map(Month) },
        )
    }

    #[test]
    fn the_month_goes_before_the_last_part_of_the_key() {
        let august = Month::of(1_754_006_400_000);
        let row = |key: &'static str| Address::plain("d", key.into()).in_month(august).row().key;
        assert_eq!(row("db.t#NULL_COUNTS"), "db.t#2025-08#NULL_COUNTS");
        assert_eq!(row("a#b#c"), "a#b#2025-08#c");
        assert_eq!(row("bare"), "bare#2025-08");
        assert_eq!(august.span(), Span { start: 1_754_006_400_000, end: 1_756_684_799_999 });
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn addresses_keep_their_identity_and_order(a in address(), b in address()) {
            prop_assert_eq!(&Address::from_index_name(&a.dataset, &a.index_name()).unwrap(), &a);
            prop_assert_eq!(a.index_name().cmp(&b.index_name()), (&a.key, a.month).cmp(&(&b.key, b.month)));
            if a.month.is_some() && b.month.is_some() {
                prop_assert_eq!(a.row() == b.row(), a == b);
            }
        }

        #[test]
        fn scans_select_exactly_their_keys(a in address(), prefix in address(), after in address()) {
            let selects = |scan: IndexScan| (scan.from..scan.until).contains(&a.index_name());
            let scan = prefix_scan("d", &prefix.key, Some(&after.key), 1);
            prop_assert_eq!(scan.is_some_and(selects), a.key.starts_with(&prefix.key) && a.key > after.key);
            prop_assert_eq!(selects(after.key_scan(1)), a.key == after.key);
        }
    }
}
