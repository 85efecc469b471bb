//! What `check` and `audit` make of a report: text, files and an exit code.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{Args, ValueEnum};
use featwatch::Config;
use featwatch::checks::{Report, StatusCounts};

use super::results::{incident_lines, results_table};
use crate::context::Context;
use crate::failure::{self, CHECK_FAILED};
use crate::output::{printable, tell_notes};

/// How many problems of one subject are printed without `--all`.
const SHOWN: usize = 20;

#[derive(Debug, Args)]
pub(super) struct VerdictArgs {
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

impl VerdictArgs {
    /// Whether the results that pass are needed too.
    pub(super) fn wants_all(&self, context: &Context) -> bool {
        context.json || self.all || self.junit.is_some() || self.openlineage.is_some()
    }

    pub(super) fn text(&self, report: &Report) -> String {
        let all = self.all;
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

    /// Tells the notes and the errors, writes the files that were asked for, and gives the exit code.
    pub(super) fn conclude(&self, report: &Report, config: &Config) -> Result<ExitCode> {
        tell_notes(&report.notes);
        let write = |path: &PathBuf, text: String| {
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        };
        if let Some(path) = &self.junit {
            write(path, report.junit()?)?;
        }
        if let Some(path) = &self.openlineage {
            write(path, report.openlineage(config).map(|event| format!("{event}\n")).collect())?;
        }

        let error_code = failure::report_all(&report.errors);
        let StatusCounts { unknown, warn, fail, .. } = report.counts;
        let failing = match self.fail_on {
            FailOn::Fail => fail,
            FailOn::Warn => fail + warn,
            FailOn::Unknown => fail + warn + unknown,
        };
        Ok(if failing > 0 { CHECK_FAILED.into() } else { error_code })
    }
}

fn subjects(report: &Report) -> String {
    match &report.subjects[..] {
        [only] => printable(&only.subject.name),
        several => format!("{} tables and streams", several.len()),
    }
}
