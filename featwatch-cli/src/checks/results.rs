//! Check results as text.

use featwatch::checks::CheckResult;

use crate::output::{printable, table};

/// A table of results, ending in a line break; nothing if there are none.
pub(super) fn results_table<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> String {
    let mut table = table(["STATUS", "NAME", "PERIOD", "CHECK", "WHY"]);
    for result in results {
        let status = result.status.to_string();
        let period = result.grain.label(result.ts);
        let cells = [status, result.table.to_string(), period, result.test.to_string(), result.message().to_string()];
        table.add_row(cells.map(|cell| printable(&cell)));
    }
    if table.is_empty() { String::new() } else { table.trim_fmt() + "\n" }
}
