//! A damaged table gives an error that names the file, never a panic or a smaller count.

use std::fs;
use std::path::{Path, PathBuf};

use kvstore_api::{Clock, SystemClock};
use stats_core::{ErrorKind, Period, Result};
use stats_tables::{Depth, ScanOptions, Table, write_sample_table};
use tempfile::TempDir;

use crate::expected::{copy_folder, files_below};

async fn periods(table: &Path, depth: Depth) -> Result<Vec<Period>> {
    let options = ScanOptions { depth, ..ScanOptions::default() };
    Ok(Table::open(table.to_str().unwrap()).await?.inspect(&options).await?.stats.periods)
}

fn sample() -> TempDir {
    let dir = TempDir::new().unwrap();
    write_sample_table(dir.path(), SystemClock.now_millis()).unwrap();
    dir
}

#[tokio::test]
#[ignore = "needs PyIceberg: cargo xtask test"]
async fn a_truncated_manifest_or_list_is_refused_even_between_two_blocks() {
    let table = TempDir::new().unwrap();
    copy_folder(&test_servers::tables::cases().unwrap().join("ds_string"), table.path());
    let whole = periods(table.path(), Depth::Counts).await.unwrap();
    let mut refusals = 0;
    for file in files_below(table.path()).iter().filter(|file| file.extension().is_some_and(|ext| ext == "avro")) {
        let bytes = fs::read(file).unwrap();
        let sync = bytes.last_chunk::<16>().unwrap();
        for length in (0..bytes.len()).filter(|length| length % 211 == 0 || bytes[..*length].ends_with(sync)) {
            fs::write(file, &bytes[..length]).unwrap();
            match periods(table.path(), Depth::Counts).await {
                // The manifest list of an earlier snapshot is not read.
                Ok(periods) => assert_eq!(periods, whole),
                Err(error) => {
                    let message = error.to_string();
                    assert!(message.contains(file.to_str().unwrap()) && message.contains("truncated"), "{message}");
                    refusals += usize::from(error.kind() == ErrorKind::InvalidInput);
                }
            }
        }
        fs::write(file, bytes).unwrap();
    }
    assert!(refusals > 50);
}

/// Changes a few bytes of one of `files` at a time, and returns how often that was noticed.
async fn damage_at_random(table: &Path, files: &[PathBuf]) -> usize {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut refusals = 0;
    for _ in 0..300 {
        let file = rng.choice(files).unwrap();
        let whole = fs::read(file).unwrap();
        let mut bytes = whole.clone();
        (0..3).for_each(|_| bytes[rng.usize(..whole.len())] = rng.u8(..));
        fs::write(file, bytes).unwrap();
        if let Err(error) = periods(table, Depth::Counts).await {
            assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
            refusals += 1;
        }
        fs::write(file, whole).unwrap();
    }
    refusals
}

#[tokio::test]
async fn random_damage_to_metadata_is_at_worst_bad_input() {
    let table = sample();
    assert!(damage_at_random(table.path(), &files_below(&table.path().join("metadata"))).await > 50);
}

#[tokio::test]
#[ignore = "needs PyIceberg: cargo xtask test"]
async fn random_damage_to_data_that_must_be_read_is_at_worst_bad_input() {
    let table = TempDir::new().unwrap();
    copy_folder(&test_servers::tables::cases().unwrap().join("partitioned_later"), table.path());
    let mut files = files_below(&table.path().join("data"));
    files.retain(|file| file.parent().unwrap().ends_with("data"));
    assert!(damage_at_random(table.path(), &files).await > 50);
}

#[tokio::test]
async fn a_damaged_or_swapped_data_file_is_named() {
    let table = sample();
    let files = files_below(&table.path().join("data"));
    let whole = fs::read(&files[0]).unwrap();
    let other = files.iter().map(|file| fs::read(file).unwrap()).max_by_key(|other| other.len().abs_diff(whole.len()));
    for (bytes, cause) in [(&whole[..whole.len() - 1], "truncated"), (&other.unwrap(), "metadata says")] {
        fs::write(&files[0], bytes).unwrap();
        let error = periods(table.path(), Depth::ExactRanges).await.unwrap_err().to_string();
        assert!(error.contains(files[0].to_str().unwrap()) && error.contains(cause), "{error}");
    }
}
