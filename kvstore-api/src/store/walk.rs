use super::Operation;
use super::layout::{Place, prefix_scan};
use super::settings::Cursor;
use crate::Result;
use crate::backend::IndexScan;

/// Small, because callers hold every cell of a page's rows at once.
const PAGE_ROWS: usize = 200;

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

    pub(super) async fn next(&mut self, operation: &Operation<'_>) -> Result<Option<Vec<Place>>> {
        let mut scan = self.scans.pop();
        let page = operation.next_page(&mut scan).await?;
        self.scans.extend(scan);
        Ok(page.map(|page| page.into_iter().map(|(place, _)| place).collect()))
    }

    /// Where the next page starts; `None` at the end.
    pub(super) fn cursor(&self) -> Option<Cursor> {
        self.scans.last().map(|scan| Cursor { dataset: scan.dataset.to_string(), from: scan.from.to_vec() })
    }
}
