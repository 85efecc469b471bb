//! The messages about one subject that some channel has yet to get.
//!
//! A message is addressed to every channel that the store knows of and that wants it, whichever run queues it. A run
//! sends only to its own channels, and a message stays until all have it.

use super::model::{Event, Incident};
use super::silence::Silences;
use crate::result::Status;

/// Beyond this many waiting messages, those of the oldest incident are given up.
const MOST_NOTICES: usize = 200;

/// Identifies a channel without holding its secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChannelId {
    /// From its kind and its configuration, such as the name of the variable that holds its URL.
    pub(crate) name: String,
    /// A hash of the URL itself. Two teams may give their own URLs the same variable.
    pub(crate) url: u64,
}

/// Some channels.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Audience {
    Only(Vec<ChannelId>),
    /// Any that wants the incident. Format 1 did not record which channels there were.
    Anyone,
}

/// One message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Notice {
    /// Rises from each message of a subject to the next.
    pub(crate) sequence: u64,
    pub(crate) event: Event,
    pub(crate) incident: Incident,
    pub(crate) to: Audience,
    pub(crate) delivered_to: Vec<ChannelId>,
}

/// The right of one run to send a subject's messages to one channel.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lease {
    pub(crate) channel: ChannelId,
    pub(crate) run: u128,
    /// From this time on, the run counts as dead and another may take over.
    pub(crate) until: i64,
}

/// The channels for which the open incident has been queued, and the status that they last heard.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Told {
    pub(crate) audience: Audience,
    pub(crate) status: Status,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Outbox {
    /// Oldest first.
    pub(crate) notices: Vec<Notice>,
    pub(crate) last_sequence: u64,
    /// `None` while nobody has been told of the open incident.
    pub(crate) told: Option<Told>,
    pub(crate) leases: Vec<Lease>,
}

impl Audience {
    fn includes(&self, channel: &ChannelId) -> bool {
        match self {
            Self::Only(channels) => channels.contains(channel),
            Self::Anyone => true,
        }
    }
}

impl Notice {
    /// Whether a channel that wants the incident has yet to get this. When a channel's URL is replaced, the new one gets
    /// what the old one never did.
    pub(crate) fn awaits(&self, channel: &ChannelId) -> bool {
        let has_name = |channels: &[ChannelId]| channels.iter().any(|other| other.name == channel.name);
        match &self.to {
            Audience::Only(to) if to.contains(channel) => !self.delivered_to.contains(channel),
            Audience::Only(to) => has_name(to) && !has_name(&self.delivered_to),
            Audience::Anyone => !has_name(&self.delivered_to),
        }
    }
}

impl Outbox {
    /// Queues what the `channels` that want an open incident have not heard of it. Each gets one message at most.
    pub(super) fn announce(&mut self, incident: &mut Incident, channels: &[ChannelId], silences: &Silences) {
        if silences.cover(incident) {
            return;
        }
        let silence_of = silences.of(&incident.subject.name);
        let has_news = incident.findings.iter().any(|finding| !finding.is_announced && silence_of(finding).is_none());
        if let Some(told) = self.told.as_mut().filter(|_| has_news) {
            let event = if incident.status > told.status { Event::Escalated } else { Event::Updated };
            told.status = incident.status;
            let audience = told.audience.clone();
            self.queue(event, incident, audience);
        }
        let is_new = |channel: &&ChannelId| self.told.as_ref().is_none_or(|told| !told.audience.includes(channel));
        let newcomers: Vec<_> = channels.iter().filter(is_new).cloned().collect();
        if !newcomers.is_empty() {
            let told = self.told.get_or_insert(Told { audience: Audience::Only(Vec::new()), status: incident.status });
            if let Audience::Only(audience) = &mut told.audience {
                audience.extend(newcomers.iter().cloned());
            }
            self.queue(Event::Opened, incident, Audience::Only(newcomers));
        }
        if self.told.is_some() {
            incident.findings.iter_mut().for_each(|finding| finding.is_announced |= silence_of(finding).is_none());
        }
    }

    /// Queues the cause of an incident for those who were told of it. A channel that has not got the first message yet
    /// gets both as one.
    pub(super) fn add_cause(&mut self, explained: &Incident) {
        if let Some(told) = self.told.clone() {
            self.queue(Event::Explained, explained, told.audience);
        }
    }

    /// Queues the end of an incident for those who were told of it.
    pub(super) fn conclude(&mut self, resolved: &Incident) {
        if let Some(told) = self.told.take() {
            self.queue(Event::Resolved, resolved, told.audience);
        }
    }

    /// Notes that `channel` has the messages with these sequence numbers, and forgets those that everyone has.
    pub(crate) fn mark_delivered(&mut self, channel: &ChannelId, sequences: &[u64]) {
        for notice in self.notices.iter_mut().filter(|notice| sequences.contains(&notice.sequence)) {
            notice.delivered_to.push(channel.clone());
        }
        self.notices.retain(|notice| match &notice.to {
            Audience::Only(to) => !to.iter().all(|channel| notice.delivered_to.contains(channel)),
            Audience::Anyone => true,
        });
    }

    /// Gives up the oldest message, with all others about the same incident if that is over.
    pub(super) fn give_up_oldest(&mut self) {
        let id = self.notices.remove(0).incident.id;
        if self.notices.last().is_some_and(|newest| newest.incident.id != id) {
            self.notices.retain(|notice| notice.incident.id != id);
        }
    }

    fn queue(&mut self, event: Event, incident: &Incident, to: Audience) {
        self.last_sequence += 1;
        let incident = incident.abridged();
        self.notices.push(Notice { sequence: self.last_sequence, event, incident, to, delivered_to: Vec::new() });
        if self.notices.len() > MOST_NOTICES {
            self.give_up_oldest();
        }
    }
}
