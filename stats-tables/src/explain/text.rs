//! An explanation in a few sentences.

use stats_core::time::format_minute;
use stats_core::wording::{counted, listed, percent, shortened, thousands};
use stats_core::{Grain, SchemaChange};

use super::answer::{Cause, CauseKind, Explanation, Symptom};
use super::origin::BadCommit;
use super::term::Term;

/// How many companions, commits and schema changes are named.
const NAMED: usize = 3;
const LONGEST_NAME: usize = 80;

/// Says whether the values of a column may be shown.
type MayShow<'a> = &'a dyn Fn(&str) -> bool;

impl Explanation {
    /// A sentence to a line, for someone who can read the table. The filter is not among them.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = self.lines_showing(&|_| true);
        if let Some(worst) = self.origin.files.first().filter(|_| self.origin.commits.is_empty()) {
            let (files, rows) = (counted(self.origin.file_count, "file"), thousands(worst.bad_rows));
            lines.push(format!("The rows are in {files}, {rows} of them in {}.", worst.location));
        }
        lines
    }

    /// As [`Self::lines`], without the names of files, and with the values of only those columns that `may_show` allows.
    pub fn lines_showing(&self, may_show: MayShow) -> Vec<String> {
        let Some(symptom) = &self.symptom else {
            let subject =
                self.column.as_ref().map_or("the row count".to_owned(), |name| format!("{name} or the row count"));
            return vec![format!(
                "Nothing is unusual about {subject} in {}, beside {}.",
                self.period(),
                self.earlier()
            )];
        };
        let mut lines = vec![self.headline(symptom, may_show)];
        lines.extend(self.causes.iter().map(|cause| cause.sentence(may_show)));
        if self.causes.is_empty() {
            lines.push("No slice explains it: the change is spread over the table.".to_owned());
        }
        let companions =
            self.companions.iter().map(|it| format!("{} ({})", broken(&it.values, may_show), percent(it.share)));
        lines.extend(listed("Broken in the same rows", companions, NAMED));
        lines.extend(listed("Written by", self.origin.commits.iter().map(commit), NAMED));
        let changes = self.origin.schema_changes.iter();
        let changes = changes.map(|SchemaChange { column, change, .. }| format!("{column} was {change}"));
        lines.extend(listed("In the files' schema", changes, NAMED));
        lines
    }

    fn period(&self) -> String {
        let label = self.grain.label(self.ts);
        if self.grain == Grain::Snapshot { format!("the version of {label}") } else { label }
    }

    fn earlier(&self) -> String {
        let noun = if self.grain == Grain::Snapshot { "version".to_owned() } else { self.grain.to_string() };
        counted(self.compared_with.len(), &format!("earlier {noun}"))
    }

    fn headline(&self, Symptom { values, before, now }: &Symptom, may_show: MayShow) -> String {
        let (period, earlier) = (self.period(), self.earlier());
        match values {
            Some(values) => format!(
                "{} in {} of the rows of {period}, against {} in {earlier}.",
                broken(values, may_show),
                percent(*now),
                percent(*before)
            ),
            None => format!(
                "There are {} in {period}, against usually {} in {earlier}.",
                counted(now, "row"),
                thousands(before)
            ),
        }
    }
}

impl Cause {
    fn sentence(&self, may_show: MayShow) -> String {
        let name = |term: &Term| match term.has_values() && !may_show(&term.column) {
            true => format!("a certain {}", term.subject()),
            false => term.to_string(),
        };
        let slice = self.slice.iter().map(name).collect::<Vec<_>>().join(", ");
        let share = percent((self.share * 100.0).round() / 100.0);
        let [before, now] = [self.before, self.now].map(|rate| rate.map_or("no rows".to_owned(), percent));
        let rows = counted(self.rows, "row");
        match self.kind {
            CauseKind::Within => {
                format!(
                    "The slice [{slice}] holds {share} of the change: {before} before, and now {now} of its {rows}."
                )
            }
            CauseKind::Mix => format!(
                "A change of mix explains {share} of it: the slice [{slice}] went from {} to {} of the rows. Its own \
                 rate was {before}, and is {now}.",
                percent(self.size_before),
                percent(self.size_now),
            ),
            CauseKind::Lost | CauseKind::Gained => format!(
                "The slice [{slice}] holds {share} of the change: it has {rows}, against usually {}.",
                thousands(self.before.unwrap_or_default())
            ),
        }
    }
}

fn broken(values: &Term, may_show: MayShow) -> String {
    match values.has_values() && !may_show(&values.column) {
        true => format!("{} has unusual values", values.column),
        false => values.to_string(),
    }
}

fn commit(BadCommit { commit, bad_rows }: &BadCommit) -> String {
    let names =
        [&commit.operation, &commit.application].into_iter().flatten().map(|name| shortened(name, LONGEST_NAME));
    let facts: Vec<_> =
        commit.ts.map(format_minute).into_iter().chain(names).chain([counted(bad_rows, "row")]).collect();
    format!("commit {} ({})", commit.id, facts.join(", "))
}
