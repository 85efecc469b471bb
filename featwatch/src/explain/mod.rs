//! Says why a table or a stream broke.

mod question;
mod streams;
mod tables;

use serde::Serialize;
use stats_checks::{Subject, SubjectKind, subjects_named};
use stats_core::Result;
use stats_tables::explain::{ExplainOptions, Explanation};

pub(crate) use self::question::Question;
pub use self::streams::{LostTogether, StreamCause, StreamExplanation};
pub use self::tables::without_store;
use crate::collect::TableRef;
use crate::service::Service;

/// The answer of `explain`.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Explained {
    /// Of a table.
    Table(Box<Explanation>),
    /// Of a coverage stream.
    Stream(StreamExplanation),
}

impl Explained {
    /// A sentence to a line.
    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::Table(explanation) => explanation.lines(),
            Self::Stream(explanation) => explanation.lines(),
        }
    }
}

impl Service {
    /// Explains a column of a table or a feature of a stream, and stores nothing. What `options` leave open comes from
    /// the open incident or, if they name only a period, from a check of that period.
    pub async fn explain(&self, subject: &TableRef, options: &ExplainOptions) -> Result<Explained> {
        let stored = subjects_named(&self.store, std::slice::from_ref(&subject.table)).await?;
        if let [stream @ Subject { kind: SubjectKind::Stream, .. }] = &stored[..] {
            return Ok(Explained::Stream(self.explain_stream(stream, &self.question(stream, options).await?).await?));
        }
        let located = subject.find_one(&self.config, Some(&*self.store)).await?;
        Ok(Explained::Table(self.explain_located(&located, options).await?.into()))
    }
}
