//! How an unknown figure is written and drawn.

use maud::{Markup, html};

pub(crate) const UNKNOWN: &str = "unknown";

/// The hatching that stands for unknown, which every chart on a page refers to.
pub(crate) fn patterns() -> Markup {
    html! {
        svg.patterns aria-hidden="true" {
            pattern #hatch width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="1.5" height="6" {}
            }
        }
    }
}

/// The legend's entry for the hatching.
pub(super) fn unknown_key() -> Markup {
    html! { li { svg.key { rect.unknown width="100%" height="100%" {} } "Unknown" } }
}
