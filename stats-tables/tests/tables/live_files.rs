//! What a user of `stats-lake` alone gets of a table: its live files, their partition values and their deletes.

use std::path::Path;

use stats_lake::Table;
use stats_lake::work::detached;
use test_servers::tables::{folder_histories, histories};

use crate::expected::{tables_in, versions};

/// Counts the live rows of every version of every table in `folder`. Returns how many files had partition values, and
/// how many had deleted rows.
async fn count_rows(folder: &Path) -> [usize; 2] {
    let mut partitioned = 0;
    let mut with_deletes = 0;
    for version in tables_in(folder).iter().flat_map(|table| versions(table)) {
        let (listing, files) = Table::open(&version.metadata).await.unwrap().live_files().await.unwrap();
        partitioned += files.iter().filter(|file| !file.stored.partition_values.is_empty()).count();
        let open = move |_: &_| files.iter().map(|file| Ok(listing.open_rows(file)?.unwrap())).collect();
        let opened: Vec<_> = detached(open).await.unwrap();
        with_deletes += opened.iter().filter(|rows| !rows.deleted.is_empty()).count();
        assert_eq!(opened.iter().map(|rows| rows.count()).sum::<u64>(), version.rows(), "{}", version.metadata);
    }
    [partitioned, with_deletes]
}

#[tokio::test]
#[ignore = "needs PyIceberg: cargo xtask test"]
async fn an_iceberg_table_gives_its_live_rows() {
    assert!(count_rows(&histories(6, 25).unwrap()).await.iter().all(|files| *files > 0));
}

#[cfg(feature = "delta")]
#[tokio::test]
#[ignore = "needs deltalake: cargo xtask test"]
async fn a_delta_table_gives_its_live_rows() {
    assert!(count_rows(&test_servers::tables::delta_tables().unwrap()).await[0] > 0);
}

#[tokio::test]
#[ignore = "needs PyArrow: cargo xtask test"]
async fn a_folder_gives_its_rows() {
    assert!(count_rows(&folder_histories(4, 25).unwrap()).await[0] > 0);
}
