//! Ingesting JSON Lines from a pipe that may never end.

use std::io::{BufRead, BufReader, Read};
use std::pin::{Pin, pin};
use std::sync::Arc;

use futures::FutureExt;
use futures::executor::block_on;
use futures::future::FusedFuture;
use stats_core::time::WEEK;
use stats_core::wording::counted;
use stats_core::{Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::intake::{Intake, PAUSE_AFTER_OUTAGE, ParseJob};
use super::piece::{ParseRules, PieceBuilder};
use super::{Ingest, IngestOptions, IngestReport};
use crate::limits::MAX_RECORD_BYTES;
use crate::storage::{KafkaMark, ReadSet, StreamSnapshot};

/// Small enough that the lines of one read cannot make a large piece.
const READ_BYTES: usize = 128 << 10;
/// So much is read ahead of the store, so that a short outage does not block the program that writes to the pipe.
const READ_AHEAD_BYTES: usize = 32 << 20;
/// Among the stream's offsets, the pipes that are being followed are the partitions of this topic.
const PIPES: &str = "pipes";

impl Ingest {
    /// Publishes the JSON Lines of `pipe` at intervals, until it ends or `stop` completes. Malformed records do not
    /// stop it, and it waits out an outage of the store. A pipe cannot be recognized, so what is sent twice counts twice.
    pub async fn follow(
        &mut self,
        name: &str,
        pipe: impl Read + Send + 'static,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let snapshot = self.stream.snapshot_for_writing(ReadSet::NAMES).await?;
        // A pipe cannot be read again, so its records stay in memory until they are published.
        let unflushed =
            Self { options: IngestOptions { buffer_bytes: usize::MAX, ..self.options.clone() }, ..self.clone() };
        let mut intake = Intake::endless(&unflushed, name, &snapshot);
        let mut position = PipePosition { pipe: fastrand::i32(..), publication: 0 };
        let mut chunks = chunks_of(pipe);
        let mut lines = LineParser { next_line: 1 };
        let mut stop = pin!(stop.fuse());
        let mut ticks = tokio::time::interval(self.options.publish_every);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut ended = None;
        while ended.is_none() {
            if stop.is_terminated() {
                // What was read before the signal is still taken. The closed channel then ends the loop.
                chunks.close();
            }
            let chunk = tokio::select! {
                chunk = chunks.recv() => Some(chunk),
                () = &mut stop => continue,
                _ = ticks.tick() => None,
            };
            match chunk {
                Some(Some(Ok(chunk))) => {
                    intake.take(lines.parse(chunk.lines, intake.rules.clone())).await?;
                    // Publishing makes a copy of the buffer.
                    if intake.writer.buffered_bytes() < self.options.buffer_bytes / 2 {
                        continue;
                    }
                }
                Some(Some(Err(error))) => ended = Some(Err(Error::unavailable(format!("cannot read {name}: {error}")))),
                Some(None) => ended = Some(Ok(())),
                None => {}
            }
            let busy = intake.writer.hours();
            if intake.tally != IngestReport::default() {
                position.publication += 1;
                self.publish_patiently(&mut intake, position, stop.as_mut()).await?;
            }
            match intake.tidy(&busy).await {
                Err(error) if error.kind() == ErrorKind::Unavailable => intake.report_outage(&error),
                other => other?,
            }
        }
        if position.publication > 0 {
            // A position that is left behind expires.
            self.stream.commit(ReadSet::NONE, |stream| position.forget(stream)).await.ok();
        }
        ended.unwrap_or(Ok(()))
    }

    /// Publishes what `intake` holds. It tries again for as long as the store is away, unless it is told to `stop`.
    async fn publish_patiently(
        &mut self,
        intake: &mut Intake,
        position: PipePosition,
        mut stop: Pin<&mut impl FusedFuture<Output = ()>>,
    ) -> Result<()> {
        loop {
            let mut was_published = false;
            let advance = |stream: &mut StreamSnapshot| position.advance(stream).inspect_err(|_| was_published = true);
            match intake.writer.clone().publish(self.options.keep_millis, advance).await {
                Err(error) if !was_published => {
                    if stop.is_terminated() || !matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Conflict) {
                        let records = counted(intake.tally.records, "record");
                        return Err(error.context(format_args!("at least {records} were read but may not be stored")));
                    }
                    intake.report_outage(&error);
                    tokio::time::timeout(PAUSE_AFTER_OUTAGE, stop.as_mut()).await.ok();
                }
                _ => break,
            }
        }
        intake.writer.discard().await;
        intake.note_published(&mut self.report);
        Ok(())
    }
}

/// Numbers a pipe's publications in the stream. A publication whose answer was lost is then not repeated.
#[derive(Clone, Copy)]
struct PipePosition {
    pipe: i32,
    publication: i64,
}

impl PipePosition {
    /// Fails if the stream already has this publication.
    fn advance(self, stream: &mut StreamSnapshot) -> Result<()> {
        let marks = stream.root.offsets.entry(PIPES.to_owned()).or_default();
        let mark = KafkaMark { next: self.publication, last: stream.now, last_hash: 0 };
        if marks.insert(self.pipe, mark).is_some_and(|before| before.next == self.publication) {
            return Err(Error::conflict("these records have been published"));
        }
        // An ingest that was killed has left its mark behind.
        marks.retain(|_, mark| mark.last > stream.now - WEEK);
        Ok(())
    }

    fn forget(self, stream: &mut StreamSnapshot) -> Result<()> {
        stream.root.offsets.entry(PIPES.to_owned()).or_default().remove(&self.pipe);
        Ok(())
    }
}

/// Parses one chunk of a pipe after another, and counts their lines.
struct LineParser {
    next_line: u64,
}

impl LineParser {
    fn parse(&mut self, chunk: Vec<u8>, rules: ParseRules) -> ParseJob {
        let first_line = self.next_line;
        self.next_line += memchr::memchr_iter(b'\n', &chunk).count() as u64;
        tokio::task::spawn_blocking(move || {
            let mut parsed = PieceBuilder::new(&rules);
            rules.json_parsers.with(|parser| parser.parse_lines(&chunk, b'\n', first_line, &mut parsed));
            Ok(parsed.finish())
        })
    }
}

/// Lines that have been read, and wait to be parsed.
struct Chunk {
    lines: Vec<u8>,
    /// Their share of [`READ_AHEAD_BYTES`].
    _room: OwnedSemaphorePermit,
}

/// Reads `pipe` on a thread of its own. The runtime would wait for one of its threads at exit, while that waits for input.
fn chunks_of(pipe: impl Read + Send + 'static) -> mpsc::UnboundedReceiver<std::io::Result<Chunk>> {
    let (sender, chunks) = mpsc::unbounded_channel();
    let room = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
    let wait_for_room = move |lines: Vec<u8>| {
        let taken = block_on(room.clone().acquire_many_owned(lines.len() as u32));
        Ok(Chunk { lines, _room: taken.map_err(std::io::Error::other)? })
    };
    std::thread::spawn(move || {
        let mut pipe = BufReader::with_capacity(READ_BYTES, pipe);
        while let Some(lines) = read_lines(&mut pipe).transpose() {
            let has_failed = lines.is_err();
            if sender.send(lines.and_then(&wait_for_room)).is_err() || has_failed {
                break;
            }
        }
    });
    chunks
}

/// The whole lines that have arrived, waiting for one if there is none. An overlong line is cut just past the limit.
fn read_lines(pipe: &mut BufReader<impl Read>) -> std::io::Result<Option<Vec<u8>>> {
    let mut chunk = Vec::new();
    pipe.take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut chunk)?;
    if chunk.len() > MAX_RECORD_BYTES && !chunk.ends_with(b"\n") {
        pipe.skip_until(b'\n')?;
        chunk.push(b'\n');
    }
    let whole = memchr::memrchr(b'\n', pipe.buffer()).map_or(0, |end| end + 1);
    chunk.extend(&pipe.buffer()[..whole]);
    pipe.consume(whole);
    Ok((!chunk.is_empty()).then_some(chunk))
}
