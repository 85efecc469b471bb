//! The `serve` command.

mod access;
mod api;
mod browser;
mod fixtures;
mod limits;
mod operation;
mod serving;
