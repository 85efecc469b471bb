//! stats-checks over a store, as a scheduler would run it.
#![cfg(test)]

mod accuracy;
mod alerts;
mod arrival;
mod drift;
mod exports;
mod periods;
mod receiver;
mod rules;
mod slow_store;
mod streams;
mod world;

use test_tables::{chronon, shapes, simulation};
