//! Statistics of tables from independent writers, against what their rows give.
#![cfg(test)]

mod batches;
mod damage;
#[cfg(feature = "delta")]
mod delta;
mod depths;
mod exact;
mod expected;
mod folders;
mod incremental;
mod live_files;
mod profile;
