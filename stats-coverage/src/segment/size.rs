//! How large a segment may be, and how much memory its records take.

/// The most records in a segment. Larger ones sort better and need fewer reads, but outgrow the CPU's cache.
pub(crate) const MAX_RECORDS: usize = 4 << 20;
/// The most memory that a segment's bitmaps take when they are not coded.
const MAX_MATRIX_BYTES: usize = 128 << 20;

/// The most records in a segment whose rows are `width` words wide.
pub(crate) fn capacity(width: usize) -> usize {
    (MAX_MATRIX_BYTES / (8 * width.max(1))).min(MAX_RECORDS)
}

/// The memory that rows take, with their labels and sort keys.
pub(crate) fn footprint(records: usize, width: usize) -> usize {
    records * (8 * width + 9)
}
