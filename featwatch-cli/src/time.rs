//! Time arguments. Their spellings are shared with the HTTP API.

use clap::Args;
use featwatch::time::parse_end;
use featwatch::time::{format_time, parse_time};

/// `--from` and `--to`, in epoch milliseconds, both inclusive.
#[derive(Args, Clone, Copy, Debug)]
pub(crate) struct TimeRange {
    /// The earliest time: a date, RFC 3339, epoch milliseconds, or an age such as 7d
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_negative_numbers = true)]
    from: Option<i64>,
    /// The latest time; a date includes that whole day
    #[arg(long, value_name = "TIME", value_parser = parse_end, allow_negative_numbers = true)]
    to: Option<i64>,
}

impl TimeRange {
    pub(crate) fn bounds(self) -> anyhow::Result<(Option<i64>, Option<i64>)> {
        if let (Some(from), Some(to)) = (self.from, self.to) {
            anyhow::ensure!(from <= to, "--from ({}) is after --to ({})", format_time(from), format_time(to));
        }
        Ok((self.from, self.to))
    }
}
