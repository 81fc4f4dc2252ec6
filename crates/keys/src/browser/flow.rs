//! The steps that both kinds of authorization share: the user signs in, and then says yes or no.

use std::collections::BTreeSet;

use axum::response::{IntoResponse, Response};
use drawgate_model::ScopeName;
use serde::{Deserialize, Serialize};

use super::pages::{Asking, Page};
use super::visit::Visit;
use super::{authorize, device};
use crate::client::Client;
use crate::delegation::SignedIn;
use crate::grants::device_code::COMMAND_CLIENT;
use crate::manager::Context;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Flow {
    pub client_id: String,
    /// Those asked for.
    pub scopes: BTreeSet<ScopeName>,
    pub goal: Goal,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Goal {
    Code(authorize::Request),
    Device(device::Request),
}

/// What the consent page has shown, and to whom.
#[derive(Serialize, Deserialize)]
struct Shown {
    flow: Flow,
    granted: BTreeSet<ScopeName>,
    to: SignedIn,
}

impl Flow {
    /// Nothing for the `drawgate` command.
    pub(super) fn client<'c>(&self, context: &'c Context<'_>) -> Result<Option<Client<'c>>, Page> {
        match Client::named(context.replica(), &self.client_id) {
            None if self.client_id != COMMAND_CLIENT => Err(Page::expired()),
            client => Ok(client),
        }
    }

    pub(super) fn sign_in_page(&self, visit: &Visit, context: &Context<'_>, name: &str) -> Result<Page, Page> {
        let asking = Asking::new(context.replica(), self.client(context)?.as_ref());
        Ok(Page::sign_in(&asking, &visit.carry(context, self.clone())?, name))
    }

    /// What follows once the user is known.
    pub(super) async fn proceed(
        self,
        visit: &Visit,
        context: &Context<'_>,
        signed_in: SignedIn,
    ) -> Result<Response, Page> {
        let (client, replica) = (self.client(context)?, context.replica());
        let granted = client.as_ref().map(|client| client.granted(replica, &signed_in.subject(), self.scopes.clone()));
        let granted = granted.unwrap_or_default();
        let notice = match (&self.goal, &client) {
            (Goal::Code(request), Some(client)) => {
                match request.without_asking(context, client, signed_in, &granted).await? {
                    Some(redirect) => return Ok(redirect),
                    None => request.notice(),
                }
            }
            (Goal::Code(_), None) => return Err(Page::expired()),
            (Goal::Device(request), _) => request.notice(),
        };
        let (user, asking) =
            (signed_in.user(replica).ok_or_else(Page::expired)?, Asking::new(replica, client.as_ref()));
        let state = visit.carry(context, Shown { flow: self, granted: granted.clone(), to: signed_in })?;
        Ok(Page::consent(replica, &asking, &user.name, &granted, &notice, &state).into_response())
    }
}

pub(super) async fn sign_in(visit: Visit) -> Result<Response, Page> {
    let context = visit.manager.context();
    let flow: Flow = visit.carried(&context)?;
    match SignedIn::by_password(&context, &visit.form).await {
        Ok(signed_in) => visit.with_session(flow.proceed(&visit, &context, signed_in).await?, signed_in),
        Err(error) => {
            Err(flow.sign_in_page(&visit, &context, visit.form.get("username").unwrap_or_default())?.failed(&error))
        }
    }
}

pub(super) async fn decide(visit: Visit) -> Result<Response, Page> {
    let context = visit.manager.context();
    let Shown { flow, granted, to: signed_in } = visit.carried(&context)?;
    let (client, decision) = (flow.client(&context)?, visit.form.get("decision"));
    if decision == Some("switch") || signed_in.user(context.replica()).is_none() {
        return Ok(flow.sign_in_page(&visit, &context, "")?.into_response());
    }
    let agreed = (decision == Some("allow")).then_some(signed_in);
    match (&flow.goal, client) {
        (Goal::Code(request), Some(client)) => request.conclude(&context, &client, agreed, &granted).await,
        (Goal::Code(_), None) => Err(Page::expired()),
        (Goal::Device(request), client) => {
            Ok(request.conclude(&context, client, agreed, granted).await?.into_response())
        }
    }
}

pub(super) async fn offer_sign_out(visit: Visit) -> Result<Response, Page> {
    let context = visit.manager.context();
    let page = match visit.session(&context).and_then(|signed_in| signed_in.user(context.replica())) {
        Some(user) => Page::sign_out(&user.name, &visit.carry(&context, ())?),
        None => Page::signed_out(),
    };
    Ok(visit.reply(page))
}

pub(super) async fn sign_out(visit: Visit) -> Result<Response, Page> {
    visit.carried::<()>(&visit.manager.context())?;
    Ok(visit.without_session(Page::signed_out()))
}
