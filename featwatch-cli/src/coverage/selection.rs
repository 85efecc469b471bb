//! The options that choose a stream and a range of its hours.

use anyhow::Result;
use clap::Args;
use featwatch::coverage::{self, Stream};

use crate::context::Context;
use crate::time::TimeRange;

#[derive(Args, Debug)]
pub(crate) struct StreamRange {
    /// The stream
    #[arg(long, value_name = "NAME")]
    pub(super) stream: String,
    #[command(flatten)]
    range: TimeRange,
}

impl StreamRange {
    pub(super) fn range(&self) -> Result<coverage::TimeRange> {
        let (from, to) = self.range.bounds()?;
        Ok(coverage::TimeRange { from, to })
    }

    pub(super) async fn open(&self, context: &Context) -> Result<(Stream, coverage::TimeRange)> {
        let range = self.range()?;
        Ok((context.service().await?.stream(&self.stream)?, range))
    }
}
