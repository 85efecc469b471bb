//! Collecting the configuration's sources and checking the store: once, or again and again.
//!
//! Sources are collected side by side, and each table is checked as soon as it is ready. So a source that hangs delays
//! no other table's alert, neither in its own run nor in later ones.

mod causes;
mod event;
mod repeat;
mod run;
mod sources;
mod streams;

pub use event::RunEvent;
