//! How one table or stream is checked.

use serde::Serialize;

use super::automatic::{Automatic, AutomaticCheck};
use super::rule::Rule;

/// How one table or stream is checked. `None` is a setting that was not mentioned. `R` is the kind of its rules.
#[derive(Clone, Debug, Serialize)]
pub struct CheckSettings<R> {
    /// Who answers for it. An empty name is nobody.
    pub owner: Option<String>,
    /// The checks that need no rule.
    pub automatic: Option<Automatic>,
    /// Further checks.
    pub rules: Option<Vec<R>>,
}

impl<R> Default for CheckSettings<R> {
    fn default() -> Self {
        Self { owner: None, automatic: None, rules: None }
    }
}

impl<R: Clone> CheckSettings<R> {
    /// Adds a later entry for the same subject: rules add up, and other settings win.
    pub(crate) fn add(&mut self, later: &Self) {
        self.owner = later.owner.clone().or(self.owner.take());
        if let Some(automatic) = &later.automatic {
            self.automatic.get_or_insert_default().merge(automatic);
        }
        if let Some(rules) = &later.rules {
            self.rules.get_or_insert_default().extend_from_slice(rules);
        }
    }
}

impl<R> CheckSettings<R> {
    pub(crate) fn is_empty(&self) -> bool {
        self.owner.is_none() && self.automatic.is_none() && self.rules.is_none()
    }

    pub(crate) fn owner(&self) -> Option<&str> {
        self.owner.as_deref().filter(|owner| !owner.is_empty())
    }

    pub(crate) fn rules(&self) -> &[R] {
        self.rules.as_deref().unwrap_or_default()
    }
}

impl CheckSettings<Rule> {
    /// Whether a table's checks read its minima and maxima.
    pub fn needs_ranges(&self) -> bool {
        let watches_values = self.automatic.as_ref().is_none_or(|automatic| automatic.runs(AutomaticCheck::Values));
        watches_values || self.rules().iter().any(Rule::needs_ranges)
    }
}
