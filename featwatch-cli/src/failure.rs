//! Turns errors into messages and exit codes.

use std::fmt;
use std::process::ExitCode;

use featwatch::kvstore::{Error, ErrorKind};

use crate::context::printable;

/// The exit code of a command whose check failed.
pub(crate) const CHECK_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const UNREACHABLE: u8 = 3;

#[derive(Debug)]
struct Unreachable(anyhow::Error);

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Unreachable {}

/// Marks an error as a source that could not be reached. Store errors among an error's sources need no mark,
/// and any other error counts as bad input.
pub(crate) fn unreachable(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Unreachable(error.into()).into()
}

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    let message = format!("{error:#}").lines().map(printable).collect::<Vec<_>>().join("\n");
    eprintln!("error: {message}");
    let unreachable = error.chain().any(|cause| {
        cause.is::<Unreachable>() || cause.downcast_ref::<Error>().is_some_and(|e| e.kind() != ErrorKind::InvalidInput)
    });
    ExitCode::from(if unreachable { UNREACHABLE } else { BAD_INPUT })
}
