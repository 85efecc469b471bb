//! Ingesting JSON Lines from a pipe that may never end.

use std::io::{BufRead, BufReader, Read};
use std::pin::pin;

use stats_core::{Error, Result};
use tokio::sync::mpsc;

use super::Ingest;
use super::intake::Intake;
use super::parse::JsonParsers;
use super::piece::PieceBuilder;
use crate::limits::MAX_RECORD_BYTES;
use crate::storage::ReadSet;

/// Small enough that the lines of one read cannot make a large piece.
const READ_BYTES: usize = 128 << 10;

impl Ingest {
    /// Publishes the JSON Lines of `pipe` at intervals, until it ends or `stop` completes. Malformed records do not
    /// stop it. A pipe has no position to remember, so what is sent twice counts twice.
    pub async fn follow(
        &mut self,
        name: &str,
        pipe: impl Read + Send + 'static,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let snapshot = self.stream.snapshot_for_writing(ReadSet::NAMES).await?;
        let mut intake = Intake::endless(&self.stream, &self.options, name, &snapshot);
        let (sender, mut chunks) = mpsc::channel(4);
        // Not one of the runtime's threads, which it would wait for at exit while this one waits for input.
        std::thread::spawn(move || {
            let mut pipe = BufReader::with_capacity(READ_BYTES, pipe);
            while let Some(chunk) = read_lines(&mut pipe).transpose() {
                if sender.blocking_send(chunk).is_err() {
                    break;
                }
            }
        });
        let parsers = JsonParsers::default();
        let mut line = 1;
        let mut stop = pin!(stop);
        let mut ticks = tokio::time::interval(self.options.publish_every);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut ended = None;
        while ended.is_none() {
            tokio::select! {
                            chunk = chunks.recv() => match chunk {
                                Some(Ok(chunk)) => {
            let parsers = parsers.clone();
            let rules = intake.rules.clone();
            let first_line = line;
                                    line += memchr::memchr_iter(b'\n', &chunk).count() as u64;
                                    let parse = move || {
                                        let mut parsed = PieceBuilder::new(&rules);
                                        parsers.with(|parser| parser.parse_lines(&chunk, b'\n', first_line, &mut parsed));
                                        Ok(parsed.finish())
                                    };
                                    intake.take(tokio::task::spawn_blocking(parse)).await?;
                                    continue;
                                }
                                Some(Err(error)) => ended = Some(Err(Error::unavailable(format!("cannot read {name}: {error}")))),
                                None => ended = Some(Ok(())),
                            },
                            // What was read before the signal is still taken; the closed channel then ends the loop.
                            () = &mut stop, if !chunks.is_closed() => {
                                chunks.close();
                                continue;
                            }
                            _ = ticks.tick() => {}
                        }
            let has_news = intake.tally != Default::default();
            intake.checkpoint(&mut self.report, has_news, |_| Ok(())).await?;
        }
        ended.unwrap_or(Ok(()))
    }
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
