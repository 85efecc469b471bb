//! Records in Arrow batches, whether a program gives them or they are decoded from a Parquet file.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::NullBuffer;
use foldhash::HashMap;
use stats_core::{Error, Result, Scalar};
use stats_lake::parquet::too_few_rows;

use super::arrow_schema::{DecodedField, RecordSchema};
use super::arrow_values::{self, NameLists, ValueReader, absences, is_local_time, is_valid, value_reader};
use super::values;
use crate::ingest::Spellings;
use crate::ingest::options::FieldRole;
use crate::ingest::piece::{ParseRules, ParsedPiece, PieceBuilder, SpecialFields};
use crate::ingest::rejects::{RecordPosition, Reject};
use crate::segment::FeatureBitmaps;
use crate::{Label, bits};

/// Parses a batch that has all the columns of `schema`. `rows_before` is how many rows of its source precede it.
pub(in crate::ingest) fn parse_arrow(
    schema: &RecordSchema,
    rows: &RecordBatch,
    rows_before: u64,
    rules: &ParseRules,
) -> Result<ParsedPiece> {
    let mut flat = FeatureBitmaps::new(schema.named.len(), rows.num_rows());
    for feature in &schema.flat {
        let bitmap = flat.column_mut(feature.bit);
        match absences(rows.column(feature.column)) {
            None => bitmap.fill(!0),
            // Two columns may spell the same feature, so the bits of an earlier one must stay.
            Some(nulls) => {
                bitmap.iter_mut().zip(nulls.inner().bit_chunks().iter_padded()).for_each(|(word, valid)| *word |= valid)
            }
        }
    }
    let decoded = rows.project(&schema.decoded_columns).map_err(Error::invalid);
    let rows = PieceRows { before: rows_before, count: rows.num_rows(), deleted: Vec::new() };
    parse_piece(schema, &flat, std::iter::once(decoded), &rows, rules)
}

/// Which rows of its source a piece has.
pub(super) struct PieceRows {
    pub before: u64,
    pub count: usize,
    /// One bit for each of them that a table has deleted.
    pub deleted: Vec<u64>,
}

/// Parses consecutive rows. `flat` has the presence of their flat features, and `decoded` their decoded columns.
pub(super) fn parse_piece(
    schema: &RecordSchema,
    flat: &FeatureBitmaps,
    decoded: impl Iterator<Item = Result<RecordBatch>>,
    rows: &PieceRows,
    rules: &ParseRules,
) -> Result<ParsedPiece> {
    let mut parser = RecordParser { batch: PieceBuilder::new(rules), present: Vec::new(), listed: HashMap::default() };
    let mut parsed = 0;
    for arrays in decoded {
        let arrays = arrays?;
        let [features, experiments] = [FieldRole::FeatureList, FieldRole::Experiment]
            .map(|role| NameListField::find(&arrays, &schema.decoded_fields, role));
        let fields = BatchFields::new(&arrays, &schema.decoded_fields, features.as_ref(), experiments.as_ref())?;
        let records = parsed..rows.count.min(parsed + arrays.num_rows());
        parsed = records.end;
        flat.for_each_row(records.clone(), |record, flat_features| {
            let row = record - records.start;
            if !bits::get(&rows.deleted, record)
                && let Err(reason) = parser.add(&fields, row, flat_features)
            {
                let place = RecordPosition::Row { row: rows.before + record as u64 + 1 };
                parser.batch.reject(Reject::new(place, reason, fields.describe(row).as_bytes()));
            }
        });
    }
    if parsed < rows.count { Err(too_few_rows()) } else { Ok(parser.batch.finish()) }
}

/// A field's array, and the rows in which the field is NaN, or it or any struct around it is null.
fn array_of<'a>(arrays: &'a RecordBatch, field: &DecodedField) -> (&'a dyn Array, Option<NullBuffer>) {
    let mut array = arrays.column(field.path[0]);
    let mut nulls = absences(array);
    for member in &field.path[1..] {
        array = array.as_struct().column(*member);
        nulls = NullBuffer::union(nulls.as_ref(), absences(array).as_ref());
    }
    (array, nulls)
}

/// The time, the experiment or the label of one batch. By default it is null in every row.
#[derive(Default)]
struct ValueField<'a> {
    reader: Option<ValueReader<'a>>,
    nulls: Option<NullBuffer>,
    is_local_time: bool,
}

impl<'a> ValueField<'a> {
    fn new(arrays: &'a RecordBatch, field: &DecodedField) -> Result<Self> {
        let (array, nulls) = array_of(arrays, field);
        let Some(reader) = value_reader(array) else {
            let problem = format!("the column {:?} has the type {}, not a single value", field.name, array.data_type());
            return Err(Error::invalid(problem));
        };
        Ok(Self { reader: Some(reader), nulls, is_local_time: is_local_time(array.data_type()) })
    }

    #[inline]
    fn at(&self, row: usize) -> Option<Scalar<'a>> {
        self.reader.as_ref().filter(|_| is_valid(&self.nulls, row)).map(|reader| reader(row))
    }
}

/// The lists of feature names, or of experiments, of one batch.
struct NameListField {
    lists: NameLists,
    nulls: Option<NullBuffer>,
    /// What goes in front of each name. The keys of a map are named as those of a JSON object would be.
    prefix: String,
}

impl NameListField {
    fn find(arrays: &RecordBatch, fields: &[DecodedField], role: FieldRole) -> Option<Self> {
        let field = fields.iter().rfind(|field| field.role == role)?;
        let (array, nulls) = array_of(arrays, field);
        let prefix = match array.as_map_opt() {
            Some(_) if role == FieldRole::Experiment => return None,
            Some(_) => format!("{}.", field.name),
            None => String::new(),
        };
        Some(Self { lists: NameLists::new(array)?, nulls, prefix })
    }

    fn with_reader(&self) -> Option<(&Self, ValueReader<'_>)> {
        Some((self, value_reader(&self.lists.names)?))
    }
}

/// The decoded fields of one batch, by what they mean.
#[derive(Default)]
struct BatchFields<'a> {
    time: ValueField<'a>,
    experiment: ValueField<'a>,
    label: ValueField<'a>,
    /// With the reader of its names.
    name_lists: Option<(&'a NameListField, ValueReader<'a>)>,
    /// The same, if records have lists of experiments.
    experiment_lists: Option<(&'a NameListField, ValueReader<'a>)>,
    /// The bit and the nulls of each feature.
    features: Vec<(usize, Option<NullBuffer>)>,
}

impl<'a> BatchFields<'a> {
    fn new(
        arrays: &'a RecordBatch,
        fields: &[DecodedField],
        name_lists: Option<&'a NameListField>,
        experiment_lists: Option<&'a NameListField>,
    ) -> Result<Self> {
        let [name_lists, experiment_lists] = [name_lists, experiment_lists].map(|lists| lists?.with_reader());
        let mut found = Self { name_lists, experiment_lists, ..Self::default() };
        for field in fields {
            match field.role {
                FieldRole::Feature => found.features.push((field.bit, array_of(arrays, field).1)),
                FieldRole::Time => found.time = ValueField::new(arrays, field)?,
                FieldRole::Experiment if found.experiment_lists.is_some() => {}
                FieldRole::Experiment => found.experiment = ValueField::new(arrays, field)?,
                FieldRole::Label => found.label = ValueField::new(arrays, field)?,
                FieldRole::FeatureList => {}
            }
        }
        Ok(found)
    }

    /// Stands for a malformed record in the rejects file. It has only the row's time, experiment and label.
    fn describe(&self, row: usize) -> String {
        let text = |field: &ValueField| Some(String::from_utf8_lossy(&arrow_values::text(field.at(row)?)).into_owned());
        serde_json::json!({"time": text(&self.time), "experiment": text(&self.experiment), "label": text(&self.label)})
            .to_string()
    }
}

/// The state between the rows of one piece.
struct RecordParser<'a> {
    batch: PieceBuilder<'a>,
    /// The features of the current row.
    present: Vec<u64>,
    /// The bit of each name that a list has had so far.
    listed: HashMap<Vec<u8>, usize>,
}

impl RecordParser<'_> {
    /// Adds a row to the batch, or says why it is malformed.
    #[inline]
    fn add(&mut self, fields: &BatchFields, row: usize, flat_features: &[u64]) -> Result<(), String> {
        let time_field = &self.batch.rules.fields.time;
        let Spellings { time_zone, labels, .. } = &*self.batch.rules.spellings;
        let millis = match fields.time.at(row) {
            Some(time) => arrow_values::time(time, time_field, *time_zone, fields.time.is_local_time)?,
            None => self.batch.rules.folder.millis.ok_or_else(|| values::no_time(time_field))?,
        };
        let label = fields.label.at(row).map_or(Ok(Label::Unlabelled), |label| arrow_values::label(label, labels))?;
        let experiments: &[_] = match &fields.experiment_lists {
            Some((field, names)) if is_valid(&field.nulls, row) => {
                &field.lists.entries(row).map(|(entry, _)| arrow_values::text(names(entry))).collect::<Vec<_>>()
            }
            _ => &[fields.experiment.at(row).map(arrow_values::text).unwrap_or_default()],
        };
        self.present.clear();
        self.present.extend_from_slice(flat_features);
        for (bit, nulls) in &fields.features {
            if is_valid(nulls, row) {
                bits::insert(&mut self.present, *bit);
            }
        }
        let named = match &fields.name_lists {
            Some((field, names)) if is_valid(&field.nulls, row) => self.add_listed(field, names, row)?,
            _ => Vec::new(),
        };
        if self.batch.push(SpecialFields { millis, experiments, label }, &self.present)? && !named.is_empty() {
            self.batch.name(&named);
        }
        Ok(())
    }

    /// Marks the features in a row's list as present. Returns the bits of all that the row names, present or not.
    fn add_listed(&mut self, field: &NameListField, names: &ValueReader, row: usize) -> Result<Vec<u64>, String> {
        let mut named = Vec::new();
        for (entry, is_present) in field.lists.entries(row) {
            let name = arrow_values::text(names(entry));
            let bit = match self.listed.get(&*name) {
                Some(bit) => *bit,
                None => {
                    self.learn_names(field, names, row)?;
                    self.listed[&*name]
                }
            };
            bits::insert(if is_present { &mut self.present } else { &mut named }, bit);
        }
        bits::unite(&mut named, &self.present);
        Ok(named)
    }

    /// Gives bits to all the new names of a row at once, so that a row with one bad name adds none.
    #[cold]
    fn learn_names(&mut self, field: &NameListField, names: &ValueReader, row: usize) -> Result<(), String> {
        let all = field.lists.entries(row).map(|(entry, _)| arrow_values::text(names(entry)).into_owned());
        let new: Vec<_> = all.filter(|name| !self.listed.contains_key(name)).collect();
        let features: Vec<_> =
            new.iter().map(|name| format!("{}{}", field.prefix, String::from_utf8_lossy(name))).collect();
        self.batch.rules.dictionary.refuse_map_of_ids(features.iter().filter(|_| !field.prefix.is_empty()))?;
        self.listed.extend(new.into_iter().zip(self.batch.rules.dictionary.bits_of(&features)?));
        Ok(())
    }
}
