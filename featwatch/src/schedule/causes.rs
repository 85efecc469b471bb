//! Explains the incidents that a run opens, beside the run's other work.

use std::sync::Arc;
use std::time::Duration;

use stats_checks::{Incident, SubjectKind};
use stats_core::Result;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::sources::open_named;
use crate::explain::Question;
use crate::service::Service;

/// An explanation is given up this long after its incident has opened.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The explanations under way. Dropping this stops them.
#[derive(Default)]
pub(super) struct Causes {
    tasks: JoinSet<(Incident, Vec<String>)>,
    /// Each takes every core and much memory, so they take turns.
    turn: Arc<Mutex<()>>,
}

impl Causes {
    pub(super) fn start(&mut self, service: &Service, incident: &Incident) {
        let Some(question) = Question::about(&incident.findings) else { return };
        let (service, incident, turn) = (service.clone(), incident.clone(), self.turn.clone());
        self.tasks.spawn(async move {
            let in_turn = async {
                let _turn = turn.lock().await;
                service.cause_of(&incident, &question).await
            };
            let problem = match timeout(TIME_LIMIT, in_turn).await {
                Ok(Ok(cause)) => return (incident, cause),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it took too long".to_owned(),
            };
            tracing::warn!(subject = &*incident.subject.name, problem, "an incident was not explained");
            (incident, Vec::new())
        });
    }

    pub(super) fn are_under_way(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// The causes that have been found, after waiting for the others no longer than `patience`.
    pub(super) async fn found_within(&mut self, patience: Duration) -> Vec<(Incident, Vec<String>)> {
        let deadline = Instant::now() + patience;
        let mut found = Vec::new();
        while let Ok(Some(ended)) = timeout_at(deadline, self.tasks.join_next()).await {
            found.extend(ended.ok().filter(|(_, cause)| !cause.is_empty()));
        }
        found
    }
}

impl Service {
    /// It is empty if nothing was found, or if the configuration gives the table no source.
    async fn cause_of(&self, incident: &Incident, question: &Question) -> Result<Vec<String>> {
        let subject = &incident.subject;
        if subject.kind == SubjectKind::Stream {
            let explanation = self.explain_stream(subject, question).await?;
            return Ok(explanation.ts.map(|_| explanation.lines()).unwrap_or_default());
        }
        match open_named(&self.config, &subject.name).await? {
            Some(table) => self.cause_in_table(&table, &subject.name, question).await,
            None => Ok(Vec::new()),
        }
    }
}
