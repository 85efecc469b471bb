//! `featwatch inspect`.

use anyhow::Result;
use clap::Args;

use super::render::View;
use super::source::TableArgs;
use crate::context::Context;
use crate::failure;
use crate::output::{tell, tell_notes};

#[derive(Args, Debug)]
pub(crate) struct Inspect {
    #[command(flatten)]
    source: TableArgs,
    #[command(flatten)]
    view: View,
}

impl Inspect {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let config = self.source.name.config(false)?;
        let (options, bar) = self.source.options();
        let inspection = featwatch::inspect(&self.source.name.table(), &config, &options).await;
        bar.finish_and_clear();
        let mut inspection = inspection?;
        if let Some(column) = &self.view.column {
            inspection.stats.keep_column(inspection.stats.find_column(column)?);
        }
        context.output(&inspection, || format!("{}\n\n{}", self.view.text(&inspection.stats), inspection.scan))?;
        tell_notes(&inspection.scan.notes);
        inspection.scan.hints().iter().for_each(|hint| tell(failure::advice(hint)));
        inspection.scan.failure().map_or(Ok(()), |error| Err(error.into()))
    }
}
