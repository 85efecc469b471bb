//! An expression whose names have been resolved, and how it is counted.

use serde::Serialize;
use stats_core::Result;

use super::expression::{Expression, Step};
use crate::bits::{self, vectorized, words_for};
use crate::counts::{Counters, FeatureId};
use crate::segment::ReadPages;
use crate::{Counts, names};

#[derive(Clone, Debug, Serialize)]
pub(super) struct Program {
    steps: Vec<Step<FeatureId>>,
    /// Without repeats.
    pub features: Vec<FeatureId>,
}

impl Program {
    /// `known` is in the order of names.
    pub(super) fn resolve(expression: &Expression, known: &[(&str, FeatureId)]) -> Result<Self> {
        let exact = |name: &str| known.binary_search_by_key(&name, |(known, _)| known).ok().map(|at| known[at].1);
        let all = || known.iter().map(|(name, _)| *name);
        let mut features = Vec::new();
        let mut steps = Vec::new();
        for step in &expression.steps {
            steps.push(match step {
                Step::Present(name) => {
                    let id = exact(name).or_else(|| exact(names::only_match_ignoring_case(name, all())?));
                    let id = id.ok_or_else(|| names::unknown("feature", name, all()))?;
                    features.push(id);
                    Step::Present(id)
                }
                Step::Not => Step::Not,
                Step::And => Step::And,
                Step::Or => Step::Or,
            });
        }
        features.sort_unstable();
        features.dedup();
        Ok(Self { steps, features })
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
        for step in &self.steps {
            match step {
                Step::Present(feature) => {
                    stack.resize_with(stack.len().max(depth + 1), Vec::new);
                    stack[depth].resize(words, 0);
                    load(*feature, &mut stack[depth]);
                    depth += 1;
                }
                Step::Not => stack[depth - 1].iter_mut().for_each(|word| *word = !*word),
                Step::And | Step::Or => {
                    depth -= 1;
                    let (below, top) = stack.split_at_mut(depth);
                    let (left, right, and) = (&mut below[depth - 1][..], &top[0][..], *step == Step::And);
                    vectorized!(for (left, right) in left.iter_mut().zip(right) {
                        *left = if and { *left & right } else { *left | right };
                    });
                }
            }
        }
        &stack[0]
    }
}
