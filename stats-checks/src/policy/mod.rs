//! What to check, and whom to tell. The comments on the types that `featwatch.yaml` holds are also the descriptions in
//! its JSON Schema.

mod automatic;
mod channel;
mod entries;
mod formula;
mod rule;
mod rule_key;
mod settings;
mod statistic;
mod values;

pub use automatic::{Automatic, AutomaticCheck};
pub use channel::{Channel, Lineage, Route, check_dashboard_url};
pub(crate) use channel::{Endpoint, parse_url};
pub(crate) use entries::SubjectRule;
pub use entries::{AcceptedFindings, Entries, Entry, Policy};
pub(crate) use formula::Input;
pub(crate) use rule::{Bounds, DEFAULT_WINDOW, features_of};
pub use rule::{
    ColumnLimits, CoverageRule, DriftRule, FreshnessRule, Limits, MetricRule, NullRateRule, QuantileRule, Rule,
    SchemaRule,
};
pub use settings::CheckSettings;
pub(crate) use statistic::Statistic;
pub(crate) use values::DriftMeasure;
pub use values::{Severity, check_variable_name};
