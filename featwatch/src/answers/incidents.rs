//! Incidents and silences.

use stats_checks::{Incident, Silence, Silences, Subject, incidents, incidents_of, subjects};
use stats_core::{Error, Result};

use crate::service::Service;

impl Service {
    /// The open incidents, newest first. With `resolved_too`, each subject's last 50 resolved ones follow.
    pub async fn incidents(&self, resolved_too: bool) -> Result<Vec<Incident>> {
        let mut all = incidents(&*self.store).await?;
        all.retain(|incident| resolved_too || incident.resolved_at.is_none());
        Ok(all)
    }

    /// The open and the resolved incidents of one table or stream, in the same order.
    pub async fn incidents_of(&self, subject: &Subject) -> Result<Vec<Incident>> {
        incidents_of(&*self.store, subject).await
    }

    /// The silences that are in force.
    pub async fn silences(&self) -> Result<Vec<Silence>> {
        Ok(Silences::read(&*self.store).await?.0)
    }

    /// Holds back alerts. The silence must match a table or stream in the store.
    pub async fn add_silence(&self, silence: &Silence) -> Result<()> {
        if !subjects(&self.store).await?.iter().any(|subject| silence.matches(&subject.name)) {
            return Err(Error::invalid(format!("no table or stream in the store matches {:?}", silence.table)));
        }
        Silences::add(&*self.store, silence).await
    }

    /// Ends the silence with this id early.
    pub async fn remove_silence(&self, id: &str) -> Result<Silence> {
        Silences::remove(&*self.store, id).await
    }
}
