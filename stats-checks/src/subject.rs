//! What is checked.

use std::sync::Arc;

use serde::Serialize;

use crate::named_enum::named_enum;

named_enum! {
    /// What kind of thing is checked.
    SubjectKind {
        /// A table's statistics.
        Table = "table",
        /// A coverage stream.
        Stream = "stream",
    }
}

/// A table or a coverage stream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Subject {
    /// Which of the two.
    pub kind: SubjectKind,
    /// Its name in the store.
    pub name: Arc<str>,
}

impl Subject {
    /// The subject of this kind and name.
    pub fn new(kind: SubjectKind, name: &str) -> Self {
        Self { kind, name: name.into() }
    }
}
