//! Holding back alerts for a while.

use kvstore_api::KVStore;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Error, Result};

use super::Incident;
use crate::config::matches;
use crate::state::{Shared, State};

const KEY: &str = "silences#state";
const MAX_SILENCES: usize = 1000;

/// Holds back the alerts of incidents whose every finding it covers. Results and exit codes are not affected, and an
/// incident that is still open when the silence ends is announced then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    /// What [`Silences::remove`] takes.
    pub id: String,
    /// The tables and streams; `*` and `?` are wildcards.
    pub table: String,
    /// The columns, likewise; `None` for all findings.
    pub column: Option<String>,
    /// When it ends, in epoch milliseconds.
    pub until: i64,
    /// Why it was set.
    pub reason: Option<String>,
}

/// The silences that are in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silences(pub Vec<Silence>);

impl State for Silences {
    const ENVELOPE: Envelope = Envelope::binary("silences", 1);
}

impl Silence {
    /// A silence with a new id.
    pub fn new(table: String, column: Option<String>, until: i64, reason: Option<String>) -> Self {
        Self { id: format!("{:08x}", uuid::Uuid::new_v4().as_fields().0), table, column, until, reason }
    }

    /// Whether it applies to the table or stream of this name.
    pub fn matches(&self, name: &str) -> bool {
        matches(&self.table, name)
    }
}

impl Silences {
    /// Reads them.
    pub async fn read(store: &dyn KVStore) -> Result<Self> {
        let mut silences = Shared::<Self>::read(store, KEY).await?.value;
        silences.prune(store.now_millis());
        Ok(silences)
    }

    /// Adds one, which must end in the future.
    pub async fn add(store: &dyn KVStore, silence: &Silence) -> Result<()> {
        if silence.until <= store.now_millis() {
            return Err(Error::invalid("the silence would have ended already"));
        }
        let added = Self::change(store, |all| (all.len() < MAX_SILENCES).then(|| all.push(silence.clone()))).await?;
        added.ok_or_else(|| Error::invalid(format!("there are already {MAX_SILENCES} silences")))
    }

    /// Ends one early.
    pub async fn remove(store: &dyn KVStore, id: &str) -> Result<Silence> {
        let removed =
            Self::change(store, |all| Some(all.remove(all.iter().position(|silence| silence.id == id)?))).await?;
        removed.ok_or_else(|| Error::invalid(format!("no silence in force has the id {id}")))
    }

    /// Whether they cover every finding of an incident.
    pub fn cover(&self, incident: &Incident) -> bool {
        let relevant: Vec<_> = self.0.iter().filter(|silence| silence.matches(&incident.subject.name)).collect();
        incident.findings.iter().all(|finding| {
            let covers = |pattern: &String| finding.test.column.as_ref().is_some_and(|column| matches(pattern, column));
            relevant.iter().any(|silence| silence.column.as_ref().is_none_or(covers))
        })
    }

    async fn change<R>(store: &dyn KVStore, change: impl Fn(&mut Vec<Silence>) -> R) -> Result<R> {
        let change = |silences: &mut Self| {
            silences.prune(store.now_millis());
            change(&mut silences.0)
        };
        Shared::read(store, KEY).await?.update(store, change).await
    }

    fn prune(&mut self, now: i64) {
        self.0.retain(|silence| silence.until > now);
    }
}
