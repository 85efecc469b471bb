//! Ingests the sources that the configuration gives to streams.

use futures::future::join_all;
use stats_core::Result;
use tokio::sync::mpsc::UnboundedSender;

use super::sources::{Outcome, Sources};

/// What became of one stream's sources.
pub(super) struct StreamOutcome {
    pub(super) stream: String,
    /// What the ingest has to say, and whether it took in every file.
    pub(super) notes: Vec<String>,
    pub(super) result: Result<()>,
}

impl Sources<'_> {
    /// The streams that this run ingests.
    pub(super) fn streams(&self) -> Vec<&String> {
        let named = self.service.config.stream_sources.iter().map(|(source, _)| &source.name);
        let mut streams: Vec<_> = named.filter(|name| self.is_wanted(name)).collect();
        streams.sort();
        streams.dedup();
        streams
    }

    /// Ingests them all, and sends each outcome as soon as it is known.
    pub(super) async fn ingest(&self, outcomes: UnboundedSender<Outcome>) {
        let ingest = async |stream: &String| {
            let mut notes = Vec::new();
            let result =
                self.backlog.work(&format!("the stream {stream}"), |_| self.ingest_stream(stream, &mut notes)).await;
            if let Some(result) = result {
                let result = result.map_err(|error| error.context(format_args!("cannot ingest {stream}")));
                drop(outcomes.send(Outcome::OfStream(StreamOutcome { stream: stream.clone(), notes, result })));
            }
        };
        join_all(self.streams().into_iter().map(&ingest)).await;
    }

    /// A file or a source that is refused stops no other. The first refusal is the error.
    #[cfg(feature = "coverage")]
    async fn ingest_stream(&self, name: &str, notes: &mut Vec<String>) -> Result<()> {
        use std::sync::{Arc, mpsc};

        use stats_coverage::IngestOptions;

        let stream = self.service.stream(name)?;
        let mut first_error = None;
        for (source, reading) in self.service.config.stream_sources.iter().filter(|(source, _)| source.name == name) {
            let (sender, told) = mpsc::channel();
            let notify = Arc::new(move |note: &str| drop(sender.send(note.to_owned())));
            let mut ingest = stream.ingest(IngestOptions { notify, ..reading.options()? })?;
            let on_outcome = |outcome: Result<()>| {
                first_error = first_error.take().or(outcome.err());
                Ok(())
            };
            let ingested = match &source.catalog_env {
                Some(variable) => match self.service.config.catalog_url(variable) {
                    Ok(url) => ingest.table(&url, &source.source, on_outcome).await,
                    Err(error) => Err(error),
                },
                None => ingest.files(&[source.source.clone().into()], on_outcome).await,
            };
            first_error = first_error.or(ingested.err());
            notes.push(ingest.finish().await?.summary(name));
            notes.extend(told.try_iter());
        }
        first_error.map_or(Ok(()), Err)
    }

    #[cfg(not(feature = "coverage"))]
    async fn ingest_stream(&self, _name: &str, _notes: &mut Vec<String>) -> Result<()> {
        Err(stats_core::Error::invalid("ingesting needs a build with the Cargo feature `coverage`"))
    }
}
