//! `<table>#FW_PERIOD`: what Chronon's cell of null counts has no room for.

use serde::{Deserialize, Serialize};

use super::common::GrainV1;
use crate::envelope::Envelope;
use crate::grain::Grain;

pub(crate) const PERIOD_NOTE: Envelope = Envelope::binary("period", 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PeriodNote {
    #[serde(with = "GrainV1")]
    pub(crate) grain: Grain,
    /// Whether the period's rows have left the table.
    pub(crate) dropped: bool,
}
