//! Check settings belong to their subject: a run stores what its configuration mentions, and uses what is stored.
//!
//! The settings are the owner, the automatic checks and the rules. A configuration replaces each one that it mentions,
//! and leaves the others. One that reaches a subject only through wildcards may be another team's. So it never replaces
//! what a configuration that names the subject has stored: its rules are added to those, and its other settings yield.

use kvstore_api::KVStore;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stats_core::{Error, ErrorKind, Result};

use crate::formats::{StateKind, StoredLayer, StoredSettings};
use crate::policy::{CheckSettings, CoverageRule, Mention, Policy, Rule, SubjectRule};
use crate::shared_record::SharedRecord;
use crate::subject::Subject;

/// The settings that apply to a subject in one run.
pub(crate) struct Applied<R> {
    pub(crate) settings: CheckSettings<R>,
    /// Whether it is known which rules the subject has, if any.
    pub(crate) knows_rules: bool,
    /// Whether the configuration names the subject without its rules, although it has some.
    pub(crate) has_unlisted_rules: bool,
}

impl Policy {
    /// How a table is checked under this policy, its stored settings included. It stores nothing.
    pub async fn table_settings(&self, store: &dyn KVStore, table: &str) -> Result<CheckSettings<Rule>> {
        Ok(self.apply_to(store, table, false).await?.settings)
    }

    /// As [`Self::table_settings`], for a coverage stream.
    pub async fn stream_settings(&self, store: &dyn KVStore, stream: &str) -> Result<CheckSettings<CoverageRule>> {
        Ok(self.apply_to(store, stream, false).await?.settings)
    }

    /// Stores with a table what this policy mentions of it.
    pub async fn store_table_settings(&self, store: &dyn KVStore, table: &str) -> Result<()> {
        if !self.tables.mention(table).settings.is_empty() {
            self.apply_to::<Rule>(store, table, true).await?;
        }
        Ok(())
    }

    async fn apply_to<R: SubjectRule>(&self, store: &dyn KVStore, name: &str, stores: bool) -> Result<Applied<R>> {
        let stored = SharedRecord::read(store, StateKind::Settings.key(&Subject::new(R::KIND, name))).await?;
        self.apply(store, name, stored, stores).await
    }

    /// Lays this policy over a subject's `stored` settings. If `stores`, the result takes their place.
    pub(crate) async fn apply<R: SubjectRule>(
        &self,
        store: &dyn KVStore,
        name: &str,
        mut stored: SharedRecord<StoredSettings>,
        stores: bool,
    ) -> Result<Applied<R>> {
        let mention = R::entries(self).mention(name);
        let mentioned = StoredLayer::of(&mention.settings);
        let overlay = |settings: &mut StoredSettings| settings.overlay(&mentioned, mention.is_by_name);
        if stores {
            stored.update(store, overlay).await?;
        } else {
            overlay(&mut stored.value);
        }
        stored.value.applied(mention).map_err(|error| error.context(name))
    }
}

impl StoredSettings {
    fn overlay(&mut self, mentioned: &StoredLayer, is_by_name: bool) {
        let places = self.by_wildcard.settings_mut().into_iter().zip(self.by_name.settings_mut());
        for ((by_wildcard, by_name), value) in places.zip([&mentioned.owner, &mentioned.automatic, &mentioned.rules]) {
            if value.is_none() {
                continue;
            }
            if is_by_name {
                *by_wildcard = None;
                by_name.clone_from(value);
            } else {
                by_wildcard.clone_from(value);
            }
        }
    }

    /// The two layers as one. `mention` must have been laid over them.
    fn applied<R: SubjectRule>(self, mention: Mention<R>) -> Result<Applied<R>> {
        let Mention { settings: mentioned, is_by_name } = mention;
        let lists_rules = mentioned.rules.is_some();
        let (mut settings, by_name) = match is_by_name {
            true => (self.by_wildcard.parse_beside(CheckSettings::default())?, self.by_name.parse_beside(mentioned)?),
            false => (self.by_wildcard.parse_beside(mentioned)?, self.by_name.parse_beside(CheckSettings::default())?),
        };
        // The configuration that names the subject may have the same wildcard entry as the other one.
        if let Some(rules) = &mut settings.rules {
            let own: Vec<_> = by_name.rules().iter().map(|rule| json!(rule)).collect();
            rules.retain(|rule| own.is_empty() || !own.contains(&json!(rule)));
        }
        settings.add(&by_name);
        Ok(Applied {
            knows_rules: is_by_name || settings.rules.is_some(),
            has_unlisted_rules: is_by_name && !lists_rules && !settings.rules().is_empty(),
            settings,
        })
    }
}

impl StoredLayer {
    fn of<R: Serialize>(settings: &CheckSettings<R>) -> Self {
        Self {
            owner: settings.owner.as_ref().map(|owner| json!(owner)),
            automatic: settings.automatic.as_ref().map(|automatic| json!(automatic)),
            rules: settings.rules.as_ref().map(|rules| json!(rules)),
        }
    }

    fn settings_mut(&mut self) -> [&mut Option<Value>; 3] {
        [&mut self.owner, &mut self.automatic, &mut self.rules]
    }

    /// The layer's settings. Those that are `known` already are not parsed again.
    fn parse_beside<R: DeserializeOwned>(self, known: CheckSettings<R>) -> Result<CheckSettings<R>> {
        Ok(CheckSettings {
            owner: or_parsed(known.owner, self.owner)?,
            automatic: or_parsed(known.automatic, self.automatic)?,
            rules: or_parsed(known.rules, self.rules)?,
        })
    }
}

/// A release that does not know a stored rule must not check without it.
fn or_parsed<T: DeserializeOwned>(known: Option<T>, stored: Option<Value>) -> Result<Option<T>> {
    let unknown = |cause| {
        let message = format!("this release cannot read the stored check settings ({cause}): upgrade featwatch");
        Error::new(ErrorKind::NewerFormat, message)
    };
    known.map(Ok).or_else(|| stored.map(serde_json::from_value)).transpose().map_err(unknown)
}
