//! `featwatch init`.

use anyhow::Result;
use clap::Args;
use featwatch::Config;

use super::source::TableArgs;
use crate::context::Context;

#[derive(Args, Debug)]
pub(crate) struct Init {
    #[command(flatten)]
    source: TableArgs,
}

impl Init {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (options, bar) = self.source.options();
        let proposal = featwatch::propose(&self.source.name.table(), &Config::default(), &options).await;
        bar.finish_and_clear();
        let proposal = proposal?;
        context.output(&proposal, || &proposal)
    }
}
