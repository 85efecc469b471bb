//! The entries of the query cache, and the hashes by which they are found.

use kvstore_api::Bytes;
use serde::Serialize;
use stats_core::{Envelope, Result};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::common::{CountsV1, SegmentV1, convert};
use crate::counts::Counts;
use crate::query::{Instruction, Program};
use crate::storage::SegmentRef;

const ENTRIES: Envelope = Envelope::checksummed("query cache", 1);
/// Only hashes of these bytes are stored. Another version would find none of the entries that are already there.
const QUESTION: Envelope = Envelope::checksummed("cached question", 1);

/// The [`fingerprint`] of a question, and its answer.
pub(crate) type CacheEntry = (u128, Counts);

pub(crate) fn encode(entries: &[CacheEntry]) -> Bytes {
    let stored = entries.iter().map(|(fingerprint, covered)| (*fingerprint, CountsV1::from(*covered)));
    ENTRIES.seal(&stored.collect::<Vec<_>>())
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Vec<CacheEntry>> {
    let stored: Vec<(u128, CountsV1)> = ENTRIES.read(bytes)?;
    Ok(stored.into_iter().map(|(fingerprint, covered)| (fingerprint, covered.into())).collect())
}

#[derive(Serialize)]
struct ProgramV1<'a> {
    instructions: Vec<InstructionV1>,
    features: &'a [u32],
}

#[derive(Serialize)]
enum InstructionV1 {
    Present(u32),
    Not,
    And,
    Or,
}

impl<'a> ProgramV1<'a> {
    fn new(program: &'a Program) -> Self {
        let instructions = program.instructions.iter().map(|instruction| match instruction {
            Instruction::Present(feature) => InstructionV1::Present(*feature),
            Instruction::Not => InstructionV1::Not,
            Instruction::And => InstructionV1::And,
            Instruction::Or => InstructionV1::Or,
        });
        Self { instructions: instructions.collect(), features: &program.features }
    }
}

/// A hash of the program alone.
pub(crate) fn program_hash(program: &Program) -> u64 {
    xxh3_64(&QUESTION.seal(&ProgramV1::new(program)))
}

/// A hash of the program and of the segments that it is counted over.
pub(crate) fn fingerprint(program: &Program, segments: &[SegmentRef]) -> u128 {
    let segments: Vec<SegmentV1> = convert(segments.to_vec());
    xxh3_128(&QUESTION.seal(&(ProgramV1::new(program), segments)))
}
