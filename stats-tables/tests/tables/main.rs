//! Statistics of tables from independent writers, against what their rows give.
#![cfg(test)]

mod batches;
mod current_version;
mod damage;
#[cfg(feature = "delta")]
mod delta;
mod depths;
mod exact;
mod expected;
mod explain;
mod folders;
mod footers;
mod incremental;
mod lake;
mod layouts;
mod live_files;
mod profile;
mod text_extremes;
mod traits;
