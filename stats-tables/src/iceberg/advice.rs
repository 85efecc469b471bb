//! Why the manifests were not enough, and what would have made them so.

use super::metadata::{Metadata, NAME_MAPPING};
use super::schema::Schema;
use crate::scan::Cause;

const DEFAULT_MODE: &str = "write.metadata.metrics.default";
const MAX_INFERRED: &str = "write.metadata.metrics.max-inferred-column-defaults";

pub(super) fn explain(metadata: &Metadata, cause: Cause, files: &str, column: &str) -> Option<String> {
    Some(match cause {
        Cause::MissingMetrics => format!(
            "The manifests lack metrics of {column} or other columns for {files}. {}",
            metrics_advice(metadata, column)
        ),
        Cause::DistrustedCounts => format!(
            "The manifests' counts of {column} or other columns do not add up to the row count for {files}, \
                     as happens to a field of a struct that is null. No table property changes that."
        ),
        Cause::Collections => format!(
            "Manifests never count the nulls of a list, map or variant, such as {column} in {files}. No table \
                     property changes that; a required column needs no count."
        ),
        Cause::Deletes => format!(
            "Delete files apply to {files}. Compacting removes them; write.delete.mode, write.update.mode and \
                     write.merge.mode set to copy-on-write avoid new ones."
        ),
        Cause::NoTimePartition => format!(
            "Only the rows can tell the periods of {files} not partitioned by {column}. Rewriting them under \
                     a partition spec with that column ends that."
        ),
        Cause::OtherFormat => format!(
            "What the manifests lack is unknown for {files} in ORC or Avro, or with delete files in those \
                     formats. Only Parquet is read: see write.format.default."
        ),
        Cause::UnknownColumns => format!(
            "What the manifests lack is unknown for {files} without field ids. The table property \
                     {NAME_MAPPING} would identify their columns."
        ),
        Cause::BareFooter | Cause::Unfinished => return None,
    })
}

fn metrics_advice(metadata: &Metadata, column: &str) -> String {
    let keeps_no_bounds = |property: &&str| {
        metadata.property(property).is_some_and(|mode| ["none", "counts"].contains(&mode.to_lowercase().as_str()))
    };
    let own_mode = format!("write.metadata.metrics.column.{column}");
    let columns = metadata.current_schema().map_or(0, Schema::leaves);
    let inferred = metadata.property(MAX_INFERRED).and_then(|limit| limit.parse().ok()).unwrap_or(100);
    let setting = match [own_mode.as_str(), DEFAULT_MODE].into_iter().find(keeps_no_bounds) {
        Some(property) => format!("{property}=truncate(16)"),
        None if metadata.property(DEFAULT_MODE).is_none() && columns > inferred => format!("{MAX_INFERRED}={columns}"),
        None => {
            return "They predate the column, or their writer recorded none (see write.metadata.metrics.default). \
                    Rewriting them adds the metrics."
                .to_owned();
        }
    };
    format!("With the table property {setting}, new files would have them.")
}
