//! Opens connections to other servers. Those that users configure go through a [`Dialer`], which keeps to the network rules.

mod connect;
mod dialer;
mod dns;
mod rules;

pub(crate) use connect::Established;
pub use connect::{ConnectError, Io, connect};
pub use dialer::{Destination, Dialer};
pub use rules::{Forbidden, NetworkRules};
