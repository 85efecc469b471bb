//! How a table's columns are recognised in its files: by field id or by name.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::SchemaDescPtr;

use super::budget::Holder;
use super::layout::Layout;
use super::mapping::MappedField;

/// A table's files mostly share a few schemas. Those past this many are decoded anew for each file.
const KNOWN_SCHEMAS: usize = 16;

/// Finds a table's columns in its files. It remembers the schemas that it has met, because decoding a wide schema is
/// slow.
pub struct Naming {
    /// Whether the field ids in files are the table's, so that the mapping is only for files without any.
    by_id: bool,
    mapping: Vec<MappedField>,
    known: Mutex<Vec<Arc<KnownSchema>>>,
    /// What the table's files share of the memory budget.
    pub(super) holder: Holder,
}

/// A schema in which the table's columns have been found.
pub(super) struct KnownSchema {
    /// How every footer with this schema begins.
    prefix: Vec<u8>,
    pub(super) schema: SchemaDescPtr,
    pub(super) layout: Layout,
}

impl Naming {
    /// Goes by the field ids in a file. The mapping serves the columns that have none.
    pub fn by_id(mapping: Vec<MappedField>) -> Self {
        Self { by_id: true, mapping, known: Mutex::default(), holder: Holder::default() }
    }

    /// Goes by the mapping alone. A name that the mapping lacks is looked up again in lower case.
    pub fn by_name(mapping: Vec<MappedField>) -> Self {
        Self { by_id: false, mapping, known: Mutex::default(), holder: Holder::default() }
    }

    /// The schema of an encoded footer, if it has been met before.
    pub(super) fn recognise(&self, footer: &[u8]) -> Option<Arc<KnownSchema>> {
        self.known.lock().iter().find(|known| footer.starts_with(&known.prefix)).cloned()
    }

    /// Finds the table's columns in the `schema` that `footer` has.
    pub(super) fn learn(&self, footer: &[u8], schema: SchemaDescPtr) -> Arc<KnownSchema> {
        let layout = Layout::new(schema.root_schema(), &self.mapping, self.by_id);
        // The lock is held throughout, so that the threads that start together do not all search for the same prefix.
        let mut known = self.known.lock();
        let has_room = known.len() < KNOWN_SCHEMAS && !known.iter().any(|known| footer.starts_with(&known.prefix));
        let prefix = has_room.then(|| footer[..schema_end(footer)].to_vec());
        let learned = Arc::new(KnownSchema { prefix: prefix.unwrap_or_default(), schema, layout });
        known.extend(has_room.then(|| learned.clone()));
        learned
    }
}

impl fmt::Debug for Naming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Naming").field("by_id", &self.by_id).finish_non_exhaustive()
    }
}

/// The length of the shortest start of a footer that still has its whole schema.
fn schema_end(footer: &[u8]) -> usize {
    let mut too_short = 0;
    let mut enough = footer.len();
    while too_short + 1 < enough {
        let length = too_short.midpoint(enough);
        if ParquetMetaDataReader::decode_schema(&footer[..length]).is_ok() {
            enough = length;
        } else {
            too_short = length;
        }
    }
    enough
}
