//! The client credentials grant (RFC 6749, 4.4).

use std::collections::BTreeSet;

use drawgate_model::ScopeName;
use drawgate_model::manifest::Grant;
use drawgate_node::Mirror;

use super::Granted;
use crate::client::Client;
use crate::error::{Code, Error};
use crate::form::Form;

const MAX_SCOPE_BYTES: usize = 4096;

pub(crate) fn grant(mirror: &Mirror, client: &Client<'_>, form: &Form) -> Result<Granted, Error> {
    if !client.application.grants.contains(&Grant::ClientCredentials) {
        return Err(Code::UnauthorizedClient.because("the application may not use the client_credentials grant"));
    }
    let asked = form.get("scope").unwrap_or_default();
    if asked.len() > MAX_SCOPE_BYTES {
        return Err(Code::InvalidScope.because(format!("`scope` is longer than {MAX_SCOPE_BYTES} bytes")));
    }
    let asked: Result<BTreeSet<ScopeName>, _> =
        asked.split(' ').filter(|scope| !scope.is_empty()).map(str::parse).collect();
    let mut scopes = asked.map_err(|why| Code::InvalidScope.because(why))?;
    // RFC 6749, 3.3: the server may grant less than was asked for, and then says what it granted.
    scopes.retain(|scope| mirror.may_grant(client.application, scope));
    // RFC 9068, 2.2: with no user, the subject is the client.
    Ok(Granted { subject: client.id.clone(), scopes })
}
