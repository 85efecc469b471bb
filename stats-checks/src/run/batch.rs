//! Checks a few subjects of one kind, whose records and statistics are read together.

use futures::future::join_all;
use stats_core::{Error, Result};

use super::record::{Checked, Overtaken};
use super::setup::{Judged, Remembered, RunSetup};
use crate::subject::{Subject, SubjectKind};

/// How often a subject is judged anew because other runs keep changing its findings.
const ATTEMPTS: usize = 20;

impl RunSetup<'_> {
    pub(super) async fn check(&self, subjects: &[Subject]) -> Vec<Result<Checked>> {
        let first_attempts = subjects.iter().zip(self.attempt(subjects).await);
        join_all(first_attempts.map(|(subject, outcome)| self.repeat_while_overtaken(subject, outcome))).await
    }

    async fn repeat_while_overtaken(
        &self,
        subject: &Subject,
        mut outcome: Result<Result<Checked, Overtaken>>,
    ) -> Result<Checked> {
        for _ in 0..ATTEMPTS {
            match outcome? {
                Ok(checked) => return Ok(checked),
                Err(Overtaken) => outcome = self.attempt(std::slice::from_ref(subject)).await.remove(0),
            }
        }
        Err(Error::conflict(format!("other runs keep changing the incident of {}", subject.name)))
    }

    async fn attempt(&self, subjects: &[Subject]) -> Vec<Result<Result<Checked, Overtaken>>> {
        match subjects.first().map(|subject| subject.kind) {
            Some(SubjectKind::Table) => self.record_all(self.judge_tables(subjects).await).await,
            _ => self.record_all(self.judge_streams(subjects).await).await,
        }
    }

    async fn record_all<R>(
        &self,
        all: Vec<Result<(Remembered<R>, Result<Judged>)>>,
    ) -> Vec<Result<Result<Checked, Overtaken>>> {
        let mut records = Vec::new();
        for subject in all {
            records.push(async move {
                let (known, judged) = subject?;
                self.record(known, judged).await
            });
        }
        join_all(records).await
    }
}
