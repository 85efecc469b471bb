//! Ingesting from Kafka. The offsets in the stream's root are the truth: records are published only if the offsets
//! that they were read from are still the stored ones, so it does not matter who the group thinks owns a partition.

mod client;
mod cursor;
mod failure;
mod source;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use stats_core::{Error, ErrorKind, Hint, Result};
use tokio::runtime::Handle;

use self::client::{Client, Turn};
use self::cursor::{Break, Cursor};
use self::failure::{Failure, Step};
pub use self::source::KafkaSource;
use super::Ingest;
use super::batch::BatchBuilder;
use super::intake::{Intake, Job};
use super::parse::JsonParsers;
use super::rejects::Place;
use crate::cpu;
use crate::storage::{Generation, KafkaMark, ReadSet, StreamSnapshot};

const PIECE_BYTES: usize = 1 << 20;
const PIECE_MESSAGES: usize = 8192;
const POLL: Duration = Duration::from_millis(50);
/// How long an ingest that is to stop at the end waits without any progress.
const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE_AFTER_OUTAGE: Duration = Duration::from_secs(1);
/// While no broker answers, librdkafka reports some twenty failures a second.
const REPORT_EVERY: Duration = Duration::from_secs(30);

impl Ingest {
    /// Consumes `source` as a member of a consumer group, until `stop` completes, and then publishes what it has read.
    /// Malformed records do not stop it, and unless it is to stop at the end, it waits out outages of broker and store.
    pub async fn kafka(&mut self, source: KafkaSource, stop: impl Future<Output = ()>) -> Result<()> {
        // The root must exist first, so that all ingesters of a new stream agree on the group's name.
        let snapshot = self.stream.commit(ReadSet::NAMES, |_| Ok(())).await?;
        let (ingest, runtime) = (self.clone(), Handle::current());
        // The consumer runs while this is held, so it also stops when this future is dropped.
        let running = Arc::new(());
        let watch = Arc::downgrade(&running);
        let consumer = tokio::task::spawn_blocking(move || {
            let mut session = Session::start(ingest, source, &snapshot, runtime)?;
            let result = session.run(|| watch.strong_count() == 0);
            Ok::<_, Error>((session.ingest.report, result))
        });
        let mut consumer = std::pin::pin!(cpu::join(consumer));
        let finished = tokio::select! {
            finished = &mut consumer => finished,
            () = stop => {
                drop(running);
                consumer.await
            }
        };
        let (report, result) = finished?;
        self.report = report;
        result
    }
}

/// Messages waiting to be parsed.
#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    messages: Vec<(Place, Range<usize>)>,
}

enum Event {
    Message,
    Nothing,
    /// A partition, its stored mark, and why it cannot go on from there.
    Broken(i32, Option<KafkaMark>, Break),
    Failed(KafkaError),
}

struct Session {
    ingest: Ingest,
    runtime: Handle,
    generation: Generation,
    client: Client,
    intake: Intake,
    parsers: JsonParsers,
    piece: Piece,
    parsing: VecDeque<Job>,
    /// `None` while nothing is being fetched.
    cursors: Option<BTreeMap<i32, Cursor>>,
    /// The partitions that the group has given to this ingester, until they are being fetched.
    waiting: Option<Vec<i32>>,
    /// Partitions that start again at their earliest offset, for as long as the stream has this mark for them.
    restarted: BTreeMap<i32, Option<KafkaMark>>,
    published: Instant,
    progressed: Instant,
    next_report: Instant,
}

impl Session {
    fn start(ingest: Ingest, source: KafkaSource, snapshot: &StreamSnapshot, runtime: Handle) -> Result<Self> {
        let generation = snapshot.root.generation;
        // Streams of one name in two stores must not share out the partitions between them.
        let group = format!("featwatch-{}-{:016x}", ingest.stream.name(), generation.0);
        let intake = Intake::endless(&ingest.stream, &ingest.options, &source.to_string(), snapshot);
        let client = Client::connect(source, &group)?;
        let (parsers, piece, parsing, cursors, waiting, restarted) = Default::default();
        let [published, progressed, next_report] = [Instant::now(); 3];
        Ok(Self {
            ingest,
            runtime,
            generation,
            client,
            intake,
            parsers,
            piece,
            parsing,
            cursors,
            waiting,
            restarted,
            published,
            progressed,
            next_report,
        })
    }

    fn run(&mut self, should_stop: impl Fn() -> bool) -> Result<()> {
        loop {
            let is_stopping = should_stop();
            match self.step(is_stopping) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(Failure::Outage(error)) if !self.client.source.until_end && !is_stopping => {
                    self.report_outage(&error);
                    self.discard();
                    self.rewind();
                    std::thread::sleep(PAUSE_AFTER_OUTAGE);
                }
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    /// Returns true when the ingest is over.
    fn step(&mut self, is_stopping: bool) -> Step<bool> {
        match self.poll() {
            Event::Message => {
                self.parse_piece()?;
                self.progressed = Instant::now();
            }
            Event::Nothing => self.take_parsed(0)?,
            Event::Broken(partition, stored, cause) => {
                self.checkpoint()?;
                self.accept(partition, stored, &cause)?;
                self.rewind();
            }
            Event::Failed(error) => self.handle(error)?,
        }
        if let Some(turn) = self.client.take_turn() {
            let published = self.publish();
            self.cursors = None;
            self.waiting = match turn {
                Turn::Assigned(partitions) => Some(partitions),
                Turn::Revoked => None,
            };
            published?;
        }
        if let Some(partitions) = self.waiting.clone().filter(|_| !is_stopping) {
            self.assign(partitions)?;
        }
        if self.client.source.until_end && self.progressed.elapsed() > PATIENCE {
            return Err(self.client.unreachable("nothing has arrived for two minutes").into());
        }
        let is_done = |session: &Self| {
            let at_end = session.cursors.as_ref().is_some_and(|all| all.values().all(|cursor| cursor.at_end));
            is_stopping || (session.client.source.until_end && at_end)
        };
        if is_done(self) || self.published.elapsed() >= self.ingest.options.publish_every {
            self.checkpoint()?;
            self.published = Instant::now();
            return Ok(is_done(self));
        }
        Ok(false)
    }

    /// Takes messages into the piece until it is full, none is waiting, or something else happens.
    fn poll(&mut self) -> Event {
        let mut wait = POLL;
        while self.piece.bytes.len() < PIECE_BYTES && self.piece.messages.len() < PIECE_MESSAGES {
            let message = match self.client.consumer.poll(std::mem::take(&mut wait)) {
                Some(Ok(message)) => message,
                Some(Err(error)) => return Event::Failed(error),
                None if self.piece.messages.is_empty() => return Event::Nothing,
                None => break,
            };
            let (partition, offset) = (message.partition(), message.offset());
            let Some(cursor) = self.cursors.as_mut().and_then(|all| all.get_mut(&partition)) else { continue };
            match cursor.advance(&message) {
                Ok(true) => {
                    let Piece { bytes, messages } = &mut self.piece;
                    let start = bytes.len();
                    bytes.extend_from_slice(message.payload().unwrap_or_default());
                    messages.push((Place::Message { partition, offset }, start..bytes.len()));
                }
                Ok(false) => {}
                Err(cause) => return Event::Broken(partition, cursor.stored, cause),
            }
        }
        Event::Message
    }

    fn parse_piece(&mut self) -> Result<()> {
        let next = Piece { bytes: Vec::with_capacity(self.piece.bytes.len()), messages: Vec::new() };
        let Piece { bytes, messages } = std::mem::replace(&mut self.piece, next);
        let (parsers, rules) = (self.parsers.clone(), self.intake.rules.clone());
        self.parsing.push_back(self.runtime.spawn_blocking(move || {
            let mut batch = BatchBuilder::new(&rules);
            parsers.with(|parser| {
                messages.into_iter().for_each(|(place, at)| parser.parse(&bytes[at], place, &mut batch))
            });
            Ok(batch.finish())
        }));
        self.take_parsed(cpu::workers())
    }

    fn take_parsed(&mut self, leave: usize) -> Result<()> {
        while self.parsing.len() > leave
            && let Some(job) = self.parsing.pop_front()
        {
            self.runtime.block_on(self.intake.take(job))?;
        }
        Ok(())
    }

    fn handle(&mut self, error: KafkaError) -> Step {
        use RDKafkaErrorCode::*;
        let passes = |code| match code {
            BrokerTransportFailure | AllBrokersDown | Resolve | OperationTimedOut | RequestTimedOut => true,
            NetworkException | BrokerNotAvailable | NotLeaderForPartition | LeaderNotAvailable => true,
            PollExceeded | NotCoordinator | CoordinatorNotAvailable | CoordinatorLoadInProgress => true,
            Authentication => self.client.login_broke_off(),
            _ => false,
        };
        match error {
            KafkaError::PartitionEOF(partition) => self.reach_end(partition),
            KafkaError::MessageConsumption(AutoOffsetReset | OffsetOutOfRange) => {
                // Starting again from the stored offsets finds out which partition it was, and why.
                self.checkpoint()?;
                self.rewind();
            }
            KafkaError::MessageConsumption(UnknownTopicOrPartition | UnknownPartition | UnknownTopic) => {
                self.checkpoint()?;
                self.client.partitions()?;
            }
            // The client recovers from these by itself, and keeps its place.
            KafkaError::MessageConsumption(code) if passes(code) => self.report_outage(&self.client.unreachable(error)),
            // Anything else, such as a batch that cannot be decompressed, might leave messages out.
            _ => return Err(self.client.unreachable(error).into()),
        }
        Ok(())
    }

    fn reach_end(&mut self, partition: i32) {
        let Some(cursor) = self.cursors.as_mut().and_then(|all| all.get_mut(&partition)) else { return };
        cursor.at_end = true;
        // Transaction markers take offsets too. Were they not passed, Kafka dropping them would look like a loss.
        let positions = self.client.consumer.position().unwrap_or_default();
        let position = positions.find_partition(&self.client.source.topic, partition).map(|element| element.offset());
        if let (Some(mark), Some(Offset::Offset(position))) = (&mut cursor.read, position) {
            mark.next = mark.next.max(position);
        }
    }

    /// Publishes what has been read, and reads it again from the stored offsets if another ingester was first.
    fn checkpoint(&mut self) -> Step {
        if !self.publish()? {
            self.rewind();
        }
        Ok(())
    }

    /// Returns false if what was read had to be discarded.
    fn publish(&mut self) -> Step<bool> {
        self.parse_piece()?;
        self.take_parsed(0)?;
        let news = self.cursors.iter().flatten().filter(|(_, cursor)| cursor.has_news());
        let anchors = news.filter_map(|(partition, cursor)| Some((*partition, cursor.stored, cursor.anchor?)));
        // A topic is recreated as a whole, so one partition speaks for all.
        if let Some((partition, stored, anchor)) = anchors.max_by_key(|(.., anchor)| anchor.last)
            && self.client.is_replaced(partition, anchor)?
        {
            self.discard();
            self.accept(partition, stored, &Break::Recreated)?;
            return Ok(false);
        }
        let moved: Vec<_> = self.cursors.iter_mut().flatten().filter(|(_, cursor)| cursor.has_news()).collect();
        let advance = |stream: &mut StreamSnapshot| {
            let marks = stream.root.offsets.entry(self.client.key.clone()).or_default();
            for (partition, cursor) in &moved {
                let before = cursor.read.and_then(|read| marks.insert(**partition, read));
                if before != cursor.stored || stream.root.generation != self.generation {
                    return Err(Error::conflict("another ingester has published these offsets"));
                }
            }
            Ok(())
        };
        match self.runtime.block_on(self.intake.checkpoint(&mut self.ingest.report, !moved.is_empty(), advance)) {
            Err(error) if error.kind() == ErrorKind::Conflict => return Ok(false),
            result => result?,
        }
        let mut offsets = TopicPartitionList::new();
        for (partition, cursor) in moved {
            (cursor.stored, cursor.anchor) = (cursor.read, cursor.read);
            let next = cursor.read.map_or(Offset::Invalid, |mark| Offset::Offset(mark.next));
            offsets.add_partition_offset(&self.client.source.topic, *partition, next).ok();
        }
        if offsets.count() > 0 {
            // Only for tools that watch the group's lag.
            self.client.consumer.commit(&offsets, CommitMode::Async).ok();
        }
        Ok(true)
    }

    /// Forgets all that is unpublished.
    fn discard(&mut self) {
        (self.piece, self.parsing) = Default::default();
        self.runtime.block_on(self.intake.discard());
    }

    /// Stops fetching, to start again from the stored offsets. Nothing unpublished may be left.
    fn rewind(&mut self) {
        if let Some(cursors) = self.cursors.take() {
            // It fails only for a client that has failed for good, which the next poll reports.
            self.client.consumer.assign(&TopicPartitionList::new()).ok();
            self.waiting = Some(cursors.into_keys().collect());
        }
    }

    /// Starts fetching `partitions` from their stored offsets.
    fn assign(&mut self, partitions: Vec<i32>) -> Step {
        let mut root = self.runtime.block_on(self.ingest.stream.snapshot(ReadSet::NONE))?.root;
        if root.generation != self.generation {
            return Err(Error::conflict("the stream was deleted while it was being ingested").into());
        }
        let marks = root.offsets.remove(&self.client.key).unwrap_or_default();
        if let Some((vanished, mark)) = marks.range(self.client.partitions()? as i32..).next() {
            self.accept(*vanished, Some(*mark), &Break::Recreated)?;
            let (key, count) = (&self.client.key, *vanished);
            self.runtime.block_on(self.ingest.stream.commit(ReadSet::NONE, |stream| {
                stream.root.offsets.entry(key.clone()).or_default().split_off(&count);
                Ok(())
            }))?;
        }
        let (mut cursors, mut offsets) = (BTreeMap::new(), TopicPartitionList::new());
        for partition in partitions {
            let mark = marks.get(&partition).copied();
            let (cursor, offset) = match Cursor::resume(mark, self.client.watermarks(partition)?) {
                _ if self.restarted.get(&partition) == Some(&mark) => Cursor::restart(mark),
                Ok(resumed) => resumed,
                Err(cause) => self.accept(partition, mark, &cause).map(|()| Cursor::restart(mark))?,
            };
            cursors.insert(partition, cursor);
            let added = offsets.add_partition_offset(&self.client.source.topic, partition, offset);
            added.map_err(|error| self.client.unreachable(error))?;
        }
        self.client.consumer.assign(&offsets).map_err(|error| self.client.unreachable(error))?;
        (self.cursors, self.waiting) = (Some(cursors), None);
        Ok(())
    }

    /// Fails unless the user accepts the loss, in which case the partition starts again.
    fn accept(&mut self, partition: i32, stored: Option<KafkaMark>, cause: &Break) -> Result<()> {
        let source = &self.client.source;
        let problem = match cause {
            Break::Dropped { next, earliest } => format!(
                "{source}: Kafka has dropped offsets {next} to {} of partition {partition} before they were ingested",
                earliest - 1
            ),
            Break::Recreated => {
                format!(
                    "{source}: partition {partition} is not the log that was ingested; the topic was recreated or truncated"
                )
            }
        };
        if !source.accept_loss {
            return Err(Error::invalid(problem).with_hint(Hint::AcceptLoss));
        }
        self.notify(&format!("{problem}; going on from the earliest offset"));
        self.restarted.insert(partition, stored);
        Ok(())
    }

    fn report_outage(&mut self, error: &Error) {
        if Instant::now() >= self.next_report {
            self.next_report = Instant::now() + REPORT_EVERY;
            self.notify(&format!("{error}; trying again"));
        }
    }

    fn notify(&self, message: &str) {
        (self.ingest.options.notify)(message);
    }
}
