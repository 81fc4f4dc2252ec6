//! The one body type, the filters that watch it, and a way to send it again.

mod filter;
mod replay;
mod stream;

pub use filter::Filter;
pub use replay::Replay;
pub(crate) use stream::MAX_FULL;
pub use stream::{Body, BoxError, NextFrame, Source};
