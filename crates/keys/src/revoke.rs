//! Token revocation (RFC 7009). The reply waits until the connected gateways refuse the token.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use drawgate_model::manifest::Kind;
use drawgate_model::protocol::{Answer, Question};
use drawgate_node::VerifiedToken;
use drawgate_storage::log::Actor;
use drawgate_storage::{applications, audit, revocations};
use drawgate_tokens::Rejected;
use serde_json::json;

use crate::error::{Code, Error, unavailable};
use crate::form::Form;
use crate::{KeyManager, client};

const WAIT: Duration = Duration::from_secs(10);

pub(crate) async fn revoke(State(manager): State<Arc<KeyManager>>, form: Form) -> Result<(), Error> {
    let (snapshot, now) = (manager.snapshot.load_full(), manager.database.clock.now());
    let client = client::authenticate(&manager, &snapshot.mirror, &form, now)?;
    // RFC 7009, 2.2: a token that is no good anyway is not an error.
    let Ok(token) = snapshot.mirror.verify(form.require("token")?.as_bytes()) else { return Ok(()) };
    // RFC 7009, 2.1.
    if token.application != client.application.id || token.reach.kind != client.secret.reach.kind {
        return Err(Code::UnauthorizedClient.because("the token was issued to another client"));
    }
    let change = match snapshot.mirror.admit(&token, now) {
        Ok(_) => store(&manager, &token, &client.id).await.map_err(unavailable)?,
        Err(Rejected::Expired) => return Ok(()),
        // Perhaps a retry, so it still waits for the gateways.
        Err(_) => snapshot.mirror.held.cursor.change,
    };
    match manager.uplink.ask(Question::Confirmation { change, wait: WAIT }, WAIT * 2).await.map_err(unavailable)? {
        Answer::Unconfirmed(nodes) if nodes.is_empty() => Ok(()),
        // RFC 7009, 2.2.1: after a 503 the client must assume that the token still works.
        other => Err(unavailable(format!("a revocation is stored but not confirmed: {other:?}"))),
    }
}

async fn store(manager: &KeyManager, token: &VerifiedToken, client_id: &str) -> drawgate_storage::Result<i64> {
    let mut change = manager.database.change(Actor { id: Some(token.application), name: client_id.into() }).await?;
    let (id, now) = (token.application, change.now);
    if revocations::count_live(&mut change, id, now).await? < manager.config.max_revocations {
        revocations::insert(&mut change, &token.id, id, token.expires_at).await?;
    } else if let Some(application) = applications::get(&mut change, id).await? {
        revocations::revoke_all(&mut change, id).await?;
        let name = &application.manifest.name;
        change
            .audit(audit::Event { action: "revoke-tokens", kind: Kind::Application, id, name, changes: json!([]) })
            .await?;
    }
    change.commit().await
}
