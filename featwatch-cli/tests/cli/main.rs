//! Runs the built `featwatch` binary as a user would.
#![cfg(test)]

mod checks;
mod coverage;
mod explain;
mod faults;
mod hung_source;
mod install;
mod manual;
mod messages;
mod mock;
mod sandbox;
mod serve;
mod settings;
mod store;
mod stored;
mod tables;
mod verdicts;
mod webhook;
