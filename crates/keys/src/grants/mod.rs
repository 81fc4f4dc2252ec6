//! One module for each grant. A grant decides whom a token is for and what it may do.

pub(crate) mod authorization_code;
pub(crate) mod client_credentials;
pub(crate) mod device_code;
pub(crate) mod jwt_bearer;
pub(crate) mod password;
pub(crate) mod refresh_token;
pub(crate) mod token_exchange;
mod trade;

use std::collections::BTreeSet;

use drawgate_model::snapshot::Digest;
use drawgate_model::{ScopeName, Timestamp};
use drawgate_node::FederatedUser;

use crate::client::Client;
use crate::delegation::{Delegation, RefreshToken};
use crate::error::Result;
use crate::manager::Context;

pub(crate) enum Granted {
    Client {
        scopes: BTreeSet<ScopeName>,
    },
    User {
        delegation: Delegation,
        /// At most those of the delegation.
        scopes: BTreeSet<ScopeName>,
        occasion: Occasion,
    },
    FederatedUser {
        guest: Box<FederatedUser>,
        scopes: BTreeSet<ScopeName>,
        not_after: Option<Timestamp>,
        /// An assertion, and its end.
        used_once: Option<(Digest, Timestamp)>,
    },
}

pub(crate) enum Occasion {
    SignIn,
    Code { nonce: Option<String> },
    Refresh(Box<RefreshToken>),
}

impl Granted {
    /// Scopes are checked again, since subscriptions and roles may have changed since the user agreed.
    fn by_user(
        context: &Context<'_>,
        client: &Client<'_>,
        delegation: Delegation,
        asked: Option<BTreeSet<ScopeName>>,
        occasion: Occasion,
    ) -> Result<Self> {
        delegation.check(context.replica(), client)?;
        let asked = asked.unwrap_or_else(|| delegation.scopes.clone());
        Ok(Self::User {
            scopes: client.granted(context.replica(), &delegation.signed_in.subject(), asked),
            delegation,
            occasion,
        })
    }
}
