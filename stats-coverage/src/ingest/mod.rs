//! Getting records into a stream, exactly once.

mod batch;
mod dictionary;
mod direct;
mod file;
mod follow;
mod intake;
#[cfg(feature = "kafka")]
mod kafka;
mod options;
mod parse;
mod rejects;
mod writer;

use std::collections::BTreeSet;

use stats_core::{Error, Result};

pub use self::direct::{EncodedSamples, Samples};
#[cfg(feature = "kafka")]
pub use self::kafka::KafkaSource;
pub use self::options::{Fields, IngestOptions, IngestReport, NO_EXPERIMENT, Notify};
use crate::Stream;
use crate::storage::merge_policy::MergeEffort;
use crate::storage::{ReadSet, StreamSnapshot};

/// Takes sources into a stream, one after another. Each file is published whole, or not at all.
#[derive(Clone, Debug)]
pub struct Ingest {
    stream: Stream,
    options: IngestOptions,
    report: IngestReport,
}

impl Stream {
    /// Prepares an ingest. Nothing is read or written yet.
    pub fn ingest(&self, options: IngestOptions) -> Result<Ingest> {
        options.fields.check()?;
        if options.publish_every.is_zero() || options.publish_every.as_secs() > 120 {
            return Err(Error::invalid("the time between publications must be above zero and at most 2 minutes"));
        }
        Ok(Ingest { stream: self.clone(), options, report: IngestReport::default() })
    }
}

impl Ingest {
    /// Compacts what was added, and says how much that was. The records are visible even without this call.
    pub async fn finish(self) -> Result<IngestReport> {
        let root = self.stream.snapshot(ReadSet::NONE).await?.root;
        if root.published {
            let keep = |stream: &mut StreamSnapshot| {
                stream.root.keep_millis = self.options.keep_millis.or(stream.root.keep_millis);
                Ok(())
            };
            self.stream.commit(ReadSet::NONE, keep).await?;
            self.stream.maintain(MergeEffort::Normal, &BTreeSet::new()).await?;
        }
        Ok(self.report)
    }
}
