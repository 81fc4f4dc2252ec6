//! Signing in and out, passwords, and the tokens of service accounts.

use std::io::{self, IsTerminal, Write};

use drawgate_control::services::accounts::{NewPassword, NewToken, ShownToken, SignIn};
use drawgate_model::manifest::Kind;
use drawgate_model::{Clock, Secret};
use http::Method;
use serde_json::json;

use super::{chosen, details};
use crate::arguments::{Login, TokenCommand};
use crate::client::login::{Logins, Saved};
use crate::client::{Client, device, variable};
use crate::failure::{Failure, Result};
use crate::output::{Output, plain};

/// A line of standard input, asked for if a person is there.
fn ask(what: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        write!(io::stderr(), "{what}: ")?;
    }
    let line = io::stdin().lines().next().transpose()?;
    line.ok_or_else(|| Failure::new(format!("expected the {} on standard input", what.to_lowercase())))
}

pub(super) fn ask_secret(what: &str) -> Result<Secret> {
    Ok(Secret::new(if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("{what}: "))?
    } else {
        ask(what)?
    }))
}

pub async fn login(client: &mut Client, login: Login) -> Result<Output> {
    client.authorization = None;
    let (user, token, expires_at) = if login.device {
        let (token, lifetime) = device::sign_in(client).await?;
        client.authorization = Some(format!("Bearer {}", token.expose()));
        (plain(&client.get("/me", &[]).await?["name"]), Some(token), Clock::system().now() + lifetime)
    } else {
        let user = login.user.filter(|user| !user.is_empty()).map_or_else(|| ask("User"), Ok)?;
        let password = variable("DRAWGATE_PASSWORD")
            .map_or_else(|| ask_secret("Password"), |password| Ok(Secret::new(password)))?;
        let session: ShownToken = serde_json::from_value(
            client.post("/sessions", &SignIn { user: user.clone(), password, cookie: false }).await?,
        )?;
        (user, session.token, session.expires_at)
    };
    Logins::save(&client.url, token.map(|token| Saved { user: user.clone(), token }))?;
    let json = json!({"url": client.url, "user": user, "expires_at": expires_at});
    Ok(Output::new(json, format!("Signed in to {} as {user}, until {expires_at}.", client.url)))
}

pub async fn logout(client: &mut Client) -> Result<Output> {
    client.authorization = Logins::load().authorization_for(&client.url);
    let mut output = Output::new(json!({"url": client.url}), format!("Signed out of {}.", client.url));
    if client.authorization.is_some() {
        Logins::save(&client.url, None)?;
        let refused = client.delete("/sessions/current", &[]).await.err();
        output.notes.extend(
            refused.map(|failure| {
                format!("the login is forgotten here, but the server did not end it: {}", failure.message)
            }),
        );
    }
    Ok(output)
}

pub async fn change_password(client: &Client) -> Result<Output> {
    let (current, new) = (ask_secret("Current password")?, ask_secret("New password")?);
    if io::stdin().is_terminal() && ask_secret("New password again")? != new {
        return Err(Failure::new("the two new passwords differ"));
    }
    client.send(Method::PUT, "/me/password", &NewPassword { current, new }).await?;
    Ok(Output::new(json!({}), "The password is changed. Sign in again with it."))
}

pub async fn token(client: &Client, command: TokenCommand) -> Result<Output> {
    let (TokenCommand::Create { account, .. } | TokenCommand::List { account } | TokenCommand::Revoke { account, .. }) =
        &command;
    let route = format!("{}/tokens", client.find(Kind::ServiceAccount, account, None).await?.route);
    Ok(match command {
        TokenCommand::Create { expires_in, .. } => details(
            client.post(&route, &NewToken { expires_in: Some(expires_in) }).await?,
            &["id", "token", "expires_at"],
        ),
        TokenCommand::List { .. } => Output::table(
            client.list(&route, &[]).await?,
            &[("ID", "/id"), ("CREATED", "/created_at"), ("EXPIRES", "/expires_at")],
        ),
        TokenCommand::Revoke { id, .. } => {
            let id = chosen(id, &client.list(&route, &[]).await?, "token")?;
            client.delete(&format!("{route}/{id}"), &[]).await?;
            Output::new(json!({"id": id}), format!("Revoked {id}."))
        }
    })
}
