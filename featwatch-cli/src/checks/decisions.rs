//! `featwatch accept` and `featwatch forget`.

use std::ops::RangeInclusive;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use featwatch::checks::{Acceptance, Subject};
use featwatch::time::parse_period;
use featwatch::wording::counted;

use super::results::{incident_lines, results_table};
use crate::context::{ConfigOption, Context};
use crate::failure;
use crate::output::printable;

/// How many of the accepted problems are printed.
const SHOWN: usize = 20;

#[derive(Debug, Args)]
pub(crate) struct AcceptArgs {
    /// A table or stream
    name: String,
    /// Only the findings of this column, feature or metric; * and ? are wildcards
    #[arg(long)]
    column: Option<String>,
    /// Only those of this period, as an exception [default: all, and their level is the new normal]
    #[arg(long, value_name = "PERIOD", value_parser = parse_period)]
    at: Option<RangeInclusive<i64>>,
    /// Why, for colleagues
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    config: ConfigOption,
}

#[derive(Debug, Args)]
pub(crate) struct ForgetArgs {
    /// A table or stream
    name: String,
    /// Really delete it
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    config: ConfigOption,
}

pub(super) async fn accept(args: AcceptArgs, context: &Context) -> Result<ExitCode> {
    let AcceptArgs { name, column, at, reason, config } = args;
    let config = config.load()?;
    let service = context.service().await?.with_config(config);
    let settlement = service.accept(&name, &Acceptance { column, at, reason }).await?;
    context.output(&settlement, || {
        let accepted = counted(settlement.accepted.len(), "finding");
        let left = match settlement.check.counts.fail + settlement.check.counts.warn {
            0 => "none".to_owned(),
            left => left.to_string(),
        };
        let table = results_table(settlement.accepted.iter().take(SHOWN));
        format!("{table}{}Accepted {accepted} of {}; {left} left.", incident_lines(&settlement.check), printable(&name))
    })?;
    Ok(failure::report_all(&settlement.check.errors))
}

pub(super) async fn forget(args: ForgetArgs, context: &Context) -> Result<ExitCode> {
    let config = args.config.load()?;
    let service = context.service().await?.with_config(config);
    if !args.yes {
        let subjects = listed(&service.known_subjects(&args.name).await?);
        bail!("this deletes the history, settings and incidents of {subjects}: add --yes to do so");
    }
    let outcome = service.forget(&args.name).await?;
    context.output(&outcome, || format!("Forgot {}.", printable(&listed(&outcome.forgotten))))?;
    Ok(failure::report_all(&outcome.errors))
}

fn listed(subjects: &[Subject]) -> String {
    let names: Vec<_> = subjects.iter().map(|Subject { kind, name }| format!("the {kind} {name}")).collect();
    names.join(" and ")
}
