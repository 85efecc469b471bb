//! Makes one result of the signals that fail together, as one fault makes many figures move.

use std::sync::Arc;

use indexmap::IndexMap;

use super::watcher::Verdicts;
use crate::check::Check;
use crate::judge::series::Judge;
use crate::result::{CheckResult, Test};

/// How many further symptoms a message spells out.
const SYMPTOMS_TOLD: usize = 2;

/// Problems are grouped by their period and their column. One of the whole table is a group by itself.
fn group_of(CheckResult { test, ts, .. }: &CheckResult) -> (i64, Result<Arc<str>, Check>) {
    (*ts, test.column.clone().ok_or(test.check))
}

impl Judge<'_> {
    pub(super) fn tell(&mut self, Verdicts { problems, followed, summaries }: Verdicts) {
        followed.into_iter().for_each(|result| self.push(result));
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (problem, distance) in problems {
            // What a person has accepted, or a holiday explains, must not hide another problem.
            match self.weighed(problem) {
                Some(problem) if problem.is_problem() => {
                    groups.entry(group_of(&problem)).or_default().push((problem, distance))
                }
                _ => {}
            }
        }
        let is_automatic = |result: &&CheckResult| {
            result.is_problem() && result.test.rule.is_none() && !result.test.check.is_about_now()
        };
        let known = self.results.iter().enumerate().filter(|(_, result)| is_automatic(result));
        let known: IndexMap<_, _> = known.map(|(index, result)| (group_of(result), index)).rev().collect();
        let mut failed: Vec<_> = known.keys().chain(groups.keys()).cloned().collect();
        failed.sort();
        let has_failed = |ts, check| failed.binary_search(&(ts, Err(check))).is_ok();

        for (group, mut symptoms) in groups {
            symptoms.retain(|(it, _)| !causes(it.test.check).iter().any(|cause| has_failed(it.ts, *cause)));
            let mut symptoms = most_telling_first(symptoms).into_iter();
            match known.get(&group) {
                Some(index) => add_symptoms(&mut self.results[*index], symptoms.collect()),
                None => {
                    let Some(mut first) = symptoms.next() else { continue };
                    add_symptoms(&mut first, symptoms.collect());
                    self.keep_result(first);
                }
            }
        }
        let is_fine = |summary: &CheckResult| failed.binary_search_by_key(&summary.ts, |(ts, _)| *ts).is_err();
        summaries.into_iter().filter(is_fine).for_each(|summary| self.push(summary));
    }
}

/// The problems of the whole table that move this figure too.
fn causes(check: Check) -> &'static [Check] {
    match check {
        Check::Distinct | Check::NewKeys | Check::LostKeys => &[Check::RowCount, Check::RepeatedPartition],
        Check::ChangedValues => &[Check::RepeatedPartition, Check::DuplicateKeys],
        _ => &[],
    }
}

/// A fault in one slice is best told by that slice, and a fault in all of them by the whole column.
fn most_telling_first(symptoms: Vec<(CheckResult, f64)>) -> Vec<CheckResult> {
    let (mut of_slices, of_column): (Vec<_>, Vec<_>) =
        symptoms.into_iter().partition(|(it, _)| it.test.slice.is_some());
    of_slices.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let is_alone = |Test { check, slice, .. }: &Test| {
        let by = |slice: &Option<Arc<str>>| slice.as_deref().and_then(|name| name.split('=').next()).map(str::to_owned);
        *check == Check::SliceRows
            || of_slices.iter().filter(|(it, _)| it.test.check == *check && by(&it.test.slice) == by(slice)).count()
                == 1
    };
    let leading = of_slices.iter().position(|(it, _)| is_alone(&it.test)).map(|at| of_slices.remove(at));
    leading.into_iter().chain(of_column).chain(of_slices).map(|(symptom, _)| symptom).collect()
}

fn add_symptoms(result: &mut CheckResult, symptoms: Vec<CheckResult>) {
    let mut sentences: Vec<_> = symptoms.iter().take(SYMPTOMS_TOLD).map(|it| it.message().to_string()).collect();
    if sentences.is_empty() {
        return;
    }
    // A distance between distributions says less than any of its causes.
    sentences.insert(if result.test.check == Check::Drift { sentences.len() } else { 0 }, result.message().to_string());
    match symptoms.len().saturating_sub(SYMPTOMS_TOLD) {
        0 => {}
        1 => sentences.push("One more figure has moved.".to_owned()),
        more => sentences.push(format!("{more} more figures have moved.")),
    }
    result.note = Some(sentences.join(" ").into());
}
