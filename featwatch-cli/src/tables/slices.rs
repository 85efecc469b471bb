//! A table's slices, and a column's watched figures, as text for a terminal.

use featwatch::answers::{ShownSlice, ShownSlices};
use featwatch::checks::ColumnFigure;
use featwatch::wording::{significant, thousands};

use super::render::more;
use crate::output::{align_right, percent, printable, shortened, table};

const SHOWN_SLICES: usize = 10;

/// With one `column`, each slice has its figures. Without, it has the column that is null most often.
pub(super) fn slices(shown: &ShownSlices, column: Option<&str>, all: bool) -> String {
    let ShownSlices { by, slices, pooled_rows, .. } = shown;
    let total = (slices.iter().map(|slice| slice.rows).sum::<u64>() + pooled_rows) as f64;
    let last = if column.is_some() { "Mean" } else { "Of the column" };
    let mut text = table([
        printable(by).as_str(),
        "Rows",
        "Share",
        if column.is_some() { "Null rate" } else { "Highest null rate" },
        last,
    ]);
    let counts = |label: String, rows: u64| [label, thousands(rows), percent(Some(rows as f64 / total))];
    let count = if all { slices.len() } else { slices.len().min(SHOWN_SLICES) };
    for ShownSlice { value, rows, nulls, means } in &slices[..count] {
        let worst = nulls.iter().filter(|(name, _)| column.is_some() || *name != by).max_by_key(|(_, nulls)| **nulls);
        let rate = percent(worst.and_then(|(_, nulls)| *nulls).map(|nulls| nulls as f64 / *rows as f64));
        let last = match column {
            Some(column) => means.get(column).map(|mean| significant((*mean).into())),
            None => worst.filter(|(_, nulls)| **nulls > Some(0)).map(|(name, _)| printable(name)),
        };
        let label = value.as_deref().map_or("(null)".to_owned(), shortened);
        text.add_row(counts(label, *rows).into_iter().chain([rate, last.unwrap_or_default()]));
    }
    text.add_rows((*pooled_rows > 0).then(|| counts("(all others)".to_owned(), *pooled_rows)));
    format!(
        "Slices of the newest period:\n\n{}{}",
        align_right(text, [1, 2, 3]),
        more(slices.len() - count, "smaller slices")
    )
}

pub(super) fn figures(figures: &[ColumnFigure]) -> String {
    let mut text = table(["Figure", "Newest period", "All periods"]);
    for ColumnFigure { check, last, range } in figures {
        let shown =
            |value: &Option<f64>| value.map(|it| if check.is_share() { percent(Some(it)) } else { significant(it) });
        text.add_row([check.noun().to_owned(), shown(last).unwrap_or_default(), shown(range).unwrap_or_default()]);
    }
    align_right(text, [1, 2])
}
