//! Sending a subject's outbox: in order, at least once, and by one run at a time.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use kvstore_api::KVStore;
use serde_json::Value;
use stats_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::payload;
use crate::http::{Poster, Variables};
use crate::incident::{AlertState, Event, Incident, Lease, Notice, Silences};
use crate::policy::Channel;
use crate::shared_record::SharedRecord;

/// After this long, the outbox of a run that died while sending is taken over.
const LEASE_MILLIS: i64 = 120_000;

struct Receiver<'a> {
    channel: &'a Channel,
    /// The name under which the outbox records deliveries to this channel. It holds no secret.
    id: String,
    poster: Poster,
    /// Set when the channel first fails to answer. A run over many tables then waits for one timeout, not one for each
    /// table.
    is_down: AtomicBool,
}

impl<'a> Receiver<'a> {
    fn new(channel: &'a Channel, variables: Variables<'_>) -> Result<Self> {
        let mut poster = Poster::new(channel.route().endpoint(), variables)?;
        let kind = match channel {
            Channel::Slack(_) => "slack",
            Channel::Webhook(_) => "webhook",
            Channel::Alertmanager(_) => {
                let base = poster.url.path().trim_end_matches('/').trim_end_matches("/api/v2/alerts").to_owned();
                poster.url.set_path(&format!("{base}/api/v2/alerts"));
                "alertmanager"
            }
        };
        let endpoint = channel.route().endpoint();
        let address = [endpoint.url_env.or(endpoint.url), endpoint.token_env].map(Option::unwrap_or_default).join(" ");
        let id = format!("{kind} {:x}", xxh3_64(address.as_bytes()));
        Ok(Self { channel, id, poster, is_down: AtomicBool::new(false) })
    }

    fn wants(&self, incident: &Incident) -> bool {
        let route = self.channel.route();
        let is_owner = incident.owner.as_ref().is_some_and(|owner| route.owners.matches(owner));
        (route.tables.is_empty() || route.tables.matches(&incident.subject.name))
            && (route.owners.is_empty() || is_owner)
    }

    fn awaits(&self, notice: &Notice) -> bool {
        self.wants(&notice.incident) && !notice.delivered_to.contains(&self.id)
    }

    fn body(&self, event: Event, incident: &Incident, now: i64) -> Value {
        match self.channel {
            Channel::Slack(_) => payload::slack(event, incident),
            Channel::Webhook(_) => payload::webhook(event, incident),
            Channel::Alertmanager(_) => payload::alertmanager(event, incident, now),
        }
    }

    /// Sends one message, and returns whether it arrived.
    async fn send(&self, event: Event, incident: &Incident, now: i64, errors: &mut Vec<Error>) -> bool {
        if self.is_down.load(Relaxed) {
            return false;
        }
        tracing::debug!(channel = self.poster.label, incident = incident.id, %event, "sending an alert");
        let Err(error) = self.poster.post(&self.body(event, incident, now)).await else { return true };
        self.is_down.fetch_or(error.is_transient(), Relaxed);
        errors.push(error.context("an alert will be retried on the next run"));
        false
    }
}

pub(crate) struct Notifier<'a> {
    receivers: Vec<Receiver<'a>>,
    pub(crate) silences: Silences,
    run_id: u128,
}

impl<'a> Notifier<'a> {
    pub(crate) fn new(channels: &'a [Channel], variables: Variables<'_>, silences: Silences) -> Result<Self> {
        let receivers = channels.iter().map(|channel| Receiver::new(channel, variables));
        Ok(Self { receivers: receivers.collect::<Result<_>>()?, silences, run_id: uuid::Uuid::new_v4().as_u128() })
    }

    /// The open incident, if people should hear of it.
    fn audible<'s>(&self, state: &'s AlertState) -> Option<&'s Incident> {
        let is_wanted = |open: &Incident| self.receivers.iter().any(|receiver| receiver.wants(open));
        state.open.as_ref().filter(|open| is_wanted(open) && !self.silences.cover(open))
    }

    /// Queues the opening of the incident, if that is due.
    pub(crate) fn announce(&self, state: &mut AlertState) {
        if self.audible(state).is_some() {
            state.announce();
        }
    }

    /// Sends what is waiting. Returns the failures, whose messages stay in the outbox.
    pub(crate) async fn deliver(
        &self,
        store: &dyn KVStore,
        state: &mut SharedRecord<AlertState>,
    ) -> Result<Vec<Error>> {
        let mut errors = Vec::new();
        let now = store.now_millis();
        // Alertmanager forgets an alert that is not repeated, so each run sends it again. People are told only once.
        let repeaters =
            || self.receivers.iter().filter(|receiver| matches!(receiver.channel, Channel::Alertmanager(_)));
        let take_lease = |state: &mut AlertState| {
            let is_due = !state.outbox.is_empty() || self.audible(state).is_some() && repeaters().next().is_some();
            let is_free = state.lease.is_none_or(|lease| lease.until <= now);
            let is_taken = is_due && is_free;
            state.lease =
                if is_taken { Some(Lease { run: self.run_id, until: now + LEASE_MILLIS }) } else { state.lease };
            is_taken
        };
        if self.receivers.is_empty() || !state.update(store, take_lease).await? {
            return Ok(errors);
        }

        let audible = self.audible(&state.value);
        let is_held = |notice: &Notice| {
            audible.is_none() && state.value.open.as_ref().is_some_and(|open| open.id == notice.incident.id)
        };
        let mut delivered = Vec::new();
        for receiver in &self.receivers {
            let mut is_current = true;
            for notice in state.value.outbox.iter().filter(|notice| receiver.awaits(notice) && !is_held(notice)) {
                is_current = false;
                // Two entries may route an incident to one channel.
                let delivery = (notice.incident.id.clone(), notice.event, &receiver.id);
                if delivered.contains(&delivery) {
                    continue;
                } else if !receiver.send(notice.event, &notice.incident, now, &mut errors).await {
                    break;
                }
                delivered.push(delivery);
            }
            let repeats = is_current && matches!(receiver.channel, Channel::Alertmanager(_));
            if let Some(open) = audible.filter(|open| repeats && receiver.wants(open)) {
                receiver.send(Event::Opened, open, now, &mut errors).await;
            }
        }

        let record = |state: &mut AlertState| {
            for notice in &mut state.outbox {
                let receivers =
                    delivered.iter().filter(|(id, event, _)| *id == notice.incident.id && *event == notice.event);
                notice.delivered_to.extend(receivers.map(|(.., receiver)| (*receiver).clone()));
            }
            state.outbox.retain(|notice| self.receivers.iter().any(|receiver| receiver.awaits(notice)));
            state.lease.take_if(|lease| lease.run == self.run_id);
        };
        state.update(store, record).await?;
        Ok(errors)
    }
}
