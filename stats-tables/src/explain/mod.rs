//! Says where a change lies, from the rows of a period and of those before it. It stores nothing.
//!
//! 1. The `window` is those periods and their files.
//! 2. A `probe` of a few rows decides the `coding` of each column, which gives every value a small number.
//! 3. The `sample` holds the codes of all rows, or of some if they are very many.
//! 4. The `symptom` is the kind of value that has become most unusual. The rows that have it are the *bad* rows.
//! 5. The `search` finds the slices with the best `evidence`, and `diagnosis` draws the conclusion.
//! 6. A second reading gives the `exact` figures, and the files that lead to the `origin`.

mod answer;
mod coding;
mod diagnosis;
mod evidence;
mod exact;
mod origin;
mod probe;
mod sample;
mod search;
mod sql;
mod symptom;
mod tally;
mod term;
mod text;
mod window;

use std::ops::RangeInclusive;

use stats_core::Result;
use stats_lake::work::{Abandoned, detached};

pub use self::answer::{Cause, CauseKind, Companion, Explanation, Symptom};
use self::diagnosis::Diagnosis;
pub use self::origin::{BadCommit, BadFile, Origin};
use self::sample::Sample;
pub use self::sql::Filter;
pub use self::term::Term;
use self::window::Window;
use crate::options::ScanOptions;
use crate::table::Table;

/// What to explain.
#[derive(Clone, Debug, Default)]
pub struct ExplainOptions {
    /// The column. Without one, or if it has not changed, the row count is explained.
    pub column: Option<String>,
    /// A span that touches one period. The default is the newest period that has ended.
    pub at: Option<RangeInclusive<i64>>,
    /// How rows are placed in time. Its depth does not matter.
    pub scan: ScanOptions,
}

impl Table {
    /// Reads a period and up to 14 before it, and says what has changed and where.
    pub async fn explain(&self, options: &ExplainOptions) -> Result<Explanation> {
        let table = self.clone();
        let options = options.clone();
        detached(move |abandoned| explain(&table, &options, abandoned)).await
    }
}

fn explain(table: &Table, options: &ExplainOptions, abandoned: &Abandoned) -> Result<Explanation> {
    let window = Window::open(table, options, abandoned)?;
    let target = options.column.as_deref().map(|typed| window.find_column(typed)).transpose()?;
    let columns = probe::choose_codings(&window, target)?;
    let diagnosis = Diagnosis::of(&Sample::read(&window, &columns)?, &columns, target)?;
    let counts = exact::count(&window, &columns, &diagnosis)?;
    let origin = Origin::of(&window, &counts.bad_rows_by_file)?;
    Ok(Explanation::new(table.name(), &window, &columns, target, &diagnosis, &counts, origin))
}
