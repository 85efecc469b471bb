//! Sums rows and null counts per partition with the `iceberg` crate's manifest reader, on every core.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Mutex;
use std::{env, fs, thread};

use iceberg::spec::{Manifest, ManifestFile, ManifestList, Struct, TableMetadata};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Sums = HashMap<Struct, (u64, HashMap<i32, u64>)>;

fn read(location: &str) -> Result<Vec<u8>> {
    Ok(fs::read(location.trim_start_matches("file://"))?)
}

fn sum<'a>(mut next: impl FnMut() -> Option<&'a ManifestFile>) -> Result<Sums> {
    let mut sums = Sums::new();
    while let Some(manifest) = next() {
        for entry in Manifest::parse_avro(&read(&manifest.manifest_path)?)?.entries().iter().filter(|e| e.is_alive()) {
            let (rows, nulls) = sums.entry(entry.data_file().partition().clone()).or_default();
            *rows += entry.record_count();
            for (id, count) in entry.data_file().null_value_counts() {
                *nulls.entry(*id).or_default() += count;
            }
        }
    }
    Ok(sums)
}

fn main() -> Result<()> {
    let metadata: TableMetadata = serde_json::from_slice(&read(&env::args().nth(1).ok_or("no metadata file")?)?)?;
    let list = read(metadata.current_snapshot().ok_or("no snapshot")?.manifest_list())?;
    let list = ManifestList::parse_with_version(&list, metadata.format_version())?;
    let manifests = Mutex::new(list.entries().iter());
    let threads = thread::available_parallelism()?.get();
    let parts: Result<Vec<_>> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(|| sum(|| manifests.lock().ok()?.next()))).collect();
        workers.into_iter().map(|worker| worker.join().map_err(|_| "a worker panicked")?).collect()
    });
    let nulls: u64 = parts?.iter().flat_map(Sums::values).flat_map(|(_, nulls)| nulls.values()).sum();
    println!("{{\"nulls\": {nulls}}}");
    Ok(())
}
