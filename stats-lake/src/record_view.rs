//! How a table's data file becomes the table's rows, for a reader that opens the file by itself.

use std::collections::HashMap;
use std::ops::Range;

use arrow_schema::{DataType, Field as ArrowField, Fields, Schema};
use roaring::RoaringTreemap;
use stats_core::{Error, Result};

use crate::files::LiveFile;
use crate::listing::{Listing, LiveRows};
use crate::parquet::deleted_in;
use crate::storage::Object;

/// The key in the metadata of a column that the table no longer has.
const DROPPED: &str = "featwatch.dropped";
/// The key in the metadata of a struct that has gained members with defaults. It holds their names, one to a line.
const DEFAULTED: &str = "featwatch.defaulted";

/// What a table says about the columns and rows of one of its files.
#[derive(Debug, Default)]
pub struct RecordView {
    /// The table's columns that have one value in all the rows, as text, where `None` is null. They are those that it
    /// is partitioned by, and those that the file lacks.
    pub constants: Vec<(String, Option<String>)>,
    /// The table's name for each column and struct, by its path in the file.
    names: HashMap<Vec<String>, String>,
    /// By the path of a struct in the file, the members that it lacks and that have a default.
    defaulted: HashMap<Vec<String>, Vec<String>>,
    deleted: RoaringTreemap,
}

impl Listing {
    /// Reads the footer and the deletes of a data file. This blocks.
    pub fn record_view(&self, file: &LiveFile) -> Result<RecordView> {
        let not_parquet = || Error::invalid("it or one of its delete files is not in Parquet");
        let LiveRows { parquet, deleted } = self.open_rows(file)?.ok_or_else(not_parquet)?;
        let mut view = RecordView { deleted, ..RecordView::default() };
        let mut structs = HashMap::new();
        for field in self.outline().fields.iter().chain(&self.outline().partition_fields) {
            let Some(path) = parquet.path_of(field) else {
                let value = file.stored.partition_value(field).unwrap_or(field.default.as_ref());
                view.constants.push((field.name.clone(), value.map(ToString::to_string)));
                continue;
            };
            // A name may have dots of its own. Unless it has been changed, the file tells where it starts.
            let names: Vec<&str> = match path.join(".") == field.name {
                true => path.iter().map(String::as_str).collect(),
                false => field.name.splitn(path.len(), '.').collect(),
            };
            structs.extend((1..names.len()).map(|depth| (names[..depth].join("."), path[..depth].to_vec())));
            view.names
                .extend(names.into_iter().enumerate().map(|(depth, name)| (path[..=depth].to_vec(), name.into())));
        }
        // A member has its default only in the rows that have its struct.
        view.constants.retain(|(name, value)| {
            let mut outward = name.rmatch_indices('.').filter(|_| value.is_some());
            let within = outward.find_map(|(dot, _)| Some((structs.get(&name[..dot])?, &name[dot + 1..])));
            within
                .inspect(|(path, member)| view.defaulted.entry(path.to_vec()).or_default().push((*member).into()))
                .is_none()
        });
        Ok(view)
    }

    /// A data file, with the credentials that the table is read with.
    pub fn object(&self, file: &LiveFile) -> Result<Object> {
        self.outline().storage.object(&file.stored.location)
    }
}

impl RecordView {
    /// The file's schema with the table's names. The columns keep their places, even if they are [`Self::is_dropped`].
    pub fn rename(&self, schema: &Schema) -> Schema {
        Schema::new(self.rename_members(&[], schema.fields()))
    }

    fn rename_members(&self, parents: &[String], members: &Fields) -> Fields {
        let rename = |member: &ArrowField| {
            let path = [parents, std::slice::from_ref(member.name())].concat();
            match (self.names.get(&path), member.data_type()) {
                (None, _) => member.clone().with_metadata([(DROPPED, "")]),
                (Some(name), DataType::Struct(inner)) => {
                    let defaulted = self.defaulted.get(&path).map(|names| names.join("\n")).unwrap_or_default();
                    ArrowField::new_struct(name, self.rename_members(&path, inner), member.is_nullable())
                        .with_metadata([(DEFAULTED, defaulted)])
                }
                (Some(name), _) => member.clone().with_name(name),
            }
        };
        members.iter().map(|member| rename(member)).collect()
    }

    /// Whether a field of a renamed schema is one that the table no longer has.
    pub fn is_dropped(field: &ArrowField) -> bool {
        field.metadata().contains_key(DROPPED)
    }

    /// The members that a struct of a renamed schema lacks, and that have a value wherever the struct has.
    pub fn defaulted_members(field: &ArrowField) -> impl Iterator<Item = &str> {
        field.metadata().get(DEFAULTED).into_iter().flat_map(|names| names.lines())
    }

    /// The deleted ones among the rows at `positions`, counted from the first of those.
    pub fn deleted_in(&self, positions: Range<u64>) -> impl Iterator<Item = usize> {
        deleted_in(&self.deleted, positions)
    }
}
