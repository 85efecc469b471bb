//! Which row traits a table has.

use stats_core::{Error, TableSettings, names};
use stats_lake::field::{Field, FieldKind};
use stats_lake::files::Outline;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Default)]
pub(crate) struct RowRecipe {
    pub(super) lists: Vec<Field>,
    pub(super) key: Vec<Field>,
    pub(crate) slices: Vec<Field>,
    /// If not, the slices are all of partition columns, and their counts come from the table's metadata.
    pub(super) reads_rows: bool,
}

impl RowRecipe {
    /// `dimensions` are sliced without being named. A name that fits no column leaves out its key or its slices, and is
    /// the error.
    pub(crate) fn new<'a>(
        outline: &Outline,
        dimensions: impl Iterator<Item = &'a Field>,
        settings: &TableSettings,
        makes_profiles: bool,
    ) -> (Self, Option<Error>) {
        let Outline { fields, partition_fields, .. } = outline;
        let single = || fields.iter().chain(partition_fields).filter(|field| field.kind != FieldKind::Opaque);
        let find = |setting: &str, typed: &String| {
            let known = || single().map(|field| field.name.as_str());
            let found = names::find(typed, known()).and_then(|at| single().nth(at));
            found.cloned().ok_or_else(|| names::unknown("column of single values", typed, known()).context(setting))
        };
        let key: Result<Vec<_>, _> = settings.key.iter().flatten().map(|name| find("key", name)).collect();
        let named: Vec<_> = settings.slices.iter().flatten().map(|name| find("slices", name)).collect();
        let error = key.as_ref().err().or(named.iter().find_map(|found| found.as_ref().err())).cloned();

        let key = key.unwrap_or_default();
        let is_sliced =
            |field: &&Field| settings.slices.as_ref().is_none_or(|named| !named.is_empty()) && !key.contains(field);
        let mut slices: Vec<_> = named.into_iter().flatten().chain(dimensions.filter(is_sliced).cloned()).collect();
        slices.sort_by_key(|field| field.id);
        slices.dedup();
        let is_list = |field: &&Field| makes_profiles && (field.is_list() || field.data_type.starts_with("map"));
        let lists = fields.iter().filter(is_list).cloned().collect();
        let reads_rows =
            makes_profiles || !key.is_empty() || slices.iter().any(|field| !partition_fields.contains(field));
        (Self { lists, key, slices, reads_rows }, error)
    }

    /// It is stored with the traits, and changes with what they are of. `None` if there are none.
    pub(super) fn id(&self) -> Option<u64> {
        let parts = [&self.lists, &self.key, &self.slices];
        let numbers =
            parts.iter().flat_map(|fields| [fields.len() as i32].into_iter().chain(fields.iter().map(|it| it.id)));
        let bytes: Vec<_> = numbers.flat_map(i32::to_le_bytes).chain([self.reads_rows.into()]).collect();
        parts.iter().any(|fields| !fields.is_empty()).then(|| xxh3_64(&bytes))
    }
}
