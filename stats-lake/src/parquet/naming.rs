//! How a table's columns are recognised in its files, and the schemas in which they already have been.

use std::sync::Arc;

use parking_lot::Mutex;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::SchemaDescPtr;
use serde::Deserialize;

use super::layout::Layout;

/// A table's files mostly share a few schemas. Those past this many are decoded anew for each file.
const KNOWN_SCHEMAS: usize = 16;

/// The id that a table gives to a column of its files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct MappedField {
    #[serde(rename = "field-id")]
    pub id: Option<i32>,
    pub names: Vec<String>,
    /// The field id that files record for it, where that differs from the table's and goes before the names.
    #[serde(skip)]
    pub stored_id: Option<i32>,
    #[serde(default)]
    pub fields: Vec<MappedField>,
}

pub struct Naming {
    /// Whether the field ids in files are the table's, so that the mapping is only for files without any.
    pub(super) by_id: bool,
    pub(super) mapping: Vec<MappedField>,
    known: Mutex<Vec<Arc<KnownSchema>>>,
}

pub(super) struct KnownSchema {
    /// How every footer with this schema begins.
    prefix: Vec<u8>,
    pub(super) schema: SchemaDescPtr,
    pub(super) layout: Layout,
}

impl Naming {
    pub fn by_id(mapping: Vec<MappedField>) -> Self {
        Self { by_id: true, mapping, known: Mutex::default() }
    }

    /// A name that the mapping lacks is looked up again in lower case.
    pub fn by_name(mapping: Vec<MappedField>) -> Self {
        Self { by_id: false, mapping, known: Mutex::default() }
    }

    pub(super) fn recognise(&self, footer: &[u8]) -> Option<Arc<KnownSchema>> {
        self.known.lock().iter().find(|known| footer.starts_with(&known.prefix)).cloned()
    }

    /// Finds the table's columns in the `schema` that `footer` has.
    pub(super) fn learn(&self, footer: &[u8], schema: SchemaDescPtr) -> Arc<KnownSchema> {
        let layout = Layout::new(schema.root_schema(), self);
        // Held throughout, so that the threads that start together do not all search for the same prefix.
        let mut known = self.known.lock();
        let has_room = known.len() < KNOWN_SCHEMAS && !known.iter().any(|known| footer.starts_with(&known.prefix));
        let prefix = has_room.then(|| footer[..schema_end(footer)].to_vec());
        let learned = Arc::new(KnownSchema { prefix: prefix.unwrap_or_default(), schema, layout });
        known.extend(has_room.then(|| learned.clone()));
        learned
    }
}

/// The length of the shortest start of a footer that still has its whole schema.
fn schema_end(footer: &[u8]) -> usize {
    let (mut too_short, mut enough) = (0, footer.len());
    while too_short + 1 < enough {
        let length = too_short.midpoint(enough);
        *if ParquetMetaDataReader::decode_schema(&footer[..length]).is_ok() { &mut enough } else { &mut too_short } =
            length;
    }
    enough
}
