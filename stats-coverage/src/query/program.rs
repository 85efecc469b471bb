//! An expression whose names have been resolved, and how it is counted.

use stats_core::{Result, names};

use super::expression::{Expression, Instruction};
use crate::bits::{self, vectorized, words_for};
use crate::counts::{Counters, Counts, FeatureId};
use crate::segment::ReadPages;

/// An expression for a stack machine whose values are bitmaps.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub instructions: Vec<Instruction<FeatureId>>,
    /// The features that it reads, in order and without repeats.
    pub features: Vec<FeatureId>,
}

impl Program {
    /// Finds the features that `expression` names among `known`, which must be sorted by name.
    pub(crate) fn resolve(expression: &Expression, known: &[(&str, FeatureId)]) -> Result<Self> {
        let exact = |name: &str| known.binary_search_by_key(&name, |(known, _)| known).ok();
        let all = || known.iter().map(|(name, _)| *name);
        let mut features = Vec::new();
        let mut instructions = Vec::new();
        for instruction in &expression.instructions {
            instructions.push(match instruction {
                Instruction::Present(name) => {
                    let position = exact(name).or_else(|| names::find(name, all()));
                    let (_, id) = known[position.ok_or_else(|| names::unknown("feature", name, all()))?];
                    features.push(id);
                    Instruction::Present(id)
                }
                Instruction::Not => Instruction::Not,
                Instruction::And => Instruction::And,
                Instruction::Or => Instruction::Or,
            });
        }
        features.sort_unstable();
        features.dedup();
        Ok(Self { instructions, features })
    }

    /// Whether it needs bitmaps. An expression over one feature follows from that feature's counter.
    pub(super) fn is_combination(&self) -> bool {
        self.features.len() > 1
    }

    pub(super) fn count_from_counters(&self, counters: &Counters, records: Counts) -> Counts {
        let present = counters.of(self.features[0]);
        // Bit 0 stands for the records that have the feature, and bit 1 for the others.
        let mut stack = Vec::new();
        let truth = self.evaluate(1, &mut stack, |_, out| out[0] = 0b01)[0];
        let mut covered = Counts::default();
        for (bit, counts) in [(0b01, present), (0b10, records - present)] {
            if truth & bit != 0 {
                covered += counts;
            }
        }
        covered
    }

    /// `stack` is scratch space, kept from one call to the next.
    pub(super) fn count_in_segment(&self, pages: &ReadPages, records: Counts, stack: &mut Vec<Vec<u64>>) -> Counts {
        let len = records.all() as usize;
        let matching = self.evaluate(words_for(len), stack, |feature, out| pages.decode(feature, len, out));
        records.per_label(|range| bits::count_range(matching, range))
    }

    fn evaluate<'a>(
        &self,
        words: usize,
        stack: &'a mut Vec<Vec<u64>>,
        load: impl Fn(FeatureId, &mut [u64]),
    ) -> &'a [u64] {
        let mut depth = 0;
        for instruction in &self.instructions {
            match instruction {
                Instruction::Present(feature) => {
                    stack.resize_with(stack.len().max(depth + 1), Vec::new);
                    stack[depth].resize(words, 0);
                    load(*feature, &mut stack[depth]);
                    depth += 1;
                }
                Instruction::Not => stack[depth - 1].iter_mut().for_each(|word| *word = !*word),
                Instruction::And | Instruction::Or => {
                    depth -= 1;
                    let (below, top) = stack.split_at_mut(depth);
                    let left = &mut below[depth - 1][..];
                    let right = &top[0][..];
                    let and = *instruction == Instruction::And;
                    vectorized!(for (left, right) in left.iter_mut().zip(right) {
                        *left = if and { *left & right } else { *left | right };
                    });
                }
            }
        }
        &stack[0]
    }
}
