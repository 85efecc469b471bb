//! Visiting every row of a store, to copy it or to change its retention.

use super::driver::runs;
use super::layout::{Address, prefix_scan};
use super::operation::Operation;
use super::settings::WalkPosition;
use crate::Result;
use crate::backend::IndexScan;

const PAGE_ROWS: usize = 200;
/// The most cells in a portion. Callers hold all of them in memory at once, and each has up to 64 KiB.
const PORTION_CELLS: usize = 4096;
/// How many rows have their cells counted at once. It is small, because a backend may send the values too.
const COUNTED_ROWS: usize = 16;

/// Goes through every row of a store, a page at a time, in an order that can be resumed.
pub(super) struct StoreWalk {
    /// The datasets still to start, the next one last.
    scans: Vec<IndexScan>,
}

impl StoreWalk {
    pub(super) async fn from(operation: &Operation<'_>, cursor: &WalkPosition) -> Result<Self> {
        let datasets = operation.known_datasets().await?;
        let remaining = datasets.iter().rev().filter(|dataset| **dataset >= cursor.dataset);
        let mut scans: Vec<_> = remaining.filter_map(|dataset| prefix_scan(dataset, &[], None, PAGE_ROWS)).collect();
        if let Some(scan) = scans.last_mut().filter(|scan| *scan.dataset == cursor.dataset) {
            scan.from = cursor.from.clone().into();
        }
        Ok(Self { scans })
    }

    /// The next page, in portions that fit in memory.
    pub(super) async fn next(&mut self, operation: &Operation<'_>) -> Result<Option<Vec<Vec<Address>>>> {
        let mut scan = self.scans.pop();
        let page = operation.next_page(&mut scan).await?;
        self.scans.extend(scan);
        let Some(page) = page else { return Ok(None) };
        let (timed, plain): (Vec<_>, Vec<_>) =
            page.into_iter().map(|(address, _)| address).partition(|p| p.month.is_some());
        let mut sized: Vec<_> = plain.into_iter().map(|address| (address, 1)).collect();
        for addresses in timed.chunks(COUNTED_ROWS) {
            let reads: Vec<_> = addresses.iter().map(|address| operation.capped_read(address)).collect();
            for (address, cells) in addresses.iter().zip(operation.driver.read(&reads).await) {
                sized.push((address.clone(), cells?.len()));
            }
        }
        let portions = runs(&sized, [PAGE_ROWS, PORTION_CELLS, 0], |(_, cells)| (*cells, 0));
        Ok(Some(portions.iter().map(|portion| portion.iter().map(|(address, _)| address.clone()).collect()).collect()))
    }

    /// Where the next page starts; `None` at the end.
    pub(super) fn cursor(&self) -> Option<WalkPosition> {
        self.scans.last().map(|scan| WalkPosition { dataset: scan.dataset.to_string(), from: scan.from.to_vec() })
    }
}
