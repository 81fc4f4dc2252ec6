//! CEL over a request, and the templates that hold it.
//!
//! The evaluator is our own because it must stop after a bounded amount of work, ask for a body only when it reaches
//! one, and hand a JSON value on as its source text.

mod compile;
mod context;
mod eval;
mod fields;
mod functions;
mod lex;
mod parse;
mod pattern;
mod template;
mod value;

use drawgate_content::Unreadable;

pub use compile::{Expression, Names, Stage};
pub use context::{Caller, Context, Facts, Fault, Message, Source, View};
pub use pattern::regex;
pub use template::{JsonTemplate, Place, Template};
pub use value::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// Such as a text where a number is needed. It never quotes a value.
    Evaluation(String),
    /// Too much work, or too large a result.
    Exhausted,
    /// Nothing has happened yet; read this body and try again.
    NeedsBody(Source),
    Unreadable(Source, Unreadable),
}

pub type Result<T> = std::result::Result<T, Error>;

fn fail<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Evaluation(why.into()))
}
