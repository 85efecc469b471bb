//! What people decide about a table or stream: that a finding is no fault, or that it is retired.

use std::collections::BTreeSet;

use serde::Serialize;
use stats_checks::{
    Acceptance, Settlement, Subject, SubjectKind, no_such_subject, remembered_subjects, reset_settings, subjects,
    subjects_named,
};
use stats_core::{Error, Result, delete_table};

use crate::check::CheckOptions;
use crate::service::Service;

/// What [`Service::forget`] did.
#[derive(Debug, Serialize)]
pub struct Forgotten {
    /// The table or the stream, or both if they had the same name.
    pub forgotten: Vec<Subject>,
    /// The alerts that could not be sent. A later check sends them.
    pub errors: Vec<Error>,
}

impl Service {
    /// Records that findings of the table or stream with this name are no fault, and checks it again.
    pub async fn accept(&self, name: &str, acceptance: &Acceptance) -> Result<Settlement> {
        self.checker(&CheckOptions::default()).accept(name, acceptance).await
    }

    /// The table and the stream of this name of which the store has anything. It is an error if there is neither.
    pub async fn known_subjects(&self, name: &str) -> Result<Vec<Subject>> {
        let mut found: BTreeSet<_> = subjects_named(&self.store, &[name.to_owned()]).await?.into_iter().collect();
        found.extend(remembered_subjects(&*self.store, name).await?);
        if found.is_empty() {
            return Err(no_such_subject(name, &subjects(&self.store).await?));
        }
        Ok(found.into_iter().collect())
    }

    /// Deletes the history, the settings and the incidents of the table and the stream with this name.
    pub async fn forget(&self, name: &str) -> Result<Forgotten> {
        let forgotten = self.known_subjects(name).await?;
        let stored = subjects_named(&self.store, &[name.to_owned()]).await?;
        let mut run = self.checker(&CheckOptions::default()).start().await?;
        for subject in &forgotten {
            match subject.kind {
                SubjectKind::Table => delete_table(&*self.store, name).await?,
                SubjectKind::Stream if stored.contains(subject) => drop(self.stream(name)?.delete().await?),
                SubjectKind::Stream => {}
            }
            run.forget(subject).await?;
        }
        Ok(Forgotten { forgotten, errors: run.finish().await.errors })
    }

    /// Deletes the stored owner, automatic settings and rules of the table and the stream with this name, whichever
    /// configuration stored them.
    pub async fn reset_check_settings(&self, name: &str) -> Result<()> {
        for subject in self.known_subjects(name).await? {
            reset_settings(&*self.store, &subject).await?;
        }
        Ok(())
    }
}
