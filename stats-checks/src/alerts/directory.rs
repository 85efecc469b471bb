//! The channels that the store knows of.
//!
//! Every run enters its own. A run with another configuration, or with none, can then address a message to them, and
//! the run that has their secrets sends it.

use kvstore_api::KVStore;
use stats_core::time::HOUR;
use stats_core::{Patterns, Result};

use crate::formats::{CHANNELS_KEY, KnownChannel, KnownChannels};
use crate::incident::{ChannelId, Incident};
use crate::shared_record::SharedRecord;

/// Beyond this many routes, the oldest that a run does not have itself are forgotten.
const MOST_ROUTES: usize = 2000;
/// A channel is left alone for this long at most. A later time comes from a clock that was ahead.
pub(super) const LONGEST_PAUSE: i64 = HOUR;

/// Which incidents a channel gets.
#[derive(Clone)]
pub(super) struct Subscription {
    pub(super) channel: ChannelId,
    pub(super) tables: Patterns,
    pub(super) owners: Patterns,
}

pub(super) struct Directory {
    stored: SharedRecord<KnownChannels>,
    subscriptions: Vec<Subscription>,
}

impl Subscription {
    pub(super) fn wants(&self, incident: &Incident) -> bool {
        let is_owner = incident.owner.as_ref().is_some_and(|owner| self.owners.matches(owner));
        (self.tables.is_empty() || self.tables.matches(&incident.subject.name)) && (self.owners.is_empty() || is_owner)
    }

    fn is(&self, known: &KnownChannel) -> bool {
        is_channel(known, &self.channel) && known.tables == self.tables.texts() && known.owners == self.owners.texts()
    }
}

impl Directory {
    /// Reads the directory, after entering those of `ours` that it lacks.
    pub(super) async fn join(store: &dyn KVStore, ours: &[&Subscription]) -> Result<Self> {
        let mut stored = SharedRecord::<KnownChannels>::read(store, CHANNELS_KEY).await?;
        stored.update(store, |known| enter(&mut known.channels, ours)).await?;
        let subscription = |known: &KnownChannel| Subscription {
            channel: ChannelId { name: known.name.clone(), url: known.url_hash },
            tables: Patterns::of(&known.tables),
            owners: Patterns::of(&known.owners),
        };
        Ok(Self { subscriptions: stored.value.channels.iter().map(subscription).collect(), stored })
    }

    /// The channels that want an incident.
    pub(super) fn audience(&self, incident: &Incident) -> Vec<ChannelId> {
        let mut channels = Vec::new();
        for subscription in self.subscriptions.iter().filter(|subscription| subscription.wants(incident)) {
            if !channels.contains(&subscription.channel) {
                channels.push(subscription.channel.clone());
            }
        }
        channels
    }

    /// The time until which a channel has asked to be left alone, if that has not passed.
    pub(super) fn paused_until(&self, channel: &ChannelId, now: i64) -> Option<i64> {
        let routes = self.stored.value.channels.iter().filter(|known| is_channel(known, channel));
        routes.filter_map(|known| known.not_before).find(|until| (now + 1..=now + LONGEST_PAUSE).contains(until))
    }

    pub(super) async fn pause(&mut self, store: &dyn KVStore, channel: &ChannelId, until: i64) -> Result<()> {
        let pause = |known: &mut KnownChannels| {
            let routes = known.channels.iter_mut().filter(|known| is_channel(known, channel));
            routes.for_each(|known| known.not_before = Some(until));
        };
        self.stored.update(store, pause).await
    }
}

fn is_channel(known: &KnownChannel, channel: &ChannelId) -> bool {
    known.url_hash == channel.url && known.name == channel.name
}

fn enter(known: &mut Vec<KnownChannel>, ours: &[&Subscription]) {
    for subscription in ours {
        if !known.iter().any(|known| subscription.is(known)) {
            known.push(KnownChannel {
                name: subscription.channel.name.clone(),
                url_hash: subscription.channel.url,
                tables: subscription.tables.texts().to_vec(),
                owners: subscription.owners.texts().to_vec(),
                not_before: None,
            });
        }
    }
    while known.len() > MOST_ROUTES
        && let Some(oldest) = known.iter().position(|known| !ours.iter().any(|subscription| subscription.is(known)))
    {
        known.remove(oldest);
    }
}
