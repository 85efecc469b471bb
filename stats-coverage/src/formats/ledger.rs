//! An hour's ledger, in as many parts as its files need.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use crate::bits;
use crate::storage::{FileId, Ledger, Share};
use crate::time_sample::TimeSample;

pub(crate) const ENVELOPE: Envelope = Envelope::checksummed("hour ledger", 1);
/// So many take at most 4 MiB.
const SHARES_PER_PART: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct PartV1 {
    named: Vec<u64>,
    shares: Vec<ShareV1>,
}

#[derive(Serialize, Deserialize)]
struct ShareV1 {
    file: u64,
    records: u64,
    rows: u64,
    digest: u64,
    /// The first and the last millisecond within the hour.
    span: (u32, u32),
    rank_limit: u32,
    /// Ascending ranks of times, with their numbers of records.
    times: Vec<(u32, u32)>,
}

pub(crate) fn encode(ledger: &Ledger) -> Vec<Bytes> {
    let mut shares = ledger.shares.iter().map(|(file, Share { records, rows, digest, times })| ShareV1 {
        file: file.0,
        records: *records,
        rows: *rows,
        digest: *digest,
        span: times.span,
        rank_limit: times.limit,
        times: times.counts.clone(),
    });
    let part = |_| {
        ENVELOPE.seal(&PartV1 { named: ledger.named.clone(), shares: shares.by_ref().take(SHARES_PER_PART).collect() })
    };
    (0..ledger.shares.len().div_ceil(SHARES_PER_PART).max(1)).map(part).collect()
}

pub(crate) fn decode(parts: &[&[u8]]) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    for part in parts {
        let part: PartV1 = ENVELOPE.read(part)?;
        bits::unite(&mut ledger.named, &part.named);
        for ShareV1 { file, records, rows, digest, span, rank_limit, times } in part.shares {
            if records > rows || rows >= 1 << 48 || !times.is_sorted_by(|a, b| a.0 < b.0) {
                return Err(ENVELOPE.damaged("its numbers are impossible"));
            }
            let times = TimeSample { limit: rank_limit, counts: times, span };
            ledger.shares.insert(FileId(file), Share { records, rows, digest, times });
        }
    }
    Ok(ledger)
}
