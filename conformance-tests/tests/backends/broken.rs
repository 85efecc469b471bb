//! Backends with one deliberate flaw each, to prove that the suite can fail.

use std::panic::catch_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kvstore_api::backend::{Backend, Batch, IndexEntry, IndexScan, Limits, Plain, Row, RowRead, Swap, Terms, Write};
use kvstore_api::{
    DAY_MILLIS, DeleteRequest, Error, GetRequest, KVStoreExt, PutRequest, Result, Retention, Store, StoreOptions,
    TimedValue, async_trait,
};

use crate::connect::in_memory;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    ExcludesRangeEnd,
    OneRangePerBatch,
    ReadsFirstPageOnly,
    OldestFirst,
    IgnoresDataset,
    IgnoresCap,
    RoundsToDays,
    DropsLastOfBatch,
    DeletesWholeRow,
    SwapIsNotAtomic,
    ScansPastRange,
    PrunesUnconditionally,
    TruncatesValues,
    /// This is a fault of the network, not a flaw of the backend. The last test uses it.
    LosesAReply,
}

#[derive(Debug)]
struct Broken(Flaw, Arc<dyn Backend>);

impl Broken {
    fn row(&self, row: &Row) -> Row {
        let ignored = self.0 == Flaw::IgnoresDataset && !row.dataset.is_empty();
        Row { dataset: if ignored { "any".into() } else { row.dataset.clone() }, key: row.key.clone() }
    }

    fn spoil(&self, mut write: Write) -> Write {
        match (&mut write, self.0) {
            (Write::Put(row, _), Flaw::IgnoresDataset) => *row = self.row(row),
            (Write::Put(_, cells), Flaw::RoundsToDays) => {
                cells.iter_mut().for_each(|c| c.millis -= c.millis % DAY_MILLIS)
            }
            (Write::Put(_, cells), Flaw::TruncatesValues) => cells.iter_mut().for_each(|c| c.bytes.truncate(400 << 10)),
            (Write::Delete(_, span), Flaw::DeletesWholeRow) => (span.start, span.end) = (0, i64::MAX),
            (Write::Unindex(_, entry), Flaw::PrunesUnconditionally) => entry.stamp = i64::MAX,
            _ => {}
        }
        write
    }
}

#[async_trait]
impl Backend for Broken {
    fn limits(&self) -> Limits {
        Limits { caps_rows: self.0 == Flaw::IgnoresCap, ..self.1.limits() }
    }

    async fn create(&self, retention: &Retention) -> Result<()> {
        self.1.create(retention).await
    }

    async fn read(&self, reads: &[RowRead]) -> Batch<Vec<TimedValue>> {
        let spoil = |read: &RowRead| {
            let mut read = RowRead { row: self.row(&read.row), ..read.clone() };
            match self.0 {
                Flaw::ExcludesRangeEnd => read.span.end = read.span.start.max(read.span.end - 1),
                Flaw::OneRangePerBatch => read.span = reads[reads.len() - 1].span,
                Flaw::ReadsFirstPageOnly => read.limit = read.limit.min(200),
                _ => {}
            }
            read
        };
        let mut rows = self.1.read(&reads.iter().map(spoil).collect::<Vec<_>>()).await?;
        rows.iter_mut().flatten().filter(|_| self.0 == Flaw::OldestFirst).for_each(|cells| cells.reverse());
        Ok(rows)
    }

    async fn write(&self, writes: &[Write], terms: &Terms) -> Batch<()> {
        let kept = if self.0 == Flaw::DropsLastOfBatch { writes.len().min(25) } else { writes.len() };
        self.1.write(&writes[..kept].iter().map(|write| self.spoil(write.clone())).collect::<Vec<_>>(), terms).await?;
        Ok(vec![Ok(()); writes.len()])
    }

    async fn read_plain(&self, rows: &[Row]) -> Batch<Option<Plain>> {
        self.1.read_plain(rows).await
    }

    async fn swap(&self, swap: &Swap) -> Result<bool> {
        static HAS_LOST: AtomicBool = AtomicBool::new(false);
        if self.0 == Flaw::LosesAReply && swap.row.key == "contested" && !HAS_LOST.swap(true, Ordering::SeqCst) {
            self.1.swap(swap).await?;
            let other_client = Store::open(self.1.clone(), StoreOptions::default()).await?;
            other_client.delete(DeleteRequest::new(&*swap.row.dataset, "contested")).await?;
            return Err(Error::unavailable("the connection was cut"));
        }
        if self.0 != Flaw::SwapIsNotAtomic {
            return self.1.swap(swap).await;
        }
        let version =
            async || self.1.read_plain(std::slice::from_ref(&swap.row)).await?.remove(0).map(|p| p.map(|p| p.version));
        let matches = version().await? == swap.expected;
        tokio::task::yield_now().await;
        Ok(matches && self.1.swap(&Swap { expected: version().await?, ..swap.clone() }).await?)
    }

    async fn scan(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        let until = if self.0 == Flaw::ScansPastRange { vec![0xff].into() } else { scan.until.clone() };
        self.1.scan(&IndexScan { until, ..scan.clone() }).await
    }

    async fn describe(&self) -> Result<Vec<(&'static str, String)>> {
        self.1.describe().await
    }
}

macro_rules! caught {
    ($($flaw:ident by $case:ident,)*) => {$(
        #[test]
        fn $case() {
            let connect = async |table| Arc::new(Broken(Flaw::$flaw, in_memory(table).await)) as Arc<dyn Backend>;
            conformance_tests::run(stringify!($case), in_memory);
            assert!(catch_unwind(|| conformance_tests::run(stringify!($case), connect)).is_err());
        }
    )*};
}

caught! {
    ExcludesRangeEnd by a_range_includes_both_ends,
    OneRangePerBatch by each_request_of_a_batch_has_its_own_range,
    ReadsFirstPageOnly by a_row_of_several_megabytes_comes_back_whole,
    OldestFirst by cells_come_oldest_first_across_months,
    IgnoresDataset by the_same_key_in_two_datasets_is_two_keys,
    IgnoresCap by a_range_does_not_uncover_cells_past_the_cap,
    RoundsToDays by timestamps_are_kept_to_the_millisecond,
    DropsLastOfBatch by a_batch_may_exceed_what_the_database_takes_at_once,
    DeletesWholeRow by random_operations_match_a_model,
    SwapIsNotAtomic by one_of_many_racing_swaps_wins,
    ScansPastRange by a_cursor_never_leads_outside_the_prefix,
    PrunesUnconditionally by pruning_spares_an_entry_that_was_written_again,
    TruncatesValues by values_of_8_mib_work,
}

#[tokio::test]
async fn a_large_value_that_is_deleted_while_its_reply_is_lost_is_written_again_whole() {
    let backend = Arc::new(Broken(Flaw::LosesAReply, in_memory(conformance_tests::fresh_table()).await));
    let store = Store::open(backend, StoreOptions::default()).await.unwrap();
    store.put(PutRequest::new("data", "contested", vec![7; 70_000])).await.unwrap();
    assert_eq!(store.get(GetRequest::new("data", "contested")).await.unwrap()[0].bytes, vec![7; 70_000]);
}
