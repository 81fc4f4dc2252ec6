//! One module for each grant. A grant decides whom a token is for and what it may do.

pub(crate) mod client_credentials;

use std::collections::BTreeSet;

use drawgate_model::ScopeName;

pub(crate) struct Granted {
    pub subject: String,
    pub scopes: BTreeSet<ScopeName>,
}
