//! Quotas. A shared [`Ledger`] grants blocks of a window's requests, and each gateway spends its blocks locally.
//!
//! While the ledger keeps its state, at most the limit passes in a window. A crash forfeits that node's blocks.

mod ledger;
mod quotas;

pub use ledger::Ledger;
pub use quotas::{Lender, Quota, Quotas, Refusal};
