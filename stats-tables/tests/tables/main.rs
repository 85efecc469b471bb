//! Statistics of tables from independent writers, against what their rows give.
#![cfg(test)]

mod damage;
mod exact;
mod expected;
mod incremental;
