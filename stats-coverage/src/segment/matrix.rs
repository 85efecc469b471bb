//! Which record has which feature, held by record or by feature.

use std::ops::Range;

use super::owners::Owners;
use crate::Label;
use crate::bits::{self, words_for};

/// Records as they arrive: for each, a label and one bit per feature.
#[derive(Clone, Debug, Default)]
pub(crate) struct RecordRows {
    /// Words per record.
    width: usize,
    words: Vec<u64>,
    labels: Vec<Label>,
    pub owners: Owners,
}

impl RecordRows {
    pub(crate) fn with_capacity(width: usize, records: usize) -> Self {
        Self {
            width,
            words: Vec::with_capacity(width * records),
            labels: Vec::with_capacity(records),
            owners: Owners::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.labels.len()
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn footprint(&self) -> usize {
        super::size::footprint(self.len(), self.width) + self.owners.footprint()
    }

    #[inline]
    pub(crate) fn row(&self, index: usize) -> &[u64] {
        &self.words[index * self.width..][..self.width]
    }

    pub(crate) fn labels(&self) -> &[Label] {
        &self.labels
    }

    #[inline]
    pub(crate) fn push(&mut self, label: Label, present: &[u64]) {
        if present.len() > self.width {
            self.widen(present.len());
        }
        self.words.extend_from_slice(present);
        self.labels.push(label);
        self.words.resize(self.len() * self.width, 0);
    }

    /// Gives these features to every record.
    pub(crate) fn add_to_each(&mut self, features: &[u64]) {
        self.widen(features.len());
        for (index, bits) in features.iter().enumerate().filter(|(_, bits)| **bits != 0) {
            self.words.iter_mut().skip(index).step_by(self.width).for_each(|word| *word |= bits);
        }
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.widen(other.width);
        other.widen(self.width);
        self.owners.append(self.len(), other.owners, other.labels.len());
        self.words.extend(other.words);
        self.labels.extend(other.labels);
    }

    /// The records that `chosen` names.
    pub(crate) fn gather(&self, chosen: &[u32]) -> Self {
        let mut rows = Self { owners: self.owners.gather(chosen), ..Self::with_capacity(self.width, chosen.len()) };
        chosen.iter().for_each(|record| rows.push(self.labels[*record as usize], self.row(*record as usize)));
        rows
    }

    fn widen(&mut self, width: usize) {
        if width > self.width {
            let mut words = vec![0; self.len() * width];
            for (index, row) in words.chunks_exact_mut(width).enumerate() {
                row[..self.width].copy_from_slice(self.row(index));
            }
            self.words = words;
            self.width = width;
        }
    }
}

/// One bitmap per feature, with one bit per record.
#[derive(Debug)]
pub(crate) struct FeatureBitmaps {
    records: usize,
    width: usize,
    /// Words from one bitmap to the next.
    stride: usize,
    words: Vec<u64>,
}

impl FeatureBitmaps {
    /// Empty bitmaps for `64 * width` features.
    pub(crate) fn new(width: usize, records: usize) -> Self {
        // The bitmaps lie an odd number of cache lines apart, so that they do not all compete for one cache set.
        let stride = if records > 4096 { words_for(records).next_multiple_of(16) + 8 } else { words_for(records) };
        Self { records, width, stride, words: vec![0; 64 * width * stride] }
    }

    /// The records of `rows` that `order` names, in that order.
    pub(crate) fn gather(rows: &RecordRows, order: &[u32]) -> Self {
        let mut columns = Self::new(rows.width, order.len());
        let mut blocks = vec![[0; 64]; rows.width];
        for (word, records) in order.chunks(64).enumerate() {
            for (line, record) in records.iter().enumerate() {
                blocks.iter_mut().zip(rows.row(*record as usize)).for_each(|(block, bits)| block[line] = *bits);
            }
            for (index, block) in blocks.iter_mut().enumerate() {
                block[records.len()..].fill(0);
                bits::transpose(block);
                for (feature, bits) in (index * 64..).zip(block) {
                    columns.words[feature * columns.stride + word] = *bits;
                }
            }
        }
        columns
    }

    /// Calls `visit` with the number and the features of each of `records`.
    pub(crate) fn for_each_row(&self, records: Range<usize>, mut visit: impl FnMut(usize, &[u64])) {
        let mut rows = vec![0; 64 * self.width];
        for word in records.start / 64..words_for(records.end) {
            for index in 0..self.width {
                let mut block = std::array::from_fn(|line| self.words[(index * 64 + line) * self.stride + word]);
                bits::transpose(&mut block);
                block.iter().enumerate().for_each(|(line, bits)| rows[line * self.width + index] = *bits);
            }
            for record in records.start.max(word * 64)..records.end.min(word * 64 + 64) {
                visit(record, &rows[record % 64 * self.width..][..self.width]);
            }
        }
    }

    pub(crate) fn features(&self) -> usize {
        64 * self.width
    }

    #[inline]
    pub(crate) fn column(&self, feature: usize) -> &[u64] {
        &self.words[feature * self.stride..][..words_for(self.records)]
    }

    pub(crate) fn column_mut(&mut self, feature: usize) -> &mut [u64] {
        &mut self.words[feature * self.stride..][..words_for(self.records)]
    }
}
