//! `featwatch check`.

use std::fmt::Write;
use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use clap::{Args, ValueEnum};
use featwatch::checks::{Report, StatusCounts};
use featwatch::time::parse_period;
use featwatch::{CheckOptions, Config, RunEvent};

use super::results::{incident_lines, results_table};
use crate::context::{ConfigOption, Context};
use crate::failure::{self, CHECK_FAILED};
use crate::output::{printable, tell, tell_notes};
use crate::tables::tell_collection_notes;

/// How many problems of one subject are printed without `--all`.
const SHOWN: usize = 20;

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
    /// The mildest status that makes the exit code 1
    #[arg(long, value_enum, default_value = "fail", value_name = "STATUS")]
    fail_on: FailOn,
    /// Print every result, not only the first problems
    #[arg(long)]
    all: bool,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write OpenLineage events, one per line
    #[arg(long, value_name = "FILE")]
    openlineage: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FailOn {
    Fail,
    Warn,
    Unknown,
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
    let wants_all = context.json || options.all || options.junit.is_some() || options.openlineage.is_some();
    let asked =
        CheckOptions { names: options.names, dry_run: options.dry_run, at: options.at, problems_only: !wants_all };
    let report = match options.collect {
        true => service.collect_and_check(&asked, &tell_collected).await?,
        false => service.check(&asked).await?,
    };
    context.output(&report, || text(&report, options.all))?;
    tell_notes(&report.notes);

    let write = |path: &PathBuf, text: String| {
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    if let Some(path) = &options.junit {
        write(path, report.junit()?)?;
    }
    if let Some(path) = &options.openlineage {
        write(path, report.openlineage(service.config()).map(|event| format!("{event}\n")).collect())?;
    }

    let error_code = failure::report_all(&report.errors);
    let StatusCounts { unknown, warn, fail, .. } = report.counts;
    let failing = match options.fail_on {
        FailOn::Fail => fail,
        FailOn::Warn => fail + warn,
        FailOn::Unknown => fail + warn + unknown,
    };
    if failing > 0 {
        return Ok(CHECK_FAILED.into());
    }
    Ok(error_code)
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

fn text(report: &Report, all: bool) -> String {
    let mut shown = Vec::new();
    for subject in &report.subjects {
        let mut results: Vec<_> = subject.results.iter().filter(|result| all || result.is_problem()).collect();
        results.sort_by_key(|result| std::cmp::Reverse(result.status));
        shown.extend(results.into_iter().take(if all { usize::MAX } else { SHOWN }));
    }
    let mut text = results_table(shown.iter().copied()) + &incident_lines(report);
    let StatusCounts { pass, unknown, warn, fail } = report.counts;
    let _ = write!(text, "Checked {}: {fail} fail, {warn} warn, {unknown} unknown, {pass} pass.", subjects(report));
    if shown.len() < fail + warn + unknown {
        text += " --all shows every result and its reason.";
    }
    text
}

fn subjects(report: &Report) -> String {
    match &report.subjects[..] {
        [only] => printable(&only.subject.name),
        several => format!("{} tables and streams", several.len()),
    }
}
