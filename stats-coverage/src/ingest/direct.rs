//! Adding samples that a program holds as bits, with nothing to parse.

use std::sync::Arc;

use stats_core::{Error, Result};

use super::dictionary::Dictionary;
use super::piece::ParsedPiece;
use super::writer::SegmentWriter;
use crate::segment::{self, RecordRows, Segment};
use crate::storage::{Generation, ReadSet, StreamSnapshot};
use crate::time_range::hour_of;
use crate::{Label, Stream, bits, cpu, names};

/// Samples of one experiment and hour.
#[derive(Clone, Debug)]
pub struct Samples {
    features: Vec<String>,
    rows: Vec<RecordRows>,
}

/// [`Samples`] coded for one stream.
#[derive(Clone, Debug)]
pub struct EncodedSamples {
    generation: Generation,
    names_epoch: u64,
    features: Vec<String>,
    segments: Vec<Segment>,
}

impl Samples {
    /// No samples yet, of these distinct features.
    pub fn new(features: Vec<String>) -> Self {
        Self { features, rows: Vec::new() }
    }

    /// Adds a sample. Bit `i % 64` of `present[i / 64]` says whether it has feature `i`.
    ///
    /// # Panics
    /// If a bit beyond the features is set.
    pub fn push(&mut self, label: Label, present: &[u64]) {
        let features = self.features.len();
        let width = bits::words_for(self.features.len());
        let spare = present.get(features / 64).map_or(0, |last| last >> (features % 64));
        assert!(present.len() <= width && spare == 0, "a sample has more bits than there are features");
        if self.rows.last().is_none_or(|rows| rows.len() == segment::capacity(width)) {
            self.rows.push(RecordRows::default());
        }
        let last = self.rows.len() - 1;
        self.rows[last].push(label, present);
    }
}

impl Stream {
    /// Codes samples for [`append`](Self::append).
    pub async fn encode(&self, samples: Samples) -> Result<EncodedSamples> {
        let (mut writer, bits) = self.writer_of(&samples.features).await?;
        if bits.iter().enumerate().any(|(index, bit)| index != *bit) {
            return Err(Error::invalid("the samples name a feature twice"));
        }
        let (staging, ids) = writer.register().await?;
        let encode = move || samples.rows.into_iter().map(|rows| Segment::encode(rows, |bit| ids[bit])).collect();
        Ok(EncodedSamples {
            generation: staging.generation,
            names_epoch: staging.names_epoch,
            features: samples.features,
            segments: cpu::run(encode).await,
        })
    }

    /// Publishes, in one commit, each set of samples under the hour of a time and an experiment.
    /// There is no source to remember, so calling it twice adds the samples twice.
    pub async fn append(&self, buckets: &[(i64, &str, &EncodedSamples)]) -> Result<()> {
        let window = self.snapshot_for_writing(ReadSet::NONE).await?.window();
        let mut segments = Vec::new();
        for (millis, experiment, samples) in buckets {
            if !window.contains(&hour_of(*millis)) {
                return Err(Error::invalid(format!("the time {millis} is outside the store's retention")));
            }
            let experiment = names::checked("experiment", experiment).map_err(Error::invalid)?;
            segments
                .extend(samples.segments.iter().map(|segment| (hour_of(*millis), experiment.clone(), segment.clone())));
        }
        let features: Vec<_> = buckets.iter().flat_map(|(_, _, samples)| &samples.features).cloned().collect();
        let (mut writer, _) = self.writer_of(&features).await?;
        let (staging, _) = writer.register().await?;
        if buckets.iter().any(|(_, _, samples)| samples.generation != staging.generation) {
            return Err(Error::invalid("the samples were coded for another stream, or for one since deleted"));
        }
        if buckets.iter().any(|(_, _, samples)| samples.names_epoch != staging.names_epoch) {
            return Err(Error::conflict("the names of unused features were freed after the samples were coded"));
        }
        writer.add_segments(staging, segments).await?;
        writer.publish(None, |_: &mut StreamSnapshot| Ok(())).await
    }

    async fn writer_of(&self, features: &[String]) -> Result<(SegmentWriter, Vec<usize>)> {
        let dictionary = Dictionary::new([]);
        let bits = dictionary.bits_of(features).map_err(Error::invalid)?;
        let mut parsed = ParsedPiece::default();
        bits.iter().for_each(|bit| bits::insert(&mut parsed.named, *bit));
        let mut writer = SegmentWriter::new(self, Arc::new(dictionary), usize::MAX);
        writer.add(parsed).await?;
        Ok((writer, bits))
    }
}
