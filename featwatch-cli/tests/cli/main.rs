//! Runs the built `featwatch` binary as a user would.
#![cfg(test)]

mod checks;
mod coverage;
mod faults;
mod install;
mod manual;
mod sandbox;
mod serve;
mod store;
mod stored;
mod tables;
mod webhook;
