//! Reads incidents from the store, and reads and changes the silences there.

use std::collections::BTreeSet;

use kvstore_api::{Bytes, KVStore, KVStoreExt, ListRequest};
use stats_core::{Error, ErrorKind, Result};

use crate::formats::{DATASET, SILENCES_KEY, StateKind};
use crate::incident::{Incident, Silence, Silences, SourceFailure, SubjectState};
use crate::shared_record::SharedRecord;
use crate::subject::{Subject, SubjectKind};

const MAX_SILENCES: usize = 1000;

/// Every open incident and each subject's last 50 resolved ones: the open ones first, then the newest first.
pub async fn incidents(store: &dyn KVStore) -> Result<Vec<Incident>> {
    read_incidents(store, all_keys(store).await?).await
}

/// The subjects that have an open incident or an unsent message.
pub(crate) async fn unsettled_subjects(store: &dyn KVStore) -> Result<BTreeSet<Subject>> {
    // A state that cannot be read is reported by the check of its subject.
    let states = SharedRecord::<SubjectState>::read_many(store, all_keys(store).await?).await.into_iter().flatten();
    let subject = |state: SubjectState| {
        Some(state.open.or(state.outbox.notices.into_iter().next().map(|it| it.incident))?.subject)
    };
    Ok(states.filter_map(|state| subject(state.value)).collect())
}

async fn all_keys(store: &dyn KVStore) -> Result<Vec<Bytes>> {
    Ok(store.list_all(ListRequest::new(DATASET, StateKind::Incidents.prefix())).await?)
}

/// As [`incidents`], of one table or stream.
pub async fn incidents_of(store: &dyn KVStore, subject: &Subject) -> Result<Vec<Incident>> {
    read_incidents(store, vec![StateKind::Incidents.key(subject).into()]).await
}

async fn read_incidents(store: &dyn KVStore, keys: Vec<Bytes>) -> Result<Vec<Incident>> {
    let mut incidents = Vec::new();
    let (states, silences) =
        futures::join!(SharedRecord::<SubjectState>::read_many(store, keys), Silences::read(store));
    let silences = silences?;
    for state in states {
        let SubjectState { open, past, .. } = state?.value;
        let open = open.map(|open| Incident { silenced: silences.holding_back(&open), ..open });
        incidents.extend(open.into_iter().chain(past.into_iter().rev()));
    }
    incidents.sort_by_key(|incident| (incident.resolved_at.is_some(), std::cmp::Reverse(incident.opened_at)));
    Ok(incidents)
}

/// Notes that a table has been collected, with the `failure` if that was only in part. The next check then opens or ends
/// a finding about its source.
pub async fn note_collected(store: &dyn KVStore, table: &str, failure: Option<&Error>) -> Result<()> {
    // What went wrong in a collection that came to its end is no passing outage.
    let failure = failure.map(|error| SourceFailure { message: error.to_string(), has_lasted: true });
    match SharedRecord::of(store, &Subject::new(SubjectKind::Table, table)).await {
        Ok(mut state) => state.update(store, |state| state.source_failure.clone_from(&failure)).await,
        // A record that cannot be read is the checks' to report. It must not fail a job's collection.
        Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NewerFormat) => Ok(()),
        Err(error) => Err(error),
    }
}

impl Silences {
    /// Reads them.
    pub async fn read(store: &dyn KVStore) -> Result<Self> {
        let mut silences = SharedRecord::<Self>::read(store, SILENCES_KEY).await?.value;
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

    /// Ends those that name exactly this table or stream.
    pub(crate) async fn remove_those_of(store: &dyn KVStore, name: &str) -> Result<()> {
        Self::change(store, |all| all.retain(|silence| silence.table != name)).await
    }

    async fn change<R>(store: &dyn KVStore, change: impl Fn(&mut Vec<Silence>) -> R) -> Result<R> {
        let confirmed = store.confirmed_millis().await?;
        let change = |silences: &mut Self| {
            silences.prune(confirmed);
            change(&mut silences.0)
        };
        SharedRecord::read(store, SILENCES_KEY).await?.update(store, change).await
    }
}
