//! `featwatch check`.

use std::ops::RangeInclusive;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use featwatch::time::parse_period;
use featwatch::{CheckOptions, Config, RunEvent};

use super::verdict::VerdictArgs;
use crate::context::{ConfigOption, Context};
use crate::output::{printable, tell};
use crate::tables::tell_collection_notes;

#[derive(Debug, Args)]
pub(crate) struct CheckArgs {
    /// Tables and coverage streams [default: all in the store]
    names: Vec<String>,
    #[command(flatten)]
    config: ConfigOption,
    /// First collect the tables that the configuration gives a source
    #[arg(long)]
    collect: bool,
    /// Record no incident, store no rule and send no alert
    #[arg(long)]
    dry_run: bool,
    /// Judge only this period, as complete, and record nothing: a date, 2025-08, or 2025-08-01T13
    #[arg(long, value_name = "PERIOD", value_parser = parse_period, requires = "names")]
    at: Option<RangeInclusive<i64>>,
    #[command(flatten)]
    verdict: VerdictArgs,
}

pub(super) async fn run(options: CheckArgs, context: &Context) -> Result<ExitCode> {
    let config = options.config.load()?;
    let has_sources = config.source_count() > 0;
    ensure!(
        has_sources || !options.collect,
        "--collect needs a table or a stream with a source in {}",
        Config::FILE_NAME
    );
    let service = context.service().await?.with_config(config);
    let problems_only = !options.verdict.wants_all(context);
    let asked = CheckOptions { names: options.names, dry_run: options.dry_run, at: options.at, problems_only };
    let report = match options.collect {
        true => service.collect_and_check(&asked, &tell_collected).await?,
        false => service.check(&asked).await?,
    };
    context.output(&report, || options.verdict.text(&report))?;
    options.verdict.conclude(&report, service.config())
}

fn tell_collected(event: RunEvent<'_>) {
    match event {
        RunEvent::Collected(collection) => {
            tell(printable(&collection.to_string()));
            tell_collection_notes(collection, "");
        }
        RunEvent::Ingested(notes) => notes.iter().for_each(|note| tell(printable(note))),
        RunEvent::Checked(_) | RunEvent::Ended(_) => {}
    }
}
