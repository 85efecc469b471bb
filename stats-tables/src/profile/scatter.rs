//! Profiles a column in a row group whose rows are in several periods, or partly deleted.

use std::rc::Rc;

use stats_lake::parquet::{Coded, Entries, PerEntry};

use super::builder::{Numbers, ProfileBuilder};
use super::targets::RowTargets;

/// Numbers are cheap to add one by one. Counting them first pays off if each has this many rows in each place.
const ROWS_WORTH_COUNTING: usize = 16;
/// Text is counted first unless that takes more than this many counters for each row.
const MOST_COUNTERS_PER_ROW: usize = 4;

/// The state between the pages of one column.
#[derive(Default)]
pub(super) struct Scatter {
    /// A dictionary, and for each place how often each of its codes has occurred.
    counted: Option<(Rc<Entries>, Vec<u32>)>,
    numbers: PerEntry<Option<Numbers>>,
}

impl Scatter {
    /// `profiles` has one for each target. The pages of a column must come in order, up to its last.
    pub(super) fn add(&mut self, page: &Coded, targets: &RowTargets, profiles: &mut [ProfileBuilder]) {
        let codes = page.entries.null_code() as usize + 1;
        let counters = codes * targets.of_place.len();
        let most_counters = match **page.entries {
            Entries::Bytes(..) => targets.rows() * MOST_COUNTERS_PER_ROW,
            _ => targets.rows() / ROWS_WORTH_COUNTING,
        };
        if page.is_shared && counters <= most_counters && u32::try_from(targets.rows()).is_ok() {
            let (_, counts) = self.counted.get_or_insert_with(|| (page.entries.clone(), vec![0; counters]));
            for (code, place) in page.codes.iter().zip(&targets.places[page.rows.clone()]) {
                counts[*place as usize * codes + *code as usize] += 1;
            }
        } else {
            self.add_each(page, targets, profiles);
        }
        if let Some((entries, counts)) = self.counted.take_if(|_| page.rows.end == targets.rows()) {
            for (counts, target) in counts.chunks(entries.null_code() as usize + 1).zip(&targets.of_place) {
                let Some(target) = target else { continue };
                profiles[*target]
                    .add_counted(&entries, &counts.iter().map(|count| u64::from(*count)).collect::<Vec<_>>());
            }
        }
    }

    fn add_each(&mut self, page: &Coded, targets: &RowTargets, profiles: &mut [ProfileBuilder]) {
        let null_code = page.entries.null_code();
        let places = targets.places[page.rows.clone()].iter();
        let live = |(code, place): (&u32, &u32)| {
            Some((*code, targets.of_place[*place as usize]?)).filter(|_| *code != null_code)
        };
        let rows = page.codes.iter().zip(places).filter_map(live);
        let numbers = |entries: &Entries| match entries {
            Entries::Bytes(..) => None,
            numbers => Numbers::of(numbers.clone()).ok(),
        };
        match self.numbers.of(page, numbers) {
            Some(Numbers::Floats(numbers)) => {
                rows.for_each(|(code, at)| profiles[at].floats.push(numbers[code as usize]))
            }
            Some(Numbers::Decimals(numbers, scale)) => {
                profiles.iter_mut().for_each(|profile| profile.scale = *scale);
                rows.for_each(|(code, at)| profiles[at].decimals.push(numbers[code as usize]));
            }
            None => {
                let mut codes = vec![Vec::new(); profiles.len()];
                rows.for_each(|(code, at)| codes[at].push(code));
                for (profile, codes) in profiles.iter_mut().zip(codes).filter(|(_, codes)| !codes.is_empty()) {
                    profile.add_codes(page.entries, codes.into_iter(), None);
                }
            }
        }
        profiles.iter_mut().for_each(ProfileBuilder::flush_if_full);
    }
}
