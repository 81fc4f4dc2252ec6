//! A node's side of the protocol with control, and its copy of the snapshot. Gateways and key managers share both.

mod link;
mod mirror;
mod usage;

pub use link::{Link, Unreachable, Uplink, link};
pub use mirror::{Holder, Map, Mirror, VerifiedToken};
pub use usage::Usage;
