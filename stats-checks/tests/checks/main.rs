//! stats-checks over a store, as a scheduler would run it.
#![cfg(test)]

mod accuracy;
mod alerts;
mod arrival;
mod chronon;
mod config;
mod drift;
mod exports;
mod periods;
mod receiver;
mod rules;
mod shapes;
mod simulation;
mod slow_store;
mod streams;
mod world;
