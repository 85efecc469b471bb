//! Column profiles of a table of any format, read from the files of the periods that lack them.
//!
//! A *profile* is the sketches of one column in one period. The work is cut into *jobs* of some periods and some
//! columns. One thread does a whole job, so threads share no profile. Each job's profiles are stored as it ends, so
//! memory grows neither with the rows nor with the periods.

mod chunk;
mod collect;
mod column;
mod job;
mod options;
mod plan;
mod targets;
mod values;

pub(crate) use self::collect::collect;
pub use self::options::{ProfileOptions, ProfileReport};
