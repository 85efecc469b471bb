//! Writes a small, real Iceberg table to try things on.

pub(crate) mod avro;
mod rows;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use kvstore_api::DAY_MILLIS;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use serde_json::{Value, json};
use stats_core::{Error, Grain, Result};

use self::avro::Datum;
use self::rows::{COLUMNS, Values};
use crate::storage::io_error;

/// The column whose null rate jumps on the sample table's last day.
pub const SAMPLE_SPIKE_COLUMN: &str = "avg_order_value_30d";

const DAYS: i64 = 42;
const SNAPSHOT_ID: i64 = 1;

/// Writes six weeks of daily user features, up to the day before `now_millis`, as a table in `folder`, which must
/// be new or empty.
pub fn write_sample_table(folder: &Path, now_millis: i64) -> Result<()> {
    let context = |error: Error| error.context(format_args!("cannot write a table in {}", folder.display()));
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(context(Error::invalid("the folder is not empty")));
    }
    write(folder, now_millis).map_err(|error| context(io_error(error)))
}

fn write(folder: &Path, now: i64) -> io::Result<()> {
    fs::create_dir_all(folder.join("metadata"))?;
    let location = folder.canonicalize()?.display().to_string();
    let mut rng = fastrand::Rng::with_seed(7);
    let mut entries = Vec::new();
    let mut total_rows = 0;
    for age in (1..=DAYS).rev() {
        let day = Grain::Day.floor(now) - age * DAY_MILLIS;
        let is_weekend = matches!((day / DAY_MILLIS).rem_euclid(7), 2 | 3);
        let ds = Grain::Day.label(day);
        let rows = if is_weekend { 3200 } else { 4000 } + rng.usize(..120);
        fs::create_dir_all(format!("{location}/data/ds={ds}"))?;
        let path = format!("{location}/data/ds={ds}/00000.parquet");
        let footer = rows::write(File::create(&path)?, &ds, rows, age == 1, &mut rng)?;
        entries.push(entry(&path, &ds, fs::metadata(&path)?.len(), &footer));
        total_rows += rows as i64;
    }

    let field = |(id, (name, values, _)): (i32, (&str, Values, f64))| {
        let data_type = values.iceberg_type();
        json!({"id": id, "name": name, "required": false, "type": data_type})
    };
    let schema = json!({"type": "struct", "schema-id": 0, "fields": (1..).zip(COLUMNS).map(field).collect::<Vec<_>>()});
    let spec = json!([{"name": "ds", "transform": "identity", "source-id": 1, "field-id": 1000}]);
    let manifest = format!("{location}/metadata/m0.avro");
    let list = format!("{location}/metadata/snap-1.avro");
    let schema_json = schema.to_string();
    let spec_json = spec.to_string();
    let version = ("format-version", "2");
    let header = [
        ("schema", &*schema_json),
        ("partition-spec", &spec_json),
        ("partition-spec-id", "0"),
        version,
        ("content", "data"),
    ];
    fs::write(&manifest, avro::file(&entries, &header))?;
    fs::write(&list, avro::file(&[listing(&manifest, fs::metadata(&manifest)?.len(), total_rows)], &[version]))?;
    fs::write(
        format!("{location}/metadata/v1.metadata.json"),
        format!("{:#}", metadata(&location, &list, &schema, &spec, now)),
    )?;
    fs::write(format!("{location}/metadata/version-hint.text"), "1")
}

fn entry(path: &str, ds: &str, size: u64, footer: &ParquetMetaData) -> Datum {
    let group = footer.row_group(0);
    let rows = footer.file_metadata().num_rows();
    let columns = || (1..).zip(group.columns()).filter_map(|(id, column)| Some((id, column.statistics()?)));
    let bounds = |key_id, end: fn(&Statistics) -> Option<&[u8]>| {
        Datum::map(key_id, columns().filter_map(|(id, statistics)| Some((id, Datum::bytes(end(statistics)?)))))
    };
    let nulls = columns().filter_map(|(id, statistics)| Some((id, Datum::long(statistics.null_count_opt()? as i64))));
    let floats = columns().filter(|(_, statistics)| matches!(statistics, Statistics::Double(_)));
    let file = Datum::record(
        "r2",
        [
            (134, "content", Datum::int(0)),
            (100, "file_path", Datum::string(path)),
            (101, "file_format", Datum::string("PARQUET")),
            (102, "partition", Datum::record("r102", [(1000, "ds", Datum::string(ds).optional())])),
            (103, "record_count", Datum::long(rows)),
            (104, "file_size_in_bytes", Datum::long(size as i64)),
            (109, "value_counts", Datum::map(119, columns().map(|(id, _)| (id, Datum::long(rows))))),
            (110, "null_value_counts", Datum::map(121, nulls)),
            (137, "nan_value_counts", Datum::map(138, floats.map(|(id, _)| (id, Datum::long(0))))),
            (125, "lower_bounds", bounds(126, Statistics::min_bytes_opt)),
            (128, "upper_bounds", bounds(129, Statistics::max_bytes_opt)),
        ],
    );
    Datum::record(
        "manifest_entry",
        [
            (0, "status", Datum::int(1)),
            (1, "snapshot_id", Datum::long(SNAPSHOT_ID).optional()),
            (3, "sequence_number", Datum::long(1).optional()),
            (4, "file_sequence_number", Datum::long(1).optional()),
            (2, "data_file", file),
        ],
    )
}

fn listing(manifest: &str, length: u64, rows: i64) -> Datum {
    Datum::record(
        "manifest_file",
        [
            (500, "manifest_path", Datum::string(manifest)),
            (501, "manifest_length", Datum::long(length as i64)),
            (502, "partition_spec_id", Datum::int(0)),
            (517, "content", Datum::int(0)),
            (515, "sequence_number", Datum::long(1)),
            (516, "min_sequence_number", Datum::long(1)),
            (503, "added_snapshot_id", Datum::long(SNAPSHOT_ID)),
            (504, "added_files_count", Datum::int(DAYS as i32)),
            (505, "existing_files_count", Datum::int(0)),
            (506, "deleted_files_count", Datum::int(0)),
            (512, "added_rows_count", Datum::long(rows)),
            (513, "existing_rows_count", Datum::long(0)),
            (514, "deleted_rows_count", Datum::long(0)),
        ],
    )
}

fn metadata(location: &str, list: &str, schema: &Value, spec: &Value, now: i64) -> Value {
    json!({
        "format-version": 2,
        "table-uuid": uuid::Uuid::new_v4().to_string(),
        "location": location,
        "last-sequence-number": 1,
        "last-updated-ms": now,
        "last-column-id": COLUMNS.len(),
        "current-schema-id": 0,
        "schemas": [schema],
        "default-spec-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": spec}],
        "last-partition-id": 1000,
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "current-snapshot-id": SNAPSHOT_ID,
        "refs": {"main": {"snapshot-id": SNAPSHOT_ID, "type": "branch"}},
        "snapshots": [{
            "snapshot-id": SNAPSHOT_ID,
            "sequence-number": 1,
            "timestamp-ms": now,
            "summary": {"operation": "append", "app-id": "daily-user-features", "total-data-files": DAYS.to_string()},
            "manifest-list": list,
            "schema-id": 0,
        }],
    })
}
