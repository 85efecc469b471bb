//! Runs the built `featwatch` binary as a user would.
#![cfg(test)]

mod checks;
mod coverage;
mod sandbox;
mod serve;
mod store;
mod tables;
