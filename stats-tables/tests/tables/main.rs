//! Statistics of tables from independent writers, against what their rows give.
#![cfg(test)]

mod damage;
#[cfg(feature = "delta")]
mod delta;
mod exact;
mod expected;
mod folders;
mod incremental;
mod profile;
