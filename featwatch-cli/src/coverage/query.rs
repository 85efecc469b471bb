//! `featwatch coverage query`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use featwatch::coverage::{self, Coverage, Rollup};
use featwatch::wording::thousands;

use super::selection::StreamRange;
use crate::context::Context;
use crate::output::printable;
use crate::output::table;
use crate::output::{align_right, tell};
use featwatch::time::format_time;
use featwatch::wording;

#[derive(Args, Debug)]
pub(crate) struct Query {
    #[command(flatten)]
    selection: StreamRange,
    /// A feature, or a combination such as 'age & (city | !"zip code")'; may be repeated
    #[arg(long, required = true, num_args = 1.., value_name = "EXPR")]
    feature: Vec<String>,
    /// Only this experiment; may be repeated [default: all]
    #[arg(long, num_args = 1.., value_name = "NAME")]
    experiment: Vec<String>,
    /// The periods to report
    #[arg(long, value_enum, default_value_t = By::Hour)]
    by: By,
    /// Neither use nor store cached counts
    #[arg(long)]
    no_cache: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum By {
    Hour,
    /// UTC days
    Day,
    /// The whole time range as one
    Range,
}

impl Query {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let mut query = coverage::Query::parse(&self.feature)?;
        let (stream, range) = self.selection.open(context).await?;
        query.range = range;
        query.experiments = self.experiment;
        query.cache_from_records = query.cache_from_records.filter(|_| !self.no_cache);
        query.rollup = match self.by {
            By::Hour => Rollup::Hour,
            By::Day => Rollup::Day,
            By::Range => Rollup::Range,
        };
        let rows = stream.query(&query).await?;
        if rows.iter().any(|row| row.covered.is_none()) {
            tell("Combinations are unknown for hours older than the stream's --keep; single features are not.");
        }
        context.output(&rows, || side_by_side(&rows))
    }
}

/// By expression and period, so that the experiments of each stand together.
fn side_by_side(rows: &[Coverage]) -> String {
    if rows.is_empty() {
        return "There are no records in that range.".into();
    }
    let mut rows: Vec<&Coverage> = rows.iter().collect();
    rows.sort_by_key(|row| (&row.feature, row.hour));
    let shares = ["Coverage", "Positive share", "Negative share", "Of positives", "Of negatives"];
    let mut table = table(["Feature", "From", "Experiment", "Records", "Covered"].into_iter().chain(shares));
    for row in rows {
        let names = [printable(&row.feature), format_time(row.hour), printable(&row.experiment)];
        let covered = row.covered.map_or("unknown".into(), |covered| thousands(covered.all()));
        let shares = [
            row.coverage(),
            row.positive_share(),
            row.negative_share(),
            row.positive_coverage(),
            row.negative_coverage(),
        ];
        table.add_row([&names[..], &[thousands(row.total.all()), covered], &shares.map(percent)].concat());
    }
    align_right(table, 3..)
}

/// A share of no records is a dash.
pub(super) fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), wording::percent)
}
