//! Column profiles of a table of any format, read from the files of the periods that lack them.
//!
//! A *profile* is the sketches of one column in one period. The work is cut into *jobs* of some periods and some
//! columns. One thread does a whole job, so threads share no profile. Each job's profiles are stored as it ends, so
//! memory grows neither with the rows nor with the periods.
//!
//! The traits of lists, keys and slices need whole rows. One more job of the same periods finds those. Slices of
//! partition columns need only the counts of files, so a table without profiles has them too.

mod builder;
mod chunk;
mod collect;
mod column;
mod job;
mod options;
mod partitions;
mod plan;
mod recipe;
mod rows;
mod scatter;
mod targets;
mod values;

pub(crate) use self::collect::collect;
pub use self::options::{ProfileOptions, ProfileReport};
pub(crate) use self::recipe::RowRecipe;
