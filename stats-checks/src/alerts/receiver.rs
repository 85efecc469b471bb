//! One of this run's channels, and the pace at which it is sent to.

use std::time::Duration;

use serde_json::Value;
use stats_core::time::format_second;
use stats_core::{Error, Result};
use tokio::time::{Instant, sleep_until};
use xxhash_rust::xxh3::xxh3_64;

use super::directory::Subscription;
use super::payload;
use super::text::Message;
use crate::http::{Poster, Refusal, Variables};
use crate::incident::{ChannelId, Incident};
use crate::policy::Channel;

/// A chat channel takes one message a second, after a burst of a few. More than that burst become a digest.
const CHAT_INTERVAL: Duration = Duration::from_secs(1);
const CHAT_BURST: u32 = 5;
const DIGEST_LINES: usize = 100;
/// A run waits this long at most when a channel asks it to, and this often for one message.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const WAITS: usize = 5;

pub(super) struct Receiver<'a> {
    pub(super) id: ChannelId,
    /// Several entries of the configuration may lead to one channel.
    pub(super) subscriptions: Vec<Subscription>,
    channel: &'a Channel,
    dashboard: Option<&'a str>,
    poster: Poster,
    /// The time by which a chat channel has had an interval for each message so far.
    next_turn: Instant,
    /// Set when the channel first fails to answer. A run over many tables then waits for one timeout, not one for each
    /// table.
    is_down: bool,
    /// Set when it has asked for a longer wait than a run takes.
    pub(super) asked_to_wait: Option<Duration>,
    /// What it has refused in this run.
    pub(super) errors: Vec<Error>,
}

impl<'a> Receiver<'a> {
    /// One receiver for each channel among `channels`.
    pub(super) fn all(
        channels: &'a [Channel],
        dashboard: Option<&'a str>,
        variables: Variables<'_>,
    ) -> Result<Vec<Self>> {
        let mut receivers = Vec::<Self>::new();
        for channel in channels {
            let mut receiver = Self::new(channel, dashboard, variables)?;
            match receivers.iter_mut().find(|known| known.id == receiver.id) {
                Some(known) => known.subscriptions.append(&mut receiver.subscriptions),
                None => receivers.push(receiver),
            }
        }
        Ok(receivers)
    }

    fn new(channel: &'a Channel, dashboard: Option<&'a str>, variables: Variables<'_>) -> Result<Self> {
        let route = channel.route();
        let mut poster = Poster::new(route.endpoint(), variables)?;
        if matches!(channel, Channel::Alertmanager(_)) {
            let base = poster.url.path().trim_end_matches('/').trim_end_matches("/api/v2/alerts").to_owned();
            poster.url.set_path(&format!("{base}/api/v2/alerts"));
        }
        let id = ChannelId { name: channel.name(), url: xxh3_64(poster.url.as_str().as_bytes()) };
        let subscription =
            Subscription { channel: id.clone(), tables: route.tables.clone(), owners: route.owners.clone() };
        Ok(Self {
            id,
            subscriptions: vec![subscription],
            channel,
            dashboard,
            poster,
            next_turn: Instant::now(),
            is_down: false,
            asked_to_wait: None,
            errors: Vec::new(),
        })
    }

    pub(super) fn wants(&self, incident: &Incident) -> bool {
        self.subscriptions.iter().any(|subscription| subscription.wants(incident))
    }

    /// Alertmanager forgets an alert that is not repeated, so each run sends it again. People are told only once.
    pub(super) fn needs_repeats(&self) -> bool {
        matches!(self.channel, Channel::Alertmanager(_))
    }

    /// Sends nothing in this run, because the channel has asked an earlier one for a pause.
    pub(super) fn stay_quiet(&mut self, until: i64) {
        if !std::mem::replace(&mut self.is_down, true) {
            let label = &self.poster.label;
            self.fail(&Error::unavailable(format!("{label} has asked for a pause until {}", format_second(until))));
        }
    }

    /// Sends the messages of some subjects, and says how many of each subject's have arrived. They arrive in order.
    pub(super) async fn send(&mut self, subjects: &[Vec<Message<'_>>], now: i64) -> Vec<usize> {
        let all: Vec<_> = subjects.iter().flatten().collect();
        if matches!(self.channel, Channel::Slack(_)) && all.len() > CHAT_BURST as usize {
            let mut arrived = 0;
            for digest in all.chunks(DIGEST_LINES) {
                if !self.post(&payload::slack_digest(digest, self.dashboard)).await {
                    break;
                }
                arrived += digest.len();
            }
            let share = |messages: &Vec<_>| {
                let own = messages.len().min(arrived);
                arrived -= own;
                own
            };
            return subjects.iter().map(share).collect();
        }
        let mut arrived = vec![0; subjects.len()];
        for (messages, arrived) in subjects.iter().zip(&mut arrived) {
            for message in messages {
                if !self.post(&self.body(message, now)).await {
                    break;
                }
                *arrived += 1;
            }
        }
        arrived
    }

    fn body(&self, message: &Message<'_>, now: i64) -> Value {
        match self.channel {
            Channel::Slack(_) => payload::slack(message, self.dashboard),
            Channel::Webhook(_) => payload::webhook(message, self.dashboard),
            Channel::Alertmanager(_) => payload::alertmanager(message, self.dashboard, now),
        }
    }

    /// Posts one body when it is its turn, waits as often as the channel asks, and returns whether it arrived.
    async fn post(&mut self, body: &Value) -> bool {
        let mut waits = 0;
        while !self.is_down {
            self.await_turn().await;
            tracing::debug!(channel = self.poster.label, "sending an alert");
            let Err(Refusal { error, retry_after }) = self.poster.post(body).await else { return true };
            waits += 1;
            match retry_after {
                Some(wait) if wait <= LONGEST_WAIT && waits <= WAITS => {
                    tracing::warn!(channel = self.poster.label, ?wait, "the channel asks for a wait");
                    tokio::time::sleep(wait).await;
                }
                _ => {
                    self.asked_to_wait = retry_after;
                    self.is_down = error.is_transient();
                    self.fail(&error);
                    break;
                }
            }
        }
        false
    }

    async fn await_turn(&mut self) {
        if matches!(self.channel, Channel::Slack(_)) {
            self.next_turn = self.next_turn.max(Instant::now()) + CHAT_INTERVAL;
            sleep_until(self.next_turn.checked_sub(CHAT_BURST * CHAT_INTERVAL).unwrap_or_else(Instant::now)).await;
        }
    }

    fn fail(&mut self, error: &Error) {
        self.errors.push(error.context("an alert will be retried on the next run"));
    }
}
