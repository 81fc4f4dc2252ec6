//! Why a command failed, in words for its user.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    /// The server's problem document, if the failure is its refusal.
    pub problem: Option<Box<serde_json::Value>>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), problem: None }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

pub trait Place<T> {
    /// Says where the failure happened.
    fn place(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Failure>> Place<T> for std::result::Result<T, E> {
    fn place(self, place: impl Display) -> Result<T> {
        self.map_err(Into::into)
            .map_err(|failure| Failure { message: format!("{place}: {}", failure.message), ..failure })
    }
}
