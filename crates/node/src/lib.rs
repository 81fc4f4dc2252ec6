//! A node's side of the protocol with control, and its copy of the snapshot. Gateways and key managers share both.

mod admit;
mod agent;
mod cache;
mod file;
mod joined;
mod link;
mod mirror;
pub mod process;
pub mod remote;
mod secret;
mod signers;
mod token;
mod usage;
pub mod wire;

pub use admit::{Holder, IDENTITY_SCOPES};
pub use agent::{Agent, Running};
pub use cache::DigestCache;
pub use file::{open_private, write_private};
pub use joined::Joined;
pub use link::{Link, Unreachable, Uplink, link};
pub use mirror::{Map, Mirror};
pub use secret::{ClusterSecret, Derived, VALIDATION_PATH};
pub use signers::Signers;
pub use token::{Guest, Source, Subject, Verdict, VerifiedToken, Vouched, revocation_name};
pub use usage::Usage;
