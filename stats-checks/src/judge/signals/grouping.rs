//! Makes one result of the signals that fail together, as one fault makes many figures move.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::watcher::Verdicts;
use crate::check::Check;
use crate::judge::series::Judge;
use crate::result::{CheckResult, Status, Test};

/// How many further symptoms a message spells out.
const SYMPTOMS_TOLD: usize = 2;
/// An extreme rests on a single row. Without another symptom, it must have moved by a factor of 3.
const LONE_EXTREME_DISTANCE: f64 = 2.0 / 3.0;

/// A period, and a column or else a check of the whole table.
type Group = (i64, Result<Arc<str>, Check>);

fn group_of(CheckResult { test, ts, .. }: &CheckResult) -> Group {
    (*ts, test.column.clone().ok_or(test.check))
}

impl Judge<'_> {
    pub(super) fn tell(&mut self, Verdicts { problems, followed, summaries }: Verdicts) {
        followed.into_iter().for_each(|result| self.push(result));
        // What a person has accepted, or a holiday explains, must not hide another problem.
        let problems = problems.into_iter().filter_map(|(problem, distance)| Some((self.weighed(problem)?, distance)));
        let (problems, excused): (Vec<_>, Vec<_>) = problems.partition(|(problem, _)| problem.is_problem());
        let is_automatic = |result: &CheckResult| {
            result.is_problem() && result.test.rule.is_none() && !result.test.check.is_about_now()
        };
        let known = self.results.iter().enumerate().rev().filter(|(_, result)| is_automatic(result));
        let known: HashMap<_, _> = known.map(|(index, result)| (group_of(result), index)).collect();
        let failed: HashSet<_> =
            known.keys().cloned().chain(problems.iter().map(|(problem, _)| group_of(problem))).collect();

        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (problem, distance) in problems {
            let cause =
                causes(&problem).iter().map(|cause| (problem.ts, Err(*cause))).find(|cause| failed.contains(cause));
            groups.entry(cause.unwrap_or_else(|| group_of(&problem))).or_default().push((problem, distance));
        }
        let mut troubled: HashSet<_> = known.keys().map(|(ts, _)| *ts).collect();
        for (group, symptoms) in groups {
            if let Some(index) = known.get(&group) {
                add_symptoms(&mut self.results[*index], &most_telling_first(symptoms));
            } else if !is_slight(&symptoms) {
                let mut symptoms = most_telling_first(symptoms);
                let mut first = symptoms.remove(symptoms.iter().position(|it| group_of(it) == group).unwrap_or(0));
                add_symptoms(&mut first, &symptoms);
                troubled.insert(first.ts);
                self.keep_result(first);
            }
        }
        for (result, _) in excused.into_iter().filter(|(result, _)| result.status == Status::Unknown) {
            troubled.insert(result.ts);
            self.keep_result(result);
        }
        summaries.into_iter().filter(|summary| !troubled.contains(&summary.ts)).for_each(|summary| self.push(summary));
    }
}

/// The problems of the whole table that would bring this one with them.
fn causes(problem: &CheckResult) -> &'static [Check] {
    let has_fallen = problem.observed.is_some_and(|value| problem.expected.is_below(value));
    match (problem.test.check, has_fallen) {
        (Check::Distinct | Check::NewKeys | Check::LostKeys, _) => &[Check::RowCount, Check::RepeatedPartition],
        (Check::SliceRows, _) | (Check::Maximum, true) | (Check::Minimum, false) => &[Check::RowCount],
        (Check::ChangedValues, _) => &[Check::RepeatedPartition, Check::DuplicateKeys],
        _ => &[],
    }
}

fn is_slight(symptoms: &[(CheckResult, f64)]) -> bool {
    matches!(symptoms, [(only, distance)] if matches!(only.test.check, Check::Minimum | Check::Maximum) && *distance < LONE_EXTREME_DISTANCE)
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

fn add_symptoms(result: &mut CheckResult, symptoms: &[CheckResult]) {
    let sentence = |symptom: &CheckResult| match &symptom.test {
        Test { column: Some(column), slice: None, .. } if result.test.column.is_none() => {
            format!("{column}: {}", symptom.message())
        }
        _ => symptom.message().to_string(),
    };
    let mut sentences: Vec<_> = symptoms.iter().take(SYMPTOMS_TOLD).map(sentence).collect();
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
