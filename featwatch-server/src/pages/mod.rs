//! The dashboard. A page is drawn on the server from its URL alone, and with `format=csv` gives its figures instead.

mod column;
mod controls;
mod coverage;
mod distribution;
mod download;
mod experiments;
mod incidents;
mod layout;
mod overview;
mod parts;
mod table;

pub(crate) use column::column;
pub(crate) use coverage::coverage;
pub(crate) use incidents::incidents;
pub(crate) use layout::{asset, failure};
pub(crate) use overview::overview;
pub(crate) use table::table;
