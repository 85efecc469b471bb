//! The statistics that the log has for a file, as far as they can be trusted.

use std::borrow::Cow;
use std::fmt;

use delta_kernel::schema::{DataType, PrimitiveType, StructField, StructType};
use delta_kernel::table_features::ColumnMappingMode;
use foldhash::HashMap;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use stats_core::{Extent, Notation, Scalar, Unit};

use crate::field::{Field, FieldKind};
use crate::figures::Figures;

/// Some writers pass decimals through a double, which keeps this many digits.
const DOUBLE_DIGITS: u8 = 15;

/// Reads the statistics of one table's files.
pub(super) struct StatsReader {
    names: Names,
    /// For each monitored column, whether its minimum and maximum are of any use.
    has_bounds: Vec<bool>,
    /// Writers may cut strings off after this many characters.
    prefix_length: usize,
}

/// What each physical name in the statistics stands for.
type Names = HashMap<String, NameTarget>;

enum NameTarget {
    /// The column at this position.
    Column(usize),
    Struct(Names),
}

/// One file's statistics. Each figure is still JSON text, and is parsed when it is asked for.
pub(super) struct Stats<'a> {
    reader: &'a StatsReader,
    pub(super) rows: Option<u64>,
    /// Whether the file has deleted rows. Writers differ in whether the statistics then include those.
    has_deletes: bool,
    /// The null count, the minimum and the maximum of each column.
    columns: Vec<[Option<&'a RawValue>; 3]>,
}

impl StatsReader {
    /// `columns` are the monitored ones.
    pub(super) fn new<'a>(
        columns: impl Iterator<Item = &'a StructField>,
        mode: ColumnMappingMode,
        prefix_length: usize,
    ) -> Self {
        let mut reader = Self { names: Names::default(), has_bounds: Vec::new(), prefix_length };
        reader.names = columns.map(|field| reader.add(field, mode)).collect();
        reader
    }

    fn add(&mut self, field: &StructField, mode: ColumnMappingMode) -> (String, NameTarget) {
        let mut members = |members: &StructType| members.fields().map(|member| self.add(member, mode)).collect();
        let has_bounds = match field.data_type() {
            DataType::Struct(inner) => {
                return (field.physical_name(mode).to_owned(), NameTarget::Struct(members(inner)));
            }
            DataType::Primitive(PrimitiveType::Decimal(decimal)) => decimal.precision() <= DOUBLE_DIGITS,
            // If the column used to be a float, old bounds are spelled as floats and are not exact as doubles.
            DataType::Primitive(PrimitiveType::Double) => !field.metadata().contains_key("delta.typeChanges"),
            DataType::Primitive(primitive) => *primitive != PrimitiveType::Binary,
            _ => false,
        };
        self.has_bounds.push(has_bounds);
        (field.physical_name(mode).to_owned(), NameTarget::Column(self.has_bounds.len() - 1))
    }

    /// If `json` is missing or damaged, every figure is unknown.
    pub(super) fn read<'a>(&'a self, json: Option<&'a str>, has_vector: bool) -> Stats<'a> {
        let none = |columns| Stats { reader: self, rows: None, has_deletes: has_vector, columns };
        let mut stats = none(vec![[None; 3]; self.has_bounds.len()]);
        let read = json.map(|json| serde_json::Deserializer::from_str(json).deserialize_map(&mut stats));
        if read.is_some_and(|read| read.is_ok()) { stats } else { none(Vec::new()) }
    }
}

impl Stats<'_> {
    /// The figures of a column in all `rows` rows of the file, deleted ones included.
    pub(super) fn figures(&self, column: usize, field: &Field, rows: u64) -> Figures {
        let mut figures = Figures::UNKNOWN;
        figures.nulls = self.nulls(column, field, rows).or(field.never_null.then_some(0));
        if let Some([(min, min_is_exact), (max, max_is_exact)]) = self.bounds(column, field) {
            figures.range.extent = Extent::Empty;
            figures
                .range
                .extent
                .include((&min, min_is_exact && !self.has_deletes), (&max, max_is_exact && !self.has_deletes));
        }
        figures.completed(field.kind, rows)
    }

    pub(super) fn nulls(&self, column: usize, field: &Field, rows: u64) -> Option<u64> {
        // Some writers count the nulls within a list rather than the null lists.
        let nulls: u64 = self.columns[column][0].filter(|_| field.kind != FieldKind::Opaque)?.get().parse().ok()?;
        (nulls == 0 || nulls == rows || nulls < rows && !self.has_deletes).then_some(nulls)
    }

    /// A lower and an upper bound, each with whether it is a value of the file.
    pub(super) fn bounds(&self, column: usize, field: &Field) -> Option<[(Scalar<'static>, bool); 2]> {
        let [_, min, max] = self.columns[column];
        let min = unquoted(min.filter(|_| self.reader.has_bounds[column])?)?;
        let max = unquoted(max?)?;
        let parse = |text: &str| field.kind.parse(text, field.data_type == "float");
        let [lower, upper] = match (field.kind, parse(&min)?, parse(&max)?) {
            // Writers cut timestamps off at the millisecond.
            (FieldKind::Integer(Unit::Micros), min, Scalar::Integer(max, unit)) => {
                [(min, false), (Scalar::Integer(max.checked_add(999)?, unit), false)]
            }
            (FieldKind::Bytes(Notation::Text), lower, upper) => match above_prefix(&max, self.reader.prefix_length) {
                Some(above) => [(lower, false), (parse(&above?)?, false)],
                None => [(lower, min == max), (upper, min == max)],
            },
            (_, min, max) => [(min, true), (max, true)],
        };
        lower.0.compare(&upper.0).is_some_and(|order| order.is_le()).then_some([lower, upper])
    }
}

fn unquoted(json: &RawValue) -> Option<Cow<'_, str>> {
    match json.get() {
        "null" => None,
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).ok().map(|Text(text)| text),
        bare => Some(bare.into()),
    }
}

/// `None` if `text` is too short to have been cut off after `length` characters. Otherwise a string that is greater
/// than all which start like it, if there is such a string.
fn above_prefix(text: &str, length: usize) -> Option<Option<String>> {
    let (start, last) = text.char_indices().nth(length.max(1) - 1)?;
    Some((last..=char::MAX).nth(1).map(|next| format!("{}{next}", &text[..start])))
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for &mut Stats<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a file's statistics")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(Text(key)) = map.next_key()? {
            match (&*key, ["nullCount", "minValues", "maxValues"].iter().position(|name| *name == key)) {
                (_, Some(figure)) => map.next_value_seed(FigureOfMembers {
                    names: &self.reader.names,
                    figure,
                    columns: &mut self.columns,
                })?,
                ("numRecords", _) => self.rows = map.next_value()?,
                ("tightBounds", _) => self.has_deletes |= map.next_value::<Option<bool>>()? == Some(false),
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

/// Reads one of `nullCount`, `minValues` and `maxValues`, and puts the value of each member in its column's place.
struct FigureOfMembers<'s, 'a> {
    names: &'s Names,
    figure: usize,
    columns: &'s mut [[Option<&'a RawValue>; 3]],
}

impl<'a> DeserializeSeed<'a> for FigureOfMembers<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for FigureOfMembers<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a figure of each column")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(Text(name)) = map.next_key()? {
            match self.names.get(&*name) {
                Some(NameTarget::Column(column)) => self.columns[*column][self.figure] = Some(map.next_value()?),
                Some(NameTarget::Struct(names)) => {
                    map.next_value_seed(FigureOfMembers { names, figure: self.figure, columns: self.columns })?
                }
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
