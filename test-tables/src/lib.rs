//! Seeded synthetic tables with known faults.
//!
//! The tests of `stats-checks` hold the detector to error rates on these tables, and the benchmarks measure those rates
//! on many more of them. A function here panics if the store that it is given fails.

pub mod chronon;
pub mod shapes;
pub mod simulation;
