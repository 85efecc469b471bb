//! The one error of everything above the store.

use std::fmt;
use std::sync::Arc;

use crate::hint::Hint;

/// The result of anything that featwatch is asked to do.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms that a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, a setting or an input file is wrong, or past a limit.
    InvalidInput,
    /// No table, stream, column, feature or experiment has the name that was asked for.
    UnknownName,
    /// A store, source or channel could not be reached, or did not answer in time. Trying again may work.
    Unavailable,
    /// Another process changed the same data first. Nothing was stored twice, and trying again may work.
    Conflict,
    /// A store or source refused the credentials or the operation.
    PermissionDenied,
    /// The store's physical table does not exist.
    NotFound,
    /// Stored bytes are damaged.
    Corrupt,
    /// A later release of featwatch wrote the stored bytes. They must not be overwritten.
    NewerFormat,
    /// Any other failure, which trying again will not cure.
    Failed,
}

/// A failure. It holds no secret, and is cheap to clone.
///
/// Its message names no flag or method. What the user can do about it is in [`Self::hints`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    hints: Vec<Hint>,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), hints: Vec::new() }))
    }

    /// An error whose message is that of `cause`, followed by its sources.
    pub fn caused_by(kind: ErrorKind, cause: &(dyn std::error::Error + 'static)) -> Self {
        Self::new(kind, kvstore_api::Error::caused_by(kvstore_api::ErrorKind::Failed, cause))
    }

    /// An [`ErrorKind::InvalidInput`] error.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// An [`ErrorKind::Unavailable`] error.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// An [`ErrorKind::Conflict`] error.
    pub fn conflict(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    /// An [`ErrorKind::Corrupt`] error.
    pub fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// The same error, with `context` in front of its message.
    #[must_use]
    pub fn context(&self, context: impl fmt::Display) -> Self {
        let message = format!("{context}: {}", self.0.message);
        Self(Arc::new(Details { kind: self.0.kind, message, hints: self.0.hints.clone() }))
    }

    /// The same error, with one more thing that the user can do about it.
    #[must_use]
    pub fn with_hint(mut self, hint: Hint) -> Self {
        Arc::make_mut(&mut self.0).hints.push(hint);
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What the user can do about it.
    pub fn hints(&self) -> &[Hint] {
        &self.0.hints
    }

    /// Whether trying again later may work.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::Conflict)
    }

    /// Whether a store or source failed, as opposed to the caller's input being wrong.
    pub fn is_outage(&self) -> bool {
        !matches!(self.kind(), ErrorKind::InvalidInput | ErrorKind::UnknownName)
    }
}

impl From<kvstore_api::Error> for Error {
    fn from(error: kvstore_api::Error) -> Self {
        use kvstore_api::ErrorKind as Store;
        let kind = match error.kind() {
            Store::InvalidInput => ErrorKind::InvalidInput,
            Store::Unavailable => ErrorKind::Unavailable,
            Store::PermissionDenied => ErrorKind::PermissionDenied,
            Store::NotFound => ErrorKind::NotFound,
            Store::Corrupt => ErrorKind::Corrupt,
            _ => ErrorKind::Failed,
        };
        Self::new(kind, error)
    }
}

/// The results of a batch of store requests, or the first of its failures.
pub fn all_succeeded<T>(results: Vec<kvstore_api::Result<T>>) -> Result<Vec<T>> {
    Ok(results.into_iter().collect::<kvstore_api::Result<_>>()?)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// In JSON, an error is its message.
impl serde::Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::error::Error for Error {}
