//! Why a service refused or failed.

use std::fmt;

use drawgate_document::{Fault, excerpt};
use drawgate_model::protocol::CommandError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidRequest,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    PreconditionFailed,
    TooLarge,
    UnsupportedMediaType,
    /// With the seconds to wait.
    TooManyAttempts(u64),
    /// An outside issuer did not do what it was asked.
    IssuerFailed,
    /// A node did not do what it was asked, such as trying a call.
    TrialFailed,
    /// For this and `Internal`, the message is for the log and not for the caller.
    Unavailable,
    Internal,
}

#[derive(Debug, thiserror::Error)]
#[error("{fault}")]
pub struct Error {
    pub code: Code,
    pub fault: Fault,
    /// Which of the manifests of an `apply` is at fault, from 0.
    pub document: Option<usize>,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, fault: Fault::new(message), document: None }
    }
}

impl Error {
    pub(crate) fn invalid(field: impl Into<String>, message: impl Into<String>) -> Self {
        Fault::in_field(field, message).into()
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        Code::Internal.because(cause.to_string())
    }

    pub(crate) fn not_found(what: impl fmt::Display) -> Self {
        Code::NotFound.because(format!("there is no such {what}"))
    }

    /// A field names something that does not exist.
    pub(crate) fn unknown<'n>(
        field: impl Into<String>,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'n str>,
    ) -> Self {
        Self::invalid(
            field,
            format!("there is no {what} `{}`{}", excerpt(name), drawgate_document::did_you_mean(name, known)),
        )
    }

    pub(crate) fn in_field(mut self, field: &str) -> Self {
        self.fault = self.fault.under(field);
        self
    }

    pub(crate) fn in_document(self, document: Option<usize>) -> Self {
        Self { document: self.document.or(document), ..self }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { code: Code::InvalidRequest, fault, document: None }
    }
}

impl From<drawgate_storage::Error> for Error {
    fn from(error: drawgate_storage::Error) -> Self {
        match error {
            drawgate_storage::Error::TooLarge(why) => Code::TooLarge.because(why),
            error => Code::Unavailable.because(format!("the database: {error}")),
        }
    }
}

impl From<drawgate_tokens::Denied> for Error {
    fn from(denied: drawgate_tokens::Denied) -> Self {
        let code = match denied {
            drawgate_tokens::Denied::Wrong => Code::Unauthenticated,
            drawgate_tokens::Denied::Slowed(seconds) => Code::TooManyAttempts(seconds),
            drawgate_tokens::Denied::Busy(_) => Code::Unavailable,
        };
        code.because(denied.to_string())
    }
}

impl From<drawgate_tokens::Busy> for Error {
    fn from(busy: drawgate_tokens::Busy) -> Self {
        Code::Unavailable.because(busy.to_string())
    }
}

impl From<drawgate_tokens::CryptoError> for Error {
    fn from(error: drawgate_tokens::CryptoError) -> Self {
        Self::internal(error)
    }
}

impl From<drawgate_stats::Damaged> for Error {
    fn from(error: drawgate_stats::Damaged) -> Self {
        Self::internal(error)
    }
}

impl From<CommandError> for Error {
    fn from(undone: CommandError) -> Self {
        match undone {
            CommandError::Invalid(field, why) => Self::invalid(field, why),
            CommandError::Failed(why) => Code::TrialFailed.because(why),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}
