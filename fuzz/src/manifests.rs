//! Iceberg's metadata. An input replaces one metadata file of the sample table, which is then inspected.
//!
//! That table's Avro files are uncompressed, so a changed byte reaches the decoder.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use featwatch::ErrorKind;
use featwatch::tables::{Depth, ScanOptions, Table, write_sample_table};
use tempfile::TempDir;

use crate::runtime::{NOW, block_on};
use crate::seeds::{numbered, replacement_in};

struct Sample {
    folder: TempDir,
    files: [(PathBuf, Vec<u8>); 3],
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    // A static is never dropped, so this folder is never deleted. It is therefore made in the build folder.
    let folder = TempDir::new_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
    write_sample_table(folder.path(), NOW).unwrap();
    let paths = ["m0.avro", "snap-1.avro", "v1.metadata.json"].map(|name| folder.path().join("metadata").join(name));
    Sample { folder, files: paths.map(|path| (path.clone(), fs::read(path).unwrap())) }
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    numbered(SAMPLE.files.iter().map(|(_, bytes)| bytes))
}

pub(crate) fn run(input: &[u8]) -> bool {
    let Some(((path, original), replacement)) = replacement_in(&SAMPLE.files, input) else { return false };
    fs::write(path, replacement).unwrap();
    let options = ScanOptions { depth: Depth::Metadata, ..ScanOptions::default() };
    let inspect = async { Table::open(SAMPLE.folder.path().to_str().unwrap()).await?.inspect(&options).await };
    let result = block_on(inspect);
    fs::write(path, original).unwrap();
    result.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}")).is_ok()
}
