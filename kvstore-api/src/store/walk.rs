use super::Operation;
use super::driver::runs;
use super::layout::{Place, prefix_scan};
use super::settings::Cursor;
use crate::Result;
use crate::backend::IndexScan;

const PAGE_ROWS: usize = 200;
/// Callers hold every cell of a portion at once, and a cell has up to 64 KiB.
const PORTION_CELLS: usize = 4096;
/// Few, since a backend may send a row's values when only its cells are to be counted.
const COUNTED_ROWS: usize = 16;

/// Goes through every row of a store, a page at a time, in an order that can be resumed.
pub(super) struct Walk {
    /// The datasets still to start, the next one last.
    scans: Vec<IndexScan>,
}

impl Walk {
    pub(super) async fn from(operation: &Operation<'_>, cursor: &Cursor) -> Result<Self> {
        let datasets = operation.known_datasets().await?;
        let remaining = datasets.iter().rev().filter(|dataset| **dataset >= cursor.dataset);
        let mut scans: Vec<_> = remaining.filter_map(|dataset| prefix_scan(dataset, &[], None, PAGE_ROWS)).collect();
        if let Some(scan) = scans.last_mut().filter(|scan| *scan.dataset == cursor.dataset) {
            scan.from = cursor.from.clone().into();
        }
        Ok(Self { scans })
    }

    /// The next page, in portions that fit in memory.
    pub(super) async fn next(&mut self, operation: &Operation<'_>) -> Result<Option<Vec<Vec<Place>>>> {
        let mut scan = self.scans.pop();
        let page = operation.next_page(&mut scan).await?;
        self.scans.extend(scan);
        let Some(page) = page else { return Ok(None) };
        let (timed, plain): (Vec<_>, Vec<_>) =
            page.into_iter().map(|(place, _)| place).partition(|p| p.month.is_some());
        let mut sized: Vec<_> = plain.into_iter().map(|place| (place, 1)).collect();
        for places in timed.chunks(COUNTED_ROWS) {
            let reads: Vec<_> = places.iter().map(|place| operation.capped(place)).collect();
            for (place, cells) in places.iter().zip(operation.driver.read(&reads).await) {
                sized.push((place.clone(), cells?.len()));
            }
        }
        let portions = runs(&sized, [PAGE_ROWS, PORTION_CELLS, 0], |(_, cells)| (*cells, 0));
        Ok(Some(portions.iter().map(|portion| portion.iter().map(|(place, _)| place.clone()).collect()).collect()))
    }

    /// Where the next page starts; `None` at the end.
    pub(super) fn cursor(&self) -> Option<Cursor> {
        self.scans.last().map(|scan| Cursor { dataset: scan.dataset.to_string(), from: scan.from.to_vec() })
    }
}
