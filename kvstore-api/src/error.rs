//! The error of the store and of all its backends.

use std::fmt;
use std::sync::Arc;

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms that a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request or the store URL is wrong, or past a limit.
    InvalidInput,
    /// The database could not be reached, was overloaded or did not answer in time. Trying again may work.
    Unavailable,
    /// The database refused the credentials or the operation.
    PermissionDenied,
    /// The store's table does not exist.
    NotFound,
    /// Stored bytes are damaged, or in a format that this release does not know.
    Corrupt,
    /// The database reported a failure that trying again will not cure.
    Failed,
}

/// A failed store operation. It holds no driver type and no secret, and is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
    is_throttled: bool,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string().into(), is_throttled: false }
    }

    /// An error whose message is that of `cause`, followed by its sources.
    pub fn caused_by(kind: ErrorKind, cause: &(dyn std::error::Error + 'static)) -> Self {
        let mut message = cause.to_string();
        for source in std::iter::successors(cause.source(), |source| source.source()).map(ToString::to_string) {
            // Many drivers already repeat their source in their own message.
            if !message.contains(&source) {
                message = format!("{message}: {source}");
            }
        }
        Self::new(kind, message)
    }

    /// An [`ErrorKind::InvalidInput`] error.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// An [`ErrorKind::Unavailable`] error.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// An [`ErrorKind::Unavailable`] error for a request that the database has turned away for its rate, and so has
    /// surely not applied.
    pub fn throttled(message: impl fmt::Display) -> Self {
        Self { is_throttled: true, ..Self::unavailable(message) }
    }

    /// Whether it is one of [`Self::throttled`].
    pub fn is_throttled(&self) -> bool {
        self.is_throttled
    }

    /// An [`ErrorKind::Corrupt`] error.
    pub fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// The same error, with `context` in front of its message.
    #[must_use]
    pub fn context(&self, context: impl fmt::Display) -> Self {
        Self::new(self.kind, format_args!("{context}: {}", self.message))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether trying again later may work.
    pub fn is_transient(&self) -> bool {
        self.kind == ErrorKind::Unavailable
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
