//! Finds some values of a partition column at little cost, so that a caller can tell what the column holds.

use stats_core::{Result, Scalar};

use super::manifest::ManifestReader;
use super::manifest_list::ManifestFile;
use super::metadata::Transform;
use super::metrics::{Slots, bound};
use super::table::IcebergTable;
use crate::avro::Share;
use crate::field::Field;

/// The bounds of `field` in the manifest list or, if that has none, up to `enough` of its values in one manifest.
pub(super) fn sample_values(
    table: &IcebergTable,
    manifests: &[ManifestFile],
    field: &Field,
    enough: usize,
) -> Result<Vec<Scalar<'static>>> {
    let key_position = |manifest: &ManifestFile| {
        let spec = table.metadata.partition_specs.iter().find(|spec| spec.spec_id == manifest.spec_id)?;
        spec.fields.iter().position(|key| key.transform == Transform::Identity && key.source_id == Some(field.id))
    };
    let mut values = Vec::new();
    for manifest in manifests.iter().filter(|manifest| !manifest.partition_samples.is_empty()) {
        let wanted = key_position(manifest);
        let samples = manifest.partition_samples.iter().filter(|(position, _)| Some(*position) == wanted);
        values.extend(samples.filter_map(|(_, bytes)| bound(field.kind, bytes)).map(Scalar::into_owned));
    }
    let of_data = || manifests.iter().filter(|manifest| !manifest.has_deletes);
    if values.is_empty()
        && let Some(manifest) = of_data().find(|manifest| key_position(manifest).is_some()).or(of_data().next())
    {
        let slots = Slots::new([field.id].into_iter());
        let position = key_position(manifest);
        ManifestReader::new(table, &slots).read(manifest, Share::ALL, |entry| {
            let in_partition = || field.kind.scalar(entry.partition.get(position?)?.1?);
            let value = in_partition().or_else(|| bound(field.kind, entry.metrics.columns[0].lower?));
            values.extend(value.filter(|_| values.len() < enough).map(Scalar::into_owned));
            Ok(())
        })?;
    }
    Ok(values)
}
