use anyhow::Result;
use clap::Args;

use super::print_notes;
use super::render::View;
use super::source::Source;
use crate::context::Context;

#[derive(Args, Debug)]
pub(crate) struct Inspect {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    view: View,
}

impl Inspect {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let table = self.source.open().await?;
        let (options, bar) = self.source.options_with_bar();
        let inspection = table.inspect(&options).await;
        bar.finish_and_clear();
        let mut inspection = inspection?;
        self.view.narrow(&mut inspection.stats)?;
        context.output(&inspection, || format!("{}\n\n{}", self.view.text(&inspection.stats), inspection.scan))?;
        print_notes(&inspection.scan.notes);
        Ok(())
    }
}
