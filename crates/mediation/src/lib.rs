//! Compiles policies, and runs them on a call. It does no I/O: a flow pauses when it needs a body or a call-out, so the
//! gateway and `drawgate policy test` run the very same code.

mod action;
mod compile;
mod edit;
mod effect;
mod exchange;
mod groups;
mod program;

pub use exchange::{CallOut, Exchange, Failure, Pause};
pub use groups::{check_api_groups, check_groups};
pub use program::{Flow, Flows, Program, check_sequence, placeholder};
