//! Column profiles in the store.
//!
//! Each of these metrics has one cell for each period, so the store's cap on cells never drops one:
//!
//! | Metric | Holds |
//! |---|---|
//! | `FW_PROFILES` | The list of the columns that have a profile |
//! | `FW_PROFILE_COLUMN_<id>` | One column's profile, without frequent values |
//! | `FW_PROFILE_VALUES_<id>` | The same with them. It has its own key, so one delete removes them from every period. |
//! | `FW_PROFILE_TRAITS` | The traits of all columns of single values |
//! | `FW_PROFILE_ROWS` | The traits of the lists, the key and the slices |
//!
//! A profile must never be shown for rows that it was not made from. Two fingerprints see to that:
//!
//! - The list holds a fingerprint of the period's counts. When any writer changes or drops the period, it no longer
//!   matches, and the whole list is ignored.
//! - The list and each profile hold a fingerprint of the period's files. A profile that an earlier run left behind has
//!   another one than the list, and is ignored.

pub(crate) mod layout;
mod reader;
mod traits;
mod writer;

pub use self::reader::{ColumnProfiles, ProfileIndex, ProfileStamps};
pub use self::traits::PeriodTraits;
pub use self::writer::{EncodedProfile, PeriodProfiles, ProfileWriter};
