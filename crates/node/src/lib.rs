//! A node's side of the protocol with control, and its copy of the snapshot. Gateways and key managers share both.

mod admit;
mod cache;
mod commands;
mod file;
mod joined;
mod link;
pub mod process;
pub mod remote;
mod replica;
mod secret;
mod signers;
mod token;
mod usage;
pub mod wire;

pub use admit::{IDENTITY_SCOPES, Principal};
pub use cache::DigestCache;
pub use commands::{CommandHandler, Running};
pub use file::{open_private, write_private};
pub use joined::Joined;
pub use link::{Link, Unreachable, Uplink, link};
pub use replica::{Map, Replica};
pub use secret::{ClusterSecret, Derived, VALIDATION_PATH};
pub use signers::Signers;
pub use token::{FederatedUser, Source, Subject, Verdict, VerifiedToken, Vouched, revocation_name};
pub use usage::Usage;
