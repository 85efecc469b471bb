//! The serving threads' side of sampling. Nothing here waits for the worker.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{self, Receiver, Sender};

use foldhash::quality::FixedState;
use parking_lot::Mutex;

use super::SampleFigures;
use crate::Value;
use crate::series::SeriesId;

/// How many values may wait, at 24 bytes each.
const CAPACITY: usize = 1 << 20;
/// What a sample takes besides its values, in the same unit.
const OVERHEAD: usize = 4;

#[derive(Debug)]
pub(crate) struct Sampler {
    rate: f64,
    sender: Sender<QueuedSample>,
    waiting: AtomicUsize,
    dropped: AtomicU64,
    /// The figures of each series in the last window that ended.
    summaries: Mutex<Arc<[Option<SampleFigures>]>>,
}

/// The values of one sampled response, or of a batch's sampled rows.
#[derive(Debug)]
pub(crate) struct QueuedSample {
    values: Vec<PackedValue>,
}

/// A [`Value`] and its series, in half the room. Text is hashed at once, so that it neither fills the queue nor
/// outlives the response.
#[derive(Clone, Copy, Debug)]
struct PackedValue {
    series: SeriesId,
    packing: PackedKind,
    bytes: [u8; 8],
}

/// What the bytes of a [`PackedValue`] hold.
#[derive(Clone, Copy, Debug)]
enum PackedKind {
    Float,
    Integer,
    Hash,
}

impl QueuedSample {
    #[inline]
    pub(crate) fn push(&mut self, series: SeriesId, value: Value<'_>) {
        let (packing, bytes) = match value {
            Value::Integer(number) => (PackedKind::Integer, number.to_ne_bytes()),
            Value::Bytes(bytes) => (PackedKind::Hash, FixedState::default().hash_one(bytes).to_le_bytes()),
            Value::Float(number) => (PackedKind::Float, number.to_ne_bytes()),
            other => match other.as_f64() {
                Some(number) => (PackedKind::Float, number.to_ne_bytes()),
                None => return,
            },
        };
        self.values.push(PackedValue { series, packing, bytes });
    }

    /// The values with their series. A hash stands in for each text.
    pub(super) fn values(&self) -> impl Iterator<Item = (SeriesId, Value<'_>)> {
        self.values.iter().map(|packed| {
            let value = match packed.packing {
                PackedKind::Float => Value::Float(f64::from_ne_bytes(packed.bytes)),
                PackedKind::Integer => Value::Integer(i64::from_ne_bytes(packed.bytes)),
                PackedKind::Hash => Value::Bytes(&packed.bytes),
            };
            (packed.series, value)
        })
    }

    fn size(&self) -> usize {
        self.values.capacity() + OVERHEAD
    }
}

impl Sampler {
    pub(crate) fn new(rate: f64) -> (Self, Receiver<QueuedSample>) {
        let (sender, receiver) = mpsc::channel();
        let sampler = Self {
            rate,
            sender,
            waiting: AtomicUsize::new(0),
            dropped: AtomicU64::new(0),
            summaries: Mutex::default(),
        };
        (sampler, receiver)
    }

    /// Whether to sample a response. It is random, because taking every nth response would miss anything periodic.
    #[inline]
    pub(crate) fn draw(&self) -> bool {
        fastrand::f64() < self.rate
    }

    /// An empty sample with room for `values` values. `None` if the queue is full, and then the `responses` count as
    /// dropped.
    pub(crate) fn begin(&self, responses: usize, values: usize) -> Option<QueuedSample> {
        if self.waiting.load(Relaxed).saturating_add(values) > CAPACITY {
            self.dropped.fetch_add(responses as u64, Relaxed);
            return None;
        }
        Some(QueuedSample { values: Vec::with_capacity(values) })
    }

    pub(crate) fn send(&self, sample: QueuedSample) {
        self.waiting.fetch_add(sample.size(), Relaxed);
        // Sending fails only after a shutdown. The room is then never released, so the queue soon looks full and
        // sampling stops.
        let _ = self.sender.send(sample);
    }

    pub(super) fn release(&self, sample: QueuedSample) {
        self.waiting.fetch_sub(sample.size(), Relaxed);
    }

    /// Sampled responses that found the queue full.
    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub(super) fn publish(&self, summaries: Arc<[Option<SampleFigures>]>) {
        *self.summaries.lock() = summaries;
    }

    pub(crate) fn summaries(&self) -> Arc<[Option<SampleFigures>]> {
        Arc::clone(&self.summaries.lock())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_and_counts_samples_until_there_is_room() {
        let (sampler, queue) = Sampler::new(1.0);
        for _ in 0..5000 {
            sampler.begin(1, 1020).into_iter().for_each(|sample| sampler.send(sample));
        }
        assert_eq!(sampler.dropped(), 5000 - 1024);
        sampler.release(queue.recv().unwrap());
        assert!(sampler.begin(1, 1020).is_some() && sampler.begin(7, 2000).is_none());
        assert_eq!(sampler.dropped(), 5000 - 1024 + 7);
    }
}
