//! How far two distributions are apart.

use serde::Serialize;

/// Three measures of how far two distributions are apart. Each is 0 for the same distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Distances {
    /// The population stability index, which has no upper limit.
    pub psi: f64,
    /// The Jensen-Shannon distance in base 2, up to 1.
    pub jensen_shannon: f64,
    /// The Hellinger distance, up to 1.
    pub hellinger: f64,
}
