//! A sample of the times of an hour's records. It shows whether records come back in other files, even if corrected.
//!
//! Each millisecond of an hour has a fixed, scrambled *rank*. A sample has the times of the lowest ranks, each with the
//! number of its records. So two samples pick the same times wherever their records have them, and can be compared.

use std::ops::AddAssign;

/// An odd number, so that multiplying by it can be undone. Stored samples depend on it.
const SCRAMBLE: u32 = 0x9e37_79b1;
const UNSCRAMBLE: u32 = 0x0e8b_2f51;
/// How many times a sample has while its file is being ingested. With more than are stored, a small stored share can
/// be found within a much larger new one.
const HELD_TIMES: usize = 256;
const STORED_TIMES: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TimeSample {
    /// The sample has every time of a rank up to this.
    pub limit: u32,
    /// Ranks, ascending, with their numbers of records.
    pub counts: Vec<(u32, u32)>,
    /// The first and the last of all the times, sampled or not.
    pub span: (u32, u32),
}

/// How the times of new records compare with those of old ones, as far as both samples reach.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Agreement {
    pub old: u32,
    pub new: u32,
    /// Times that both have.
    pub common: u32,
    /// Those among them of which both have equally many records.
    pub equal: u32,
}

impl Default for TimeSample {
    fn default() -> Self {
        Self { limit: u32::MAX, counts: Vec::new(), span: (u32::MAX, 0) }
    }
}

impl TimeSample {
    /// Adds records by their milliseconds since the start of the hour.
    pub(crate) fn add_all(&mut self, offsets: &[u32]) {
        self.span = offsets.iter().fold(self.span, |(first, last), offset| (first.min(*offset), last.max(*offset)));
        for rank in offsets.iter().map(|offset| (offset + 1).wrapping_mul(SCRAMBLE)) {
            match self.counts.last_mut() {
                _ if rank > self.limit => {}
                Some((last, count)) if *last == rank => *count += 1,
                _ => {
                    self.counts.push((rank, 1));
                    if self.counts.len() >= 2 * HELD_TIMES {
                        self.keep(HELD_TIMES);
                    }
                }
            }
        }
        self.keep(HELD_TIMES);
    }

    pub(crate) fn unite(&mut self, other: &Self) {
        self.span = (self.span.0.min(other.span.0), self.span.1.max(other.span.1));
        self.limit = self.limit.min(other.limit);
        self.counts.extend(other.up_to(self.limit));
        self.keep(HELD_TIMES);
    }

    pub(crate) fn of_all<'a>(samples: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        samples.into_iter().for_each(|sample| all.unite(sample));
        all
    }

    pub(crate) fn shrink_for_storing(&mut self) {
        self.keep(STORED_TIMES);
    }

    fn keep(&mut self, most: usize) {
        self.counts.retain(|(rank, _)| *rank <= self.limit);
        self.counts.sort_unstable_by_key(|(rank, _)| *rank);
        self.counts.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                kept.1 = kept.1.saturating_add(next.1);
            }
            next.0 == kept.0
        });
        if self.counts.len() > most {
            self.counts.truncate(most);
            self.limit = self.counts[most - 1].0;
        }
    }

    fn up_to(&self, limit: u32) -> &[(u32, u32)] {
        &self.counts[..self.counts.partition_point(|(rank, _)| *rank <= limit)]
    }

    pub(crate) fn compare_with_new(&self, new: &Self) -> Agreement {
        let limit = self.limit.min(new.limit);
        let old = self.up_to(limit);
        let new = new.up_to(limit);
        let mut agreement = Agreement { old: old.len() as u32, new: new.len() as u32, ..Agreement::default() };
        for (rank, count) in old {
            if let Ok(at) = new.binary_search_by_key(rank, |(rank, _)| *rank) {
                agreement.common += 1;
                agreement.equal += u32::from(new[at].1 == *count);
            }
        }
        agreement
    }

    /// Whether `new` has room for its records less than half as often as for those of `all`, which it is a part of.
    /// The times that it shares with `new` are then those of other files' records.
    pub(crate) fn recurs_by_chance(&self, all: &Self, new: &Self) -> bool {
        let limit = all.limit.min(new.limit);
        let share_with_room = |sample: &Self| {
            let times = sample.up_to(limit);
            let with_room = times.iter().filter(|(rank, _)| new.count_at(*rank) >= all.count_at(*rank));
            with_room.count() as f64 / times.len() as f64
        };
        2.0 * share_with_room(self) < share_with_room(all)
    }

    fn count_at(&self, rank: u32) -> u32 {
        self.counts.binary_search_by_key(&rank, |(rank, _)| *rank).map_or(0, |at| self.counts[at].1)
    }

    /// Whether `new` covers much the same minutes. A few late records among the new ones do not make it so.
    pub(crate) fn is_interleaved_with(&self, new: &Self) -> bool {
        let Some(([_, old_median, _], [early, median, late])) = self.deciles().zip(new.deciles()) else { return false };
        (self.span.0..self.span.1).contains(&median) || (early..=late).contains(&old_median)
    }

    /// The first, the fifth and the ninth.
    fn deciles(&self) -> Option<[u32; 3]> {
        let time = |(rank, _): &(u32, u32)| rank.wrapping_mul(UNSCRAMBLE).wrapping_sub(1);
        let mut times: Vec<_> = self.counts.iter().map(time).collect();
        times.sort_unstable();
        let last = times.len().checked_sub(1)?;
        Some([last / 10, last / 2, last - last / 10].map(|at| times[at]))
    }
}

impl Agreement {
    /// Whether most of one side's records are on the other side too, beyond what chance gives.
    ///
    /// Two busy hosts also log at the same times. But their counts at one time are equal in at most 37% of all cases.
    /// So at worst they pass for each other about once in 400 times.
    pub(crate) fn is_telling(&self) -> bool {
        self.reaches(6)
    }

    /// As [`Self::is_telling`], but by chance only about once in 100,000 times.
    pub(crate) fn is_beyond_doubt(&self) -> bool {
        self.reaches(12)
    }

    /// An unequal time outweighs two equal ones. Half the score is enough if the two sides have no other times at all.
    fn reaches(&self, score: u32) -> bool {
        let unequal = self.old.min(self.new) - self.equal;
        let is_perfect = self.equal == self.old.max(self.new);
        self.equal >= score + 2 * unequal || is_perfect && self.equal >= score / 2
    }

    pub(crate) fn keeps_most_times(&self) -> bool {
        2 * self.equal > self.old
    }

    /// Whether the new records may be what is left of the old ones. A single time is too often chance.
    pub(crate) fn has_only_old_times(&self) -> bool {
        self.new > 1 && self.equal == self.new
    }

    pub(crate) fn has_lost_times(&self) -> bool {
        self.common < self.old
    }
}

impl AddAssign for Agreement {
    fn add_assign(&mut self, other: Self) {
        self.old += other.old;
        self.new += other.new;
        self.common += other.common;
        self.equal += other.equal;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(offsets: impl Iterator<Item = u32>) -> TimeSample {
        let mut sample = TimeSample::default();
        sample.add_all(&offsets.collect::<Vec<_>>());
        sample
    }

    #[test]
    fn a_rank_gives_its_time_back() {
        assert_eq!(SCRAMBLE.wrapping_mul(UNSCRAMBLE), 1);
    }

    #[test]
    fn a_sample_does_not_depend_on_how_its_records_are_split() {
        let offsets = || (0..5000).map(|record| record * 7 % 3000);
        let parts = [sample(offsets().take(100)), sample(offsets().skip(100))];
        assert_eq!(TimeSample::of_all(&parts), sample(offsets()));
    }

    #[test]
    fn hosts_that_log_in_the_same_seconds_are_rarely_taken_for_each_other() {
        let mut random = fastrand::Rng::with_seed(1);
        for (old, new) in [(600, 600), (600, 100), (100, 600), (600, 200), (6000, 6000), (1200, 300)] {
            let mut host = |records| sample((0..records).map(|_| 1000 * random.u32(..600)));
            let is_mistaken = |_: &u32| {
                let mut stored = host(old);
                stored.shrink_for_storing();
                stored.compare_with_new(&host(new)).is_telling()
            };
            let mistakes = (0..400).filter(is_mistaken).count();
            assert!(mistakes <= 2, "{old} and {new} records: {mistakes}");
        }
    }
}
