//! What the partition spec and the manifests say about the time column.

use stats_core::{Result, Scalar};
use stats_lake::field::Field;

use super::IcebergTable;
use super::manifest::ManifestReader;
use super::manifest_list::ManifestFile;
use super::metadata::Transform;
use super::metrics::{Slots, bound};
use super::partition::transform_grain;
use crate::avro::Share;
use crate::scan::ScanRequest;
use crate::time_column::{Key, MAX_SAMPLES, Partitioning};
use crate::timeline::{Timeline, moment};

impl IcebergTable {
    /// `None` for a table without a time partition. `fields` are those of the current schema.
    pub(super) fn timeline(
        &self,
        fields: &[Field],
        manifests: &[ManifestFile],
        request: &ScanRequest,
    ) -> Result<Option<Timeline>> {
        let keys = self.metadata.current_spec()?.fields.iter().filter_map(|key| {
            let field = fields.iter().find(|field| Some(field.id) == key.source_id)?;
            let is_identity = key.transform == Transform::Identity;
            Some(Key { name: &key.name, field, is_identity, grain: transform_grain(key.transform) })
        });
        let sample = &|field: &Field| self.sample(field, manifests);
        Partitioning { fields, keys: keys.collect(), has_files: !manifests.is_empty(), sample }.timeline(request)
    }

    /// For some of the column's values, whether each is a date.
    fn sample(&self, field: &Field, manifests: &[ManifestFile]) -> Result<Vec<bool>> {
        let position = |manifest: &ManifestFile| {
            let spec = self.metadata.partition_specs.iter().find(|spec| spec.spec_id == manifest.spec_id)?;
            spec.fields.iter().position(|key| key.transform == Transform::Identity && key.source_id == Some(field.id))
        };
        let is_date = |value: Scalar| moment(&value).is_some();
        let mut verdicts = Vec::new();
        for manifest in manifests.iter().filter(|manifest| !manifest.partition_samples.is_empty()) {
            let wanted = position(manifest);
            let samples = manifest.partition_samples.iter().filter(|(position, _)| Some(*position) == wanted);
            verdicts.extend(samples.filter_map(|(_, bytes)| bound(field.kind, bytes)).map(is_date));
        }
        let data = || manifests.iter().filter(|manifest| !manifest.has_deletes);
        if verdicts.is_empty()
            && let Some(manifest) = data().find(|manifest| position(manifest).is_some()).or(data().next())
        {
            let (slots, position) = (Slots::new([field.id].into_iter()), position(manifest));
            ManifestReader::new(self, &slots).read(manifest, Share::ALL, |entry| {
                let partition = || field.kind.scalar(entry.partition.get(position?)?.1?);
                let value = partition().or_else(|| bound(field.kind, entry.metrics.columns[0].lower?));
                verdicts.extend(value.filter(|_| verdicts.len() < MAX_SAMPLES).map(is_date));
                Ok(())
            })?;
        }
        Ok(verdicts)
    }
}
