//! The columns that are profiled.

use stats_core::{Column, TableSettings};
use stats_lake::field::Field;
use stats_sketches::traits::Profiler;
use stats_sketches::{Profile, ValueKind};

use super::values;

/// A column that can have a profile.
#[derive(Clone, Copy, Debug)]
pub(super) struct ProfiledColumn {
    /// Its index among the table's fields.
    pub(super) field: usize,
    pub(super) id: i32,
    kind: ValueKind,
    /// Whether its frequent values are kept.
    pub(super) frequent_values: bool,
    /// Whether it is part of the key, so that its profile must hold none of its numbers.
    pub(super) is_key: bool,
}

impl ProfiledColumn {
    pub(super) fn all(fields: &[Field], key: &[Field], settings: &TableSettings) -> Vec<Self> {
        let column = |(index, field): (usize, &Field)| {
            let frequent_values = settings.frequent_values.as_ref().is_some_and(|chosen| chosen.matches(&field.name));
            let is_key = key.iter().any(|part| part.id == field.id);
            Some(Self { field: index, id: field.id, kind: values::kind(field.kind)?, frequent_values, is_key })
        };
        fields
            .iter()
            .enumerate()
            .filter(|(_, field)| !Column::is_pandas_index(&field.name))
            .filter_map(column)
            .collect()
    }

    pub(super) fn empty_profile(&self) -> Profiler {
        let profile = Profile::new(self.kind);
        let profiler = Profiler::new(if self.frequent_values { profile.with_frequent_values() } else { profile });
        if self.is_key { profiler.without_numbers() } else { profiler }
    }
}
