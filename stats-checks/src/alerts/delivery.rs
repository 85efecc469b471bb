//! Sends subjects' waiting messages: in order, at least once, and to each channel by one run at a time.

use futures::future::join_all;
use kvstore_api::KVStore;
use stats_core::time::MINUTE;
use stats_core::{Error, Result};

use super::directory::{Directory, LONGEST_PAUSE};
use super::receiver::Receiver;
use super::text::Message;
use crate::http::Variables;
use crate::incident::{ChannelId, Event, Lease, Silences, SubjectState};
use crate::policy::Policy;
use crate::shared_record::SharedRecord;

/// After this long, the messages of a run that died while sending are taken over.
const LEASE: i64 = 2 * MINUTE;
/// This many subjects' messages are sent under one lease. At one a second, they go out before it ends.
const SUBJECTS_AT_ONCE: usize = 100;

pub(crate) struct Notifier<'a> {
    receivers: Vec<Receiver<'a>>,
    directory: Directory,
    run_id: u128,
}

/// The sequence numbers of one subject's notices that have reached one channel.
type Delivered = Vec<u64>;

impl<'a> Notifier<'a> {
    pub(crate) async fn start(store: &dyn KVStore, policy: &'a Policy, variables: Variables<'_>) -> Result<Self> {
        let receivers = Receiver::all(&policy.channels, policy.dashboard_url.as_deref(), variables)?;
        let directory = join_directory(store, &receivers).await?;
        Ok(Self { receivers, directory, run_id: uuid::Uuid::new_v4().as_u128() })
    }

    /// Learns of the channels that other runs have brought since this one began.
    pub(crate) async fn refresh(&mut self, store: &dyn KVStore) -> Result<()> {
        self.directory = join_directory(store, &self.receivers).await?;
        Ok(())
    }

    /// Queues what is new in the open incident, for every channel that wants it.
    pub(crate) fn announce(&self, state: &mut SubjectState, silences: &Silences) {
        let audience = state.open.as_ref().map(|open| self.directory.audience(open)).unwrap_or_default();
        state.announce(&audience, silences);
    }

    /// Whether one of this run's own channels wants the open incident.
    pub(crate) fn is_responsible_for(&self, state: &SubjectState) -> bool {
        state.open.as_ref().is_some_and(|open| self.receivers.iter().any(|receiver| receiver.wants(open)))
    }

    pub(crate) fn has_messages(&self, state: &SubjectState, silences: &Silences) -> bool {
        self.receivers.iter().any(|receiver| !due(receiver, state, silences).is_empty())
    }

    /// Sends what is waiting for this run's channels. Returns the failures, whose messages stay in the store.
    pub(crate) async fn deliver(
        &mut self,
        store: &dyn KVStore,
        states: &mut [SharedRecord<SubjectState>],
        silences: &Silences,
    ) -> Vec<Error> {
        let mut errors = Vec::new();
        for states in states.chunks_mut(SUBJECTS_AT_ONCE) {
            let now = store.now_millis();
            let leases =
                states.iter_mut().map(|state| state.update(store, |state| self.take_leases(state, silences, now)));
            let leased: Vec<_> = join_all(leases)
                .await
                .into_iter()
                .map(|it| it.map_err(|it| errors.push(it)).unwrap_or_default())
                .collect();

            let directory = &self.directory;
            let sends = self.receivers.iter_mut().map(|receiver| {
                let is_leased = leased.iter().map(|channels| channels.contains(&receiver.id));
                let states: Vec<_> =
                    states.iter().zip(is_leased).map(|(state, is_leased)| is_leased.then_some(&state.value)).collect();
                send(receiver, states, directory, silences, now)
            });
            let delivered = join_all(sends).await;

            let notifier = &*self;
            let delivered = &delivered;
            let records = states.iter_mut().enumerate().map(|(index, state)| {
                state.update(store, move |state| notifier.record(state, delivered.iter().map(|all| &all[index])))
            });
            errors.extend(join_all(records).await.into_iter().filter_map(Result::err));
        }
        for receiver in &mut self.receivers {
            errors.append(&mut receiver.errors);
            if let Some(wait) = receiver.asked_to_wait.take() {
                let until = store.now_millis() + wait.as_millis().min(LONGEST_PAUSE as u128) as i64;
                errors.extend(self.directory.pause(store, &receiver.id, until).await.err());
            }
        }
        errors
    }

    /// Takes the right to send to each channel that has messages due and that no other run is sending to.
    fn take_leases(&self, state: &mut SubjectState, silences: &Silences, now: i64) -> Vec<ChannelId> {
        // A lease that ends later than any could is from a clock that was ahead.
        let is_in_force = |lease: &Lease| lease.until > now && lease.until <= now + 2 * LEASE;
        let is_free =
            |id: &ChannelId| !state.outbox.leases.iter().any(|lease| lease.channel == *id && is_in_force(lease));
        let busy = self
            .receivers
            .iter()
            .filter(|receiver| is_free(&receiver.id) && !due(receiver, state, silences).is_empty());
        let channels: Vec<_> = busy.map(|receiver| receiver.id.clone()).collect();
        state.outbox.leases.retain(|lease| !channels.contains(&lease.channel));
        let lease = |channel: &ChannelId| Lease { channel: channel.clone(), run: self.run_id, until: now + LEASE };
        state.outbox.leases.extend(channels.iter().map(lease));
        channels
    }

    /// Notes what has reached each receiver, and gives the leases back.
    fn record<'d>(&self, state: &mut SubjectState, delivered: impl Iterator<Item = &'d Delivered>) {
        for (receiver, sequences) in self.receivers.iter().zip(delivered) {
            state.outbox.mark_delivered(&receiver.id, sequences);
        }
        state.outbox.leases.retain(|lease| lease.run != self.run_id);
    }
}

async fn join_directory(store: &dyn KVStore, receivers: &[Receiver<'_>]) -> Result<Directory> {
    let ours: Vec<_> = receivers.iter().flat_map(|receiver| &receiver.subscriptions).collect();
    Directory::join(store, &ours).await
}

/// Sends one channel what is due of each state that the run has a lease on.
async fn send(
    receiver: &mut Receiver<'_>,
    states: Vec<Option<&SubjectState>>,
    directory: &Directory,
    silences: &Silences,
    now: i64,
) -> Vec<Delivered> {
    let messages: Vec<_> =
        states.iter().map(|state| state.map(|state| due(receiver, state, silences)).unwrap_or_default()).collect();
    if let Some(until) = directory.paused_until(&receiver.id, now).filter(|_| states.iter().any(Option::is_some)) {
        receiver.stay_quiet(until);
    }
    let arrived = receiver.send(&messages, now).await;
    let sequences = |(messages, arrived): (&Vec<Message>, usize)| {
        messages[..arrived].iter().flat_map(|message| message.sequences.clone()).collect()
    };
    messages.iter().zip(arrived).map(sequences).collect()
}

/// The messages that a channel should get now. All the news of one incident that have piled up become one.
fn due<'s>(receiver: &Receiver<'_>, state: &'s SubjectState, silences: &Silences) -> Vec<Message<'s>> {
    let silenced = state.open.as_ref().filter(|open| silences.cover(open));
    let mut messages = Vec::<Message>::new();
    for notice in &state.outbox.notices {
        let is_held = silenced.is_some_and(|open| open.id == notice.incident.id);
        if is_held || !notice.awaits(&receiver.id) || !receiver.wants(&notice.incident) {
            continue;
        }
        match messages.last_mut() {
            Some(last) if last.incident.id == notice.incident.id && notice.event != Event::Resolved => {
                last.event = last.event.min(notice.event);
                last.incident = &notice.incident;
                last.sequences.push(notice.sequence);
            }
            _ => messages.push(Message {
                event: notice.event,
                incident: &notice.incident,
                sequences: vec![notice.sequence],
            }),
        }
    }
    let repeat =
        state.open.as_ref().filter(|open| receiver.needs_repeats() && silenced.is_none() && receiver.wants(open));
    if let Some(open) = repeat.filter(|open| messages.last().is_none_or(|last| last.incident.id != open.id)) {
        messages.push(Message { event: Event::Opened, incident: open, sequences: Vec::new() });
    }
    messages
}
