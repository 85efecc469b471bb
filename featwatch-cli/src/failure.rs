//! Turns errors into messages and exit codes.

use std::process::ExitCode;

use featwatch::{Error, Hint, kvstore};

use crate::output::{printable, tell};

/// The exit code of a command whose check failed.
pub(crate) const CHECK_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const UNREACHABLE: u8 = 3;

/// The first of featwatch's own errors among the causes. Any other cause is bad input.
fn own_cause(error: &anyhow::Error) -> Option<Error> {
    error.chain().find_map(|cause| {
        let of_store = || cause.downcast_ref::<kvstore::Error>().cloned().map(Error::from);
        cause.downcast_ref::<Error>().cloned().or_else(of_store)
    })
}

/// An error with its causes, and below it what the user can do.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let message = format!("{error:#}");
    let mut lines: Vec<_> = message.lines().map(printable).collect();
    lines.extend(own_cause(error).iter().flat_map(Error::hints).map(advice));
    lines.join("\n")
}

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    tell(format_args!("error: {}", describe(error)));
    let is_outage = own_cause(error).is_some_and(|cause| cause.is_outage());
    ExitCode::from(if is_outage { UNREACHABLE } else { BAD_INPUT })
}

/// Reports errors that did not stop the command, and gives the exit code of the first.
pub(crate) fn report_all(errors: &[Error]) -> ExitCode {
    let codes: Vec<_> = errors.iter().map(|error| report(&error.clone().into())).collect();
    codes.first().copied().unwrap_or(ExitCode::SUCCESS)
}

/// A hint in the words of the command line.
pub(crate) fn advice(hint: &Hint) -> String {
    let text = match hint {
        Hint::ChooseTimeColumn => "choose one with --time-column, or with time_column in featwatch.yaml",
        Hint::GiveCatalog => "a name in a catalog needs --catalog",
        Hint::RenameOrReplace => "choose another name with --name, or pass --replace to set that table's history aside",
        Hint::NameCurrentMetadata => "give the current metadata file itself, or the table's name with --catalog",
        Hint::LengthenRetention => "`featwatch store set --retention` lengthens the retention",
        Hint::RaiseCellCap => "`featwatch store set --max-cells` raises the cap",
        Hint::ImportPartly => "--partial imports the rest",
        Hint::SkipMessages => "if they are of no use, --skip-bad moves past them",
        Hint::DefineLabels => {
            "say which labels are positive with --positive-label and --negative-label, or --label-above"
        }
        Hint::ChooseNullValues => "list it under --null-values if it is a missing value, or else pass --null-values ''",
        Hint::SkipBadRecords => "--skip-bad stores the good records",
        Hint::ChooseOverlap => "choose with --overlap replace or --overlap add, which is remembered for this source",
        Hint::ReadWithFewerOptions => "--overlap replace reads the files again without them",
        Hint::GiveSchemaRegistry => "--schema-registry URL says where the schemas are",
        Hint::IngestAsNew => "--as-new counts the file anyway",
        Hint::AcceptLoss => "--accept-loss goes on from the earliest offset",
        Hint::CollectFirst => "run `featwatch collect` first",
        Hint::Inspect => "`featwatch inspect` shows them",
        Hint::ListTables => "`featwatch tables` lists the tables",
        Hint::ListSetAside => "`featwatch schema` lists them",
        Hint::ShowSetAside { table, number } => &format!("`featwatch show {table} --replaced {number}` shows it"),
    };
    format!("hint: {}", printable(text))
}
