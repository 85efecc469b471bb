//! Decides from the sample what has changed, and which slices explain it.

use stats_core::Result;

use super::answer::CauseKind;
use super::coding::{CodedColumn, Condition};
use super::evidence::{BadRows, MovedRows, baseline};
use super::sample::{Sample, Selection};
use super::search::{Search, Slice};
use super::symptom::{self, Suspect};
use super::tally::{MOST_PERIODS, NOW, Tally, UNUSUAL, surprise};

const MOST_CAUSES: usize = 3;
const MOST_COMPANIONS: usize = 50;
/// A cause holds at least this share of the change. A change of mix must explain most of it.
const LEAST_SHARE: f64 = 0.15;
const LEAST_SHARE_OF_MIX: f64 = 2.0 / 3.0;
/// The row count of healthy data moves by about this share, even where a few periods have not shown it.
const ROW_NOISE: f64 = 0.01;

#[derive(Default)]
pub(super) struct Diagnosis {
    /// Whether anything is unusual.
    pub(super) has_changed: bool,
    /// What the bad rows have. Without it, the change is in the number of rows.
    pub(super) symptom: Option<Condition>,
    /// The positions of the earlier periods that are taken to be healthy.
    pub(super) baseline: Vec<usize>,
    /// The best first.
    pub(super) causes: Vec<(CauseKind, Vec<Condition>)>,
    /// What other columns have in the bad rows.
    pub(super) companions: Vec<Condition>,
    pub(super) is_sampled: bool,
}

impl Diagnosis {
    /// `target` is the position of the column that was asked about.
    pub(super) fn of(sample: &Sample, columns: &[CodedColumn], target: Option<usize>) -> Result<Self> {
        let is_sampled = sample.is_partial();
        let others = (0..columns.len()).filter(|column| Some(*column) != target);
        let search = Search { sample, columns, candidates: others.collect() };
        let suspects = target.map(|target| {
            let tallies = sample.count(&sample.all(None), target, columns[target].code_count());
            symptom::suspects(target, &columns[target], &tallies)
        });
        for suspect in suspects.into_iter().flatten() {
            let diagnosis = Self::of_values(&search, suspect)?;
            if diagnosis.has_changed {
                return Ok(Self { is_sampled, ..diagnosis });
            }
        }
        Ok(Self { is_sampled, ..Self::of_rows(&search)? })
    }

    fn of_values(search: &Search, suspect: Suspect) -> Result<Self> {
        let Search { sample, columns, .. } = *search;
        let rows = sample.all(Some(&suspect.condition));
        let baseline = baseline(&rows.tally());
        let whole = BadRows { all: rows.tally(), baseline: &baseline };
        let shared = |column: usize| {
            let tallies = sample.count(&rows, column, columns[column].code_count());
            symptom::shared(column, &columns[column], &tallies, &baseline)
        };
        let mut companions: Vec<_> = sample.for_columns(&search.candidates, shared)?.into_iter().flatten().collect();
        // A column that broke with this one would be the perfect slice, and tell nothing.
        let is_intact = |column: &usize| companions.iter().all(|companion| companion.column != *column);
        let search = Search { candidates: search.candidates.iter().copied().filter(is_intact).collect(), ..*search };
        companions.truncate(MOST_COMPANIONS);

        let is_unusual = suspect.surprise > UNUSUAL;
        let search = if is_unusual { search } else { search.without_amounts() };
        let is_range = search.is_amount(suspect.condition.column) && suspect.condition.codes.len() > 1;
        let moved =
            if is_unusual { search.without_clocks(&rows)?.best(&rows, &moved_rows(sample, whole.all))? } else { None };
        let causes = match moved.filter(|slice| whole.share_of_mix(&slice.tally) >= LEAST_SHARE_OF_MIX) {
            Some(slice) => vec![(CauseKind::Mix, slice.conditions)],
            None => find_causes(sample, rows, |rows, all| {
                let best = search.best(rows, &BadRows { all, ..whole })?;
                let is_large = |slice: &Slice| whole.excess(&slice.tally) >= LEAST_SHARE * whole.excess(&whole.all);
                // A healthy amount drifts across any limit, and more in some slices than in others.
                let is_more_than_drift = |slice: &Slice| !is_range || whole.has_multiplied(&slice.tally);
                Ok(best.filter(is_large).filter(is_more_than_drift).map(|slice| (CauseKind::Within, slice)))
            })?,
        };
        let has_changed = is_unusual || !causes.is_empty();
        Ok(Self { has_changed, symptom: Some(suspect.condition), baseline, causes, companions, is_sampled: false })
    }

    fn of_rows(search: &Search) -> Result<Self> {
        let sample = search.sample;
        let rows = sample.all(None);
        let all = rows.tally();
        let search = search.without_clocks(&rows)?;
        let causes = find_causes(sample, rows, |rows, all| {
            let objective = moved_rows(sample, all);
            let has_only_drifted = |slice: &Slice| {
                let names_amount = slice.conditions.iter().any(|condition| search.is_amount(condition.column));
                names_amount && !objective.shows_in_total(&slice.tally)
            };
            let mut best = search.best(rows, &objective)?;
            if best.as_ref().is_some_and(has_only_drifted) {
                best = search.without_amounts().best(rows, &objective)?;
            }
            let Some(slice) = best else { return Ok(None) };
            let has_lost = slice.tally.rows(NOW) < objective.expected(&slice.tally);
            Ok(Some((if has_lost { CauseKind::Lost } else { CauseKind::Gained }, slice)))
        })?;
        let baseline: Vec<_> = (NOW + 1..MOST_PERIODS).filter(|period| all.rows(*period) > 0.0).collect();
        let size = |period: &usize| (all.rows(*period) * sample.weight(*period)).ln_1p();
        let sizes: Vec<_> = [NOW].iter().chain(&baseline).map(size).collect();
        let chance = ROW_NOISE.max(all.rows(baseline.first().copied().unwrap_or(NOW)).sqrt().recip());
        let has_changed = !causes.is_empty() || surprise(&sizes, chance) > UNUSUAL;
        Ok(Self { has_changed, baseline, causes, ..Self::default() })
    }
}

fn moved_rows(sample: &Sample, all: Tally) -> MovedRows {
    MovedRows { all, scale: sample.weight(NOW) / sample.weight(NOW + 1) }
}

/// Takes the rows of each cause away, and asks `best` for one more among the rest.
fn find_causes(
    sample: &Sample,
    mut rows: Selection,
    best: impl Fn(&Selection, Tally) -> Result<Option<(CauseKind, Slice)>>,
) -> Result<Vec<(CauseKind, Vec<Condition>)>> {
    let mut causes = Vec::new();
    while causes.len() < MOST_CAUSES
        && let Some((kind, slice)) = best(&rows, rows.tally())?
    {
        rows = sample.split(&rows, &slice.conditions, false);
        causes.push((kind, slice.conditions));
    }
    Ok(causes)
}
