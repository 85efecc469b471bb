//! Profiles one column chunk, page by page.
//!
//! Where a page holds dictionary indexes, they are only counted, and each value of the dictionary is added once with
//! its count. Nulls are skipped by their number, without a look at their places.

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::PageReader;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type, Int96Type,
};
use parquet::schema::types::ColumnDescriptor;
use stats_core::{Error, Result};
use stats_lake::field::Raw;
use stats_lake::parquet::{Conversion, damaged};
use stats_sketches::Profile;

use super::page::{DataPage, Values};
use super::values;

/// The values that go to a profile together: enough to spread the cost of a batch, few enough to stay in the cache.
const BATCH_VALUES: usize = 32 << 10;
/// The values that wait for their batches to fill, over all periods.
const WAITING_VALUES: usize = 512 << 10;

/// Which of a column's profiles the rows of a row group go to.
pub(super) enum Rows {
    All {
        target: u32,
        count: usize,
    },
    /// `None` for a row that is deleted, or of a period that is not wanted.
    Each(Vec<Option<u32>>),
}

impl Rows {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::All { count, .. } => *count,
            Self::Each(targets) => targets.len(),
        }
    }

    pub(super) fn target(&self, row: usize) -> Option<usize> {
        match self {
            Self::All { target, .. } => Some(*target as usize),
            Self::Each(targets) => targets[row].map(|target| target as usize),
        }
    }
}

/// Adds the values of a leaf that is in no list or map.
pub(super) fn read(
    pages: Box<dyn PageReader>,
    leaf: &ColumnDescriptor,
    conversion: Conversion,
    rows: &Rows,
    profiles: &mut [Profile],
) -> Result<()> {
    let chunk = Chunk { pages, leaf, conversion, rows, profiles };
    match leaf.physical_type() {
        Physical::BOOLEAN => chunk.read::<BoolType>(|value| Raw::Integer((*value).into())),
        Physical::INT32 => chunk.read::<Int32Type>(|value| Raw::Integer((*value).into())),
        Physical::INT64 => chunk.read::<Int64Type>(|value| Raw::Integer(*value)),
        Physical::INT96 => chunk.read::<Int96Type>(|value| Raw::Integer(conversion.int96(value))),
        Physical::FLOAT => chunk.read::<FloatType>(|value| Raw::Float((*value).into())),
        Physical::DOUBLE => chunk.read::<DoubleType>(|value| Raw::Float(*value)),
        Physical::BYTE_ARRAY => chunk.read::<ByteArrayType>(|value| Raw::Bytes(value.data())),
        Physical::FIXED_LEN_BYTE_ARRAY => chunk.read::<FixedLenByteArrayType>(|value| Raw::Bytes(value.data())),
    }
}

struct Chunk<'a> {
    pages: Box<dyn PageReader>,
    leaf: &'a ColumnDescriptor,
    conversion: Conversion,
    rows: &'a Rows,
    profiles: &'a mut [Profile],
}

impl Chunk<'_> {
    fn read<T: DataType>(self, raw: impl Fn(&T::T) -> Raw<'_> + Copy) -> Result<()> {
        let Self { pages, leaf, conversion, rows, profiles } = self;
        // The one profile that any of the rows go to, if there is just one.
        let only = match rows {
            Rows::All { target, .. } => Some(*target as usize),
            Rows::Each(_) => (profiles.len() == 1).then_some(0),
        };
        let (mut dictionary, mut strings, mut counts) = (Vec::new(), None, Vec::new());
        let (mut waiting, mut decoded) = (vec![Vec::new(); profiles.len()], Vec::new());
        let patience = if only.is_some() { BATCH_VALUES } else { WAITING_VALUES };
        let mut first_row = 0;
        for page in pages {
            let page = page.map_err(damaged)?;
            let Some(data) = DataPage::of(&page, leaf, rows.count() - first_row)? else {
                if !counts.is_empty() {
                    return Err(Error::invalid("a column has two dictionaries"));
                }
                let entries = Values::of_dictionary(&page)?;
                counts = vec![0; entries.count];
                match (rows, leaf.physical_type()) {
                    // Decoding would take a shared reference for each string.
                    (Rows::All { .. }, Physical::BYTE_ARRAY) => strings = Some(entries),
                    _ => entries.decode::<T>(leaf, &mut dictionary)?,
                }
                continue;
            };
            let values = &data.values;
            match (rows, values.indexes()) {
                (Rows::All { .. }, Some(indexes)) => indexes.count_into(&mut counts)?,
                (Rows::All { target, .. }, None) => {
                    let (profile, waiting) = (&mut profiles[*target as usize], &mut waiting[*target as usize]);
                    if !add_undecoded(profile, values, leaf, conversion)? {
                        values.decode::<T>(leaf, waiting)?;
                    }
                }
                (Rows::Each(targets), Some(indexes)) => {
                    let indexes = indexes.expand(dictionary.len())?;
                    for (index, target) in indexes.into_iter().zip(data.of_values(&targets[first_row..])?) {
                        match target {
                            Some(_) if only.is_some() => counts[index as usize] += 1,
                            Some(target) => waiting[target as usize].push(dictionary[index as usize].clone()),
                            None => {}
                        }
                    }
                }
                (Rows::Each(targets), None) => {
                    values.decode::<T>(leaf, &mut decoded)?;
                    for (value, target) in decoded.drain(..).zip(data.of_values(&targets[first_row..])?) {
                        if let Some(target) = target {
                            waiting[target as usize].push(value);
                        }
                    }
                }
            }
            first_row += data.rows;
            if first_row == rows.count() || waiting.iter().map(Vec::len).sum::<usize>() >= patience {
                for (profile, waiting) in profiles.iter_mut().zip(&mut waiting) {
                    values::add(profile, waiting.iter().map(raw), None, conversion)?;
                    waiting.clear();
                }
            }
        }
        if first_row < rows.count() {
            return Err(Error::invalid("a column has fewer rows than its footer says"));
        }
        let Some(profile) = only.map(|only| &mut profiles[only]) else { return Ok(()) };
        match strings {
            Some(page) => {
                add_counted(profile, page.plain_strings()?.iter().copied().map(Raw::Bytes), &counts, conversion)
            }
            None => add_counted(profile, dictionary.iter().map(raw), &counts, conversion),
        }
    }
}

/// Adds the values that need no decoder, booleans and plain strings, and says whether these are such.
fn add_undecoded(
    profile: &mut Profile,
    page: &Values,
    leaf: &ColumnDescriptor,
    conversion: Conversion,
) -> Result<bool> {
    match (page.encoding, leaf.physical_type()) {
        (Encoding::PLAIN | Encoding::RLE, Physical::BOOLEAN) => {
            let (all, trues) = (page.count as u64, page.trues()? as u64);
            add_counted(profile, [0, 1].into_iter().map(Raw::Integer), &[all - trues, trues], conversion)?
        }
        (Encoding::PLAIN, Physical::BYTE_ARRAY) => {
            values::add(profile, page.plain_strings()?.into_iter().map(Raw::Bytes), None, conversion)?
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Leaves out the values whose count is 0.
fn add_counted<'a>(
    profile: &mut Profile,
    values: impl Iterator<Item = Raw<'a>> + Clone,
    counts: &[u64],
    conversion: Conversion,
) -> Result<()> {
    let used = values.zip(counts).filter(|(_, count)| **count > 0).map(|(value, _)| value);
    let counts: Vec<_> = counts.iter().copied().filter(|count| *count > 0).collect();
    values::add(profile, used, Some(&counts), conversion)
}
