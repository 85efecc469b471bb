//! The columns of a file as its writer saw them, whatever the table makes of them.

use parquet::basic::ConvertedType;
use parquet::schema::types::ColumnDescPtr;
use stats_core::Column;
use xxhash_rust::xxh3::xxh3_64;

use super::file::ParquetFile;

impl ParquetFile {
    /// Its own columns with their Parquet types. One that has no field id gets one from its name.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns: Vec<_> = self.schema().columns().iter().map(column).collect();
        columns.dedup_by_key(|column| column.id);
        columns
    }
}

/// Writers differ in what they call the insides of lists and maps, so those go by the name of their outermost field.
fn column(leaf: &ColumnDescPtr) -> Column {
    let is_repeated = leaf.max_rep_level() > 0;
    let name = if is_repeated { leaf.path().parts()[0].clone() } else { leaf.path().string() };
    let info = leaf.self_type().get_basic_info();
    let id = if info.has_id() && !is_repeated { info.id() } else { xxh3_64(name.to_lowercase().as_bytes()) as i32 };
    let data_type = match leaf.converted_type() {
        ConvertedType::NONE | ConvertedType::INT_32 | ConvertedType::INT_64 => leaf.physical_type().to_string(),
        ConvertedType::DECIMAL => format!("decimal({},{})", leaf.type_precision(), leaf.type_scale()),
        ConvertedType::UTF8 => "string".to_owned(),
        other => other.to_string(),
    };
    Column { id, name, data_type: Some(data_type.to_lowercase()) }
}
