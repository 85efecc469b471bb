//! The figures that checks measure on a table's column profiles.

mod figures;
pub(crate) mod readings;
mod sketches;

pub(crate) use figures::{Figure, Figures, RememberedFigures, Shift, Wanted};
pub(crate) use sketches::Sketches;
