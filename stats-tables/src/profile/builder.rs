//! Feeds a file's values to one profile, in batches that are large enough to be cheap.

use stats_lake::parquet::Entries;
use stats_sketches::traits::{ColumnTraits, Profiler};
use stats_sketches::{Profile, Value, ValueBatch};

use super::values::{in_millis, value};

/// These are enough to spread the cost of a batch, and still fit the cache.
pub(super) const BATCH_VALUES: usize = 32 << 10;

#[derive(Clone)]
pub(super) struct ProfileBuilder {
    profiler: Profiler,
    /// The numbers that wait for their batch to fill. All of a column's have one type.
    pub(super) floats: Vec<f64>,
    pub(super) decimals: Vec<i64>,
    /// How many of the digits of those decimals follow the point.
    pub(super) scale: u8,
    batch: usize,
}

/// Entries in the form that a profile takes fastest.
pub(super) enum Numbers {
    Floats(Vec<f64>),
    Decimals(Vec<i64>, u8),
}

impl Numbers {
    /// It gives the entries back if they are text, or decimals of many digits.
    pub(super) fn of(entries: Entries) -> Result<Self, Entries> {
        match entries {
            Entries::Floats(numbers) => Ok(Self::Floats(numbers)),
            Entries::Integers(mut numbers, unit) => {
                let (factor, scale) = in_millis(unit);
                if factor != 1 {
                    numbers.iter_mut().for_each(|number| *number = number.saturating_mul(factor));
                }
                Ok(Self::Decimals(numbers, scale))
            }
            Entries::Decimals(ref numbers, scale) => {
                let short: Result<_, _> = numbers.iter().map(|number| i64::try_from(*number)).collect();
                short.map(|numbers| Self::Decimals(numbers, scale)).map_err(|_| entries)
            }
            Entries::Bytes(..) => Err(entries),
        }
    }
}

impl ProfileBuilder {
    /// Up to about `batch` numbers may wait in it.
    pub(super) fn new(profiler: Profiler, batch: usize) -> Self {
        Self { profiler, floats: Vec::new(), decimals: Vec::new(), scale: 0, batch }
    }

    /// Adds each entry once.
    pub(super) fn add_all(&mut self, entries: Entries) {
        fn append<T: Copy>(waiting: &mut Vec<T>, more: Vec<T>) {
            if waiting.is_empty() { *waiting = more } else { waiting.extend(more) }
        }
        match Numbers::of(entries) {
            Ok(Numbers::Floats(numbers)) => append(&mut self.floats, numbers),
            Ok(Numbers::Decimals(numbers, scale)) => {
                self.scale = scale;
                append(&mut self.decimals, numbers);
            }
            Err(entries) => self.add_codes(&entries, 0..entries.null_code(), None),
        }
        self.flush_if_full();
    }

    /// Adds each entry as often as `counts` says, which may be never.
    pub(super) fn add_counted(&mut self, entries: &Entries, counts: &[u64]) {
        let used: Vec<_> = (0..entries.null_code()).filter(|code| counts[*code as usize] > 0).collect();
        fn picked<T: Copy>(all: &[T], codes: &[u32]) -> Vec<T> {
            codes.iter().map(|code| all[*code as usize]).collect()
        }
        let counts = Some(&picked(counts, &used)[..]);
        let numbers = match entries {
            Entries::Floats(all) => Numbers::of(Entries::Floats(picked(all, &used))).ok(),
            Entries::Integers(all, unit) => Numbers::of(Entries::Integers(picked(all, &used), *unit)).ok(),
            Entries::Decimals(all, scale) => Numbers::of(Entries::Decimals(picked(all, &used), *scale)).ok(),
            Entries::Bytes(..) => None,
        };
        match numbers {
            _ if used.is_empty() => {}
            Some(Numbers::Floats(numbers)) => self.profiler.add(ValueBatch::Floats(&numbers), counts),
            Some(Numbers::Decimals(numbers, scale)) => self.profiler.add(ValueBatch::Decimals(&numbers, scale), counts),
            None => self.add_codes(entries, used.into_iter(), counts),
        }
    }

    /// Adds the entries with these codes, none of which may be that of null.
    pub(super) fn add_codes(&mut self, entries: &Entries, codes: impl Iterator<Item = u32>, counts: Option<&[u64]>) {
        if let Entries::Bytes(buffer, places, _) = entries {
            let values: Vec<_> = codes.map(|code| Value::Bytes(&buffer[places[code as usize].clone()])).collect();
            return self.profiler.add(ValueBatch::Values(&values), counts);
        }
        let scalars: Vec<_> = codes.filter_map(|code| entries.get(code)).collect();
        self.profiler.add(ValueBatch::Values(&scalars.iter().map(value).collect::<Vec<_>>()), counts);
    }

    pub(super) fn flush_if_full(&mut self) {
        if self.floats.len() + self.decimals.len() >= self.batch {
            self.flush();
        }
    }

    /// Adds the numbers that wait, and frees their memory.
    pub(super) fn flush(&mut self) {
        if !self.floats.is_empty() {
            self.profiler.add(ValueBatch::Floats(&std::mem::take(&mut self.floats)), None);
        }
        if !self.decimals.is_empty() {
            self.profiler.add(ValueBatch::Decimals(&std::mem::take(&mut self.decimals), self.scale), None);
        }
    }

    pub(super) fn finish(mut self) -> (Profile, ColumnTraits) {
        self.flush();
        self.profiler.finish()
    }
}
