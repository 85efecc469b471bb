//! Answering how many records match an expression.
//!
//! An [`Expression`] is resolved against the stream's features into a `Program`. A program over one feature is answered
//! from counters alone. A program over several, called a combination, is run over the bitmaps of each segment, unless
//! the cache has its count.

mod answer;
mod cache;
mod expression;
mod program;
mod request;
mod run;
mod scan;

pub use self::answer::{Coverage, FeatureCounts, FeatureTable};
pub use self::expression::Expression;
pub(crate) use self::expression::Instruction;
pub(crate) use self::program::Program;
pub use self::request::{Query, Rollup};
