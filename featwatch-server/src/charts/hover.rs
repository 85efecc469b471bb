//! The values that `page.js` shows on hover. They travel as JSON in an attribute of the chart.

use serde::Serialize;

use super::timeline::Timeline;

/// Each position `x` on the horizontal axis has a label, a value of each series, and a remark.
#[derive(Serialize)]
pub(super) struct HoverValues<'a> {
    pub(super) x: Vec<f64>,
    pub(super) labels: Vec<&'a str>,
    pub(super) series: Vec<(&'a str, Vec<String>)>,
    pub(super) remarks: Vec<String>,
}

impl<'a> HoverValues<'a> {
    /// The positions, labels and remarks of a timeline, as yet without series.
    pub(super) fn along(timeline: &'a Timeline) -> Self {
        Self {
            x: timeline.slots.iter().map(|slot| timeline.middle(slot)).collect(),
            labels: timeline.slots.iter().map(|slot| slot.label.as_str()).collect(),
            series: Vec::new(),
            remarks: timeline.remarks(),
        }
    }

    pub(super) fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
