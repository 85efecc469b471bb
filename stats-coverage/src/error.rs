/// The result of a coverage operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a coverage operation failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or an input is wrong, or past a limit.
    #[error("{0}")]
    Invalid(String),
    /// The store has no such stream, or the stream no such feature or experiment.
    #[error("there is no {kind} named {name:?}{hint}")]
    Unknown {
        /// `stream`, `feature` or `experiment`.
        kind: &'static str,
        /// The name that was asked for.
        name: String,
        /// The end of the message, which suggests known names that resemble it.
        hint: String,
    },
    /// A source of records could not be reached or read.
    #[error("{0}")]
    Unreachable(String),
    /// Another process changed the stream in a way that this operation cannot follow. Nothing was stored twice.
    #[error("{0}")]
    Conflict(String),
    /// The store failed, or holds damaged data.
    #[error(transparent)]
    Store(#[from] kvstore_api::Error),
}

impl Error {
    /// Whether a store or source failed, as opposed to the caller's input being wrong.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Invalid(_) | Self::Unknown { .. } => false,
            Self::Unreachable(_) | Self::Conflict(_) => true,
            Self::Store(error) => error.kind() != kvstore_api::ErrorKind::InvalidInput,
        }
    }

    pub(crate) fn corrupt(what: impl std::fmt::Display) -> Self {
        kvstore_api::Error::corrupt(format_args!("stored coverage data is damaged: {what}")).into()
    }
}

impl From<Error> for kvstore_api::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error,
            outage if outage.is_outage() => Self::unavailable(outage),
            other => Self::invalid(other),
        }
    }
}
