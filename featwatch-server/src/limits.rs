//! The limit on the size of a coverage answer, which the API and the pages share.

use featwatch::coverage::{self, Coverage, Stream};

use crate::http::{Failure, HttpResult};

const MAX_COVERAGE_ROWS: usize = 250_000;

/// Runs a query, and refuses an answer that is too large to send or to draw.
pub(crate) async fn read_coverage(stream: &Stream, query: &coverage::Query) -> HttpResult<Vec<Coverage>> {
    let rows = stream.query(query).await?;
    if rows.len() > MAX_COVERAGE_ROWS {
        return Err(Failure::invalid(format!(
            "the answer has {} rows and the limit is {MAX_COVERAGE_ROWS}; ask for days or a shorter range",
            rows.len()
        )));
    }
    Ok(rows)
}
