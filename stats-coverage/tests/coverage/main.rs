//! The library against a plain model of what it should count.
#![cfg(test)]

mod files;
mod formats;
mod harness;
mod model;
mod queries;
mod races;
mod unreliable;
mod upkeep;
