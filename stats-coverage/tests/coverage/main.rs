//! The library against a plain model of what it should count.
#![cfg(test)]

mod arrow;
mod files;
mod folders;
mod follow;
mod formats;
mod harness;
mod histories;
mod mirror;
mod model;
mod names;
mod newer;
mod queries;
mod races;
mod spellings;
mod unknown_retention;
mod unreliable;
mod upkeep;
