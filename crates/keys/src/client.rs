//! Client authentication (RFC 6749, 2.3.1).

use drawgate_model::Timestamp;
use drawgate_model::snapshot::{ApplicationEntry, Credential};
use drawgate_node::Mirror;
use drawgate_tokens::{basic_credentials, digest, digests_match};
use percent_encoding::percent_decode_str;

use crate::KeyManager;
use crate::error::{Code, Error};
use crate::form::Form;

/// A client that has proved who it is.
pub(crate) struct Client<'m> {
    pub id: String,
    pub application: &'m ApplicationEntry,
    pub secret: &'m Credential,
}

pub(crate) fn authenticate<'m>(
    manager: &KeyManager,
    mirror: &'m Mirror,
    form: &Form,
    now: Timestamp,
) -> Result<Client<'m>, Error> {
    let check = |id: &str, secret: &str| {
        let ((application, kind), digest) = (mirror.client(id)?, digest(secret.as_bytes()));
        let fits = |it: &&Credential| it.reach.kind == kind && it.is_live(now) && digests_match(&it.digest, &digest);
        Some(Client { id: id.to_owned(), application, secret: application.credentials.iter().find(fits)? })
    };
    let basic = form.authorization.as_ref().and_then(|header| basic_credentials(header.as_bytes()));
    let client = match (basic, form.get("client_id"), form.get("client_secret")) {
        // RFC 6749, 2.3.
        (Some(_), _, Some(_)) => {
            return Err(Code::InvalidRequest.because("the client must authenticate in one way only"));
        }
        // The RFC has both halves form-encoded, and many clients send them as they are.
        (Some((id, secret)), named, None) => check(&id, &secret)
            .or_else(|| check(&form_decode(&id), &form_decode(&secret)))
            .filter(|client| named.is_none_or(|named| named == client.id)),
        (None, Some(id), Some(secret)) => check(id, secret),
        _ => {
            return Err(
                Code::InvalidClient.because("send the client id and secret by Basic authentication or in the form")
            );
        }
    };
    let client = client.ok_or_else(|| Code::InvalidClient.because("the client id or secret is not valid"))?;
    manager.usage.note(client.secret.id, now);
    Ok(client)
}

fn form_decode(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}
