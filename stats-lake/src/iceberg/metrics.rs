//! The counts and bounds that a manifest entry has for each column. A large table has tens of millions of them, so
//! nothing here allocates.

use std::cmp::Ordering;

use foldhash::HashMap;
use stats_core::{Extent, Scalar, Unit, ValueRange, add};

use crate::avro::{Damaged, Decoder, Shape};
use crate::field::{Field, FieldKind, Raw};
use crate::figures::Figures;

/// Field ids below this are looked up in an array.
const DENSE_IDS: usize = 1 << 18;
const MICROS_PER_DAY: i64 = 86_400_000_000;

/// Gives each wanted field id a *slot*, which is its position in [`Metrics::columns`]. All other ids share one more
/// slot, so that the decoder can store every value without asking whether it is wanted.
pub(super) struct Slots {
    dense: Vec<u32>,
    sparse: HashMap<i64, u32>,
    unwanted: u32,
}

impl Slots {
    pub(super) fn new(ids: impl ExactSizeIterator<Item = i32>) -> Self {
        let mut slots = Self { dense: Vec::new(), sparse: HashMap::default(), unwanted: ids.len() as u32 };
        for (slot, id) in (0..).zip(ids) {
            if let Some(id) = usize::try_from(id).ok().filter(|id| *id < DENSE_IDS) {
                slots.dense.resize(slots.dense.len().max(id + 1), slots.unwanted);
                slots.dense[id] = slot;
            } else {
                slots.sparse.insert(id.into(), slot);
            }
        }
        slots
    }

    #[inline]
    pub(super) fn get(&self, id: i32) -> Option<usize> {
        Some(self.of(id.into())).filter(|slot| *slot != self.unwanted as usize)
    }

    #[inline(always)]
    fn of(&self, id: i64) -> usize {
        self.dense.get(id as usize).copied().unwrap_or_else(|| self.of_sparse(id)) as usize
    }

    #[cold]
    fn of_sparse(&self, id: i64) -> u32 {
        self.sparse.get(&id).copied().unwrap_or(self.unwanted)
    }
}

/// One column's metrics. A count that is absent is negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnMetrics<'a> {
    pub(super) values: i64,
    pub(super) nulls: i64,
    pub(super) nans: i64,
    pub(super) lower: Option<&'a [u8]>,
    pub(super) upper: Option<&'a [u8]>,
}

const ABSENT: ColumnMetrics<'static> = ColumnMetrics { values: -1, nulls: -1, nans: -1, lower: None, upper: None };

/// One file's metrics, by slot.
#[derive(Default)]
pub(super) struct Metrics<'a> {
    pub(super) columns: Vec<ColumnMetrics<'a>>,
}

impl<'a> Metrics<'a> {
    pub(super) fn reset(&mut self, slots: &Slots) {
        self.columns.clear();
        self.columns.resize(slots.unwanted as usize + 1, ABSENT);
    }

    /// Empties the metrics but keeps their allocation, so that it can hold borrows from the next block.
    pub(super) fn recycle(mut self) -> Metrics<'static> {
        self.columns.clear();
        Metrics { columns: self.columns.into_iter().map(|_| ABSENT).collect() }
    }

    #[inline(never)]
    pub(super) fn decode_counts(
        &mut self,
        input: &mut Decoder<'a>,
        shape: &Shape,
        slots: &Slots,
        place: impl for<'c> Fn(&'c mut ColumnMetrics<'a>) -> &'c mut i64,
    ) -> Result<(), Damaged> {
        let columns = &mut self.columns[..];
        decode_map(input, shape, &Shape::Long, Decoder::long, Decoder::integer, |id, count| {
            *place(&mut columns[slots.of(id)]) = count;
        })
    }

    #[inline(never)]
    pub(super) fn decode_bounds(
        &mut self,
        input: &mut Decoder<'a>,
        shape: &Shape,
        slots: &Slots,
        place: impl for<'c> Fn(&'c mut ColumnMetrics<'a>) -> &'c mut Option<&'a [u8]>,
    ) -> Result<(), Damaged> {
        let columns = &mut self.columns[..];
        decode_map(input, shape, &Shape::Bytes, Decoder::bytes, Decoder::binary, |id, bound| {
            *place(&mut columns[slots.of(id)]) = Some(bound);
        })
    }
}

/// Decodes a map from field id, which Iceberg writes as an array of pairs. If the values have the `usual` shape, the
/// fast `plain` reads them. Otherwise `any` does.
#[inline(always)]
fn decode_map<'a, T>(
    input: &mut Decoder<'a>,
    shape: &Shape,
    usual: &Shape,
    plain: impl Fn(&mut Decoder<'a>) -> Result<T, Damaged>,
    any: impl Fn(&mut Decoder<'a>, &Shape) -> Result<Option<T>, Damaged>,
    mut put: impl FnMut(i64, T),
) -> Result<(), Damaged> {
    input.array(shape, |input, pair, count| {
        if let Shape::Record(members) = pair
            && let [key, value] = &members[..]
            && matches!(key.shape, Shape::Long)
            && value.shape == *usual
            && key.name != "value"
        {
            // The compiler can keep this copy of the decoder in registers, because nothing else sees it.
            let mut local = *input;
            for _ in 0..count {
                put(local.short()?, plain(&mut local)?);
            }
            *input = local;
            return Ok(());
        }
        for _ in 0..count {
            let (id, value) = match input.members(pair)? {
                [value, key] if key.name == "key" => {
                    any(input, &value.shape).and_then(|v| Ok((input.integer(&key.shape)?, v)))?
                }
                [key, value] => (input.integer(&key.shape)?, any(input, &value.shape)?),
                _ => return Err(Damaged),
            };
            id.zip(value).into_iter().for_each(|(id, value)| put(id, value));
        }
        Ok(())
    })
}

impl ColumnMetrics<'_> {
    /// The fast path for the usual column, which has some values and complete metrics. If this is one, it is merged
    /// into `nulls` and `range`, and the result is true.
    #[inline(always)]
    pub(super) fn add_if_complete(
        &self,
        kind: FieldKind,
        rows: u64,
        nulls: &mut Option<u64>,
        range: &mut ValueRange,
    ) -> bool {
        let complete =
            self.values as u64 == rows && (self.nulls as u64) < rows && self.include_in(&mut range.extent, kind, true);
        if complete {
            *nulls = add(*nulls, Some(self.nulls as u64));
            if matches!(kind, FieldKind::Float) {
                range.nans = add(range.nans, self.nan_count(rows));
            }
        }
        complete
    }

    /// The figures that can be trusted. `exact` says whether the file's format keeps bounds to the full precision.
    pub(super) fn figures(&self, field: &Field, rows: u64, exact: bool) -> Figures {
        let mut figures = Figures::UNKNOWN;
        let stated =
            self.nulls.try_into().ok().filter(|_| field.kind != FieldKind::Opaque && !self.is_distrusted(rows));
        figures.nulls = stated.or(field.never_null.then_some(0));
        figures.range.nans = self.nan_count(rows);
        let mut extent = Extent::Empty;
        if self.include_in(&mut extent, field.kind, exact) {
            figures.range.extent = extent;
        }
        figures.completed(field.kind, rows)
    }

    /// Whether the counts contradict the file's `rows`.
    /// Some writers count a struct's field only in the rows where the struct is not null.
    pub(super) fn is_distrusted(&self, rows: u64) -> bool {
        u64::try_from(self.values).is_ok_and(|values| values != rows)
            || u64::try_from(self.nulls).is_ok_and(|nulls| nulls > rows)
    }

    #[inline(always)]
    fn nan_count(&self, rows: u64) -> Option<u64> {
        Some(self.nans as u64).filter(|nans| *nans <= rows)
    }

    /// Widens `extent` by the bounds, if both are there, in order and not NaN. Says whether they were.
    #[inline(always)]
    fn include_in(&self, extent: &mut Extent, kind: FieldKind, exact: bool) -> bool {
        let (Some(lower), Some(upper)) = (self.lower, self.upper) else { return false };
        // Spelled out per kind, so that each is compiled without the others' branches.
        match kind {
            FieldKind::Float => include(extent, bound(FieldKind::Float, lower), bound(FieldKind::Float, upper), exact),
            FieldKind::Integer(unit) => {
                include(extent, bound(FieldKind::Integer(unit), lower), bound(FieldKind::Integer(unit), upper), exact)
            }
            // Bounds of strings may be truncated. Then the upper one is raised, so equal bounds are still exact.
            FieldKind::Bytes(as_) => {
                include(extent, bound(FieldKind::Bytes(as_), lower), bound(FieldKind::Bytes(as_), upper), false)
            }
            FieldKind::Decimal(_) => include(extent, bound(kind, lower), bound(kind, upper), exact),
            FieldKind::Opaque => false,
        }
    }
}

#[inline(always)]
fn include(extent: &mut Extent, lower: Option<Scalar>, upper: Option<Scalar>, exact: bool) -> bool {
    let (Some(lower), Some(upper)) = (&lower, &upper) else { return false };
    let Some(order @ (Ordering::Less | Ordering::Equal)) = lower.compare(upper) else { return false };
    let exact = exact || order.is_eq() && matches!(lower, Scalar::Bytes(..));
    extent.include((lower, exact), (upper, exact));
    true
}

/// Reads the specification's binary form of a single value. Its length shows if the column has since been widened.
#[inline(always)]
pub(super) fn bound(kind: FieldKind, bytes: &[u8]) -> Option<Scalar<'_>> {
    kind.scalar(match (kind, <[u8; 8]>::try_from(bytes), <[u8; 4]>::try_from(bytes)) {
        (FieldKind::Float, Ok(double), _) => Raw::Float(f64::from_le_bytes(double)),
        (FieldKind::Float, _, Ok(float)) => Raw::Float(f32::from_le_bytes(float).into()),
        (FieldKind::Integer(_), Ok(long), _) => Raw::Integer(i64::from_le_bytes(long)),
        (FieldKind::Integer(unit), _, Ok(int)) => {
            Raw::Integer(i64::from(i32::from_le_bytes(int)).checked_mul(match unit {
                Unit::Micros => MICROS_PER_DAY,
                Unit::Nanos => MICROS_PER_DAY * 1000,
                _ => 1,
            })?)
        }
        (FieldKind::Integer(Unit::Boolean), ..) => Raw::Integer((*bytes.first()? != 0).into()),
        _ => Raw::Bytes(bytes),
    })
}
