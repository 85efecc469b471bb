//! Mergeable profiles of a column's values, and the drift between two of them.
//!
//! A [`Profile`] gives a distinct count, quantiles, a histogram and, if asked to keep them, frequent values. It is made
//! of Apache DataSketches' HLL, KLL and frequent-items sketches, so profiles of days merge into that of a month.
//!
//! ```
//! use stats_sketches::{ValueBatch, Drift, ValueKind, Profile};
//!
//! let (mut monday, mut tuesday) = (Profile::new(ValueKind::Number), Profile::new(ValueKind::Number));
//! monday.add_batch(ValueBatch::Floats(&[1.0, 2.0, 2.0, 3.0]));
//! tuesday.add_batch(ValueBatch::Decimals(&[3, 4, 5], 0));
//! assert!(Drift::between(&monday, &tuesday).is_some_and(|drift| drift.hellinger > 0.5));
//!
//! monday.merge(&tuesday);
//! assert_eq!((monday.distinct(), monday.quantile(0.5)), (5, Some(3.0)));
//! ```

mod codec;
mod condense;
mod distinct;
mod distribution;
mod drift;
mod frequent;
mod histogram;
mod images;
mod json;
mod kind;
mod profile;
mod ranks;
mod simd;
pub mod traits;
mod value;

pub use codec::DecodeError;
pub use distinct::DISTINCT_ERROR;
pub use drift::{Drift, DriftBin};
pub use frequent::Frequent;
pub use histogram::Bin;
pub use json::JsonNumber;
pub use kind::ValueKind;
pub use profile::Profile;
pub use ranks::RANK_ERROR;
pub use value::{Value, ValueBatch, write_decimal};
