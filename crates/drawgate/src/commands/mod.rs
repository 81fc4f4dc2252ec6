//! The commands. Each gives an [`Output`], and prints nothing itself.

mod accounts;
mod apis;
mod applications;
mod apply;
mod backup;
mod bench;
mod diagnosis;
mod local;
mod oversight;
mod policy;
mod resources;
mod stats;
mod store;
mod tokens;
mod wso2;

use serde_json::{Value, json};

use crate::arguments::{AdminCommand, Command, Global, MasterKeyCommand, PolicyCommand};
use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::{serve, settings};

pub async fn run(command: Command, global: Global) -> Result<Output> {
    match command {
        Command::Serve(arguments) => serve::run(arguments).await.map(|()| Output::default()),
        Command::Admin(AdminCommand::ResetPassword { user, place, password_stdin }) => {
            local::reset_password(&user, &place, password_stdin).await
        }
        Command::Bench(arguments) => bench::run(*arguments, global).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <crate::arguments::Arguments as clap::CommandFactory>::command(),
                "drawgate",
                &mut script,
            );
            let script = String::from_utf8(script)?;
            Ok(Output::new(json!({"script": script}), script))
        }
        Command::Policy(PolicyCommand::Test(arguments)) => policy::test(arguments),
        Command::GatewaySecret { environment, place } => local::gateway_secret(&environment, &place),
        Command::Migrate { place, check } => local::migrate(&place, check).await,
        Command::Backup { file, place } => backup::backup(&file, &place).await,
        Command::Restore { file, place, force } => backup::restore(&file, &place, force).await,
        Command::Schema => drawgate_control::manifest_schema()
            .map(|schema| Output::new(schema.clone(), format!("{schema:#}")))
            .map_err(Into::into),
        Command::MasterKey(MasterKeyCommand::Generate) => {
            let key = drawgate_tokens::SealingKey::generate()?;
            Ok(Output::new(json!({"key": key.expose()}), key.expose()))
        }
        Command::Settings => {
            let json = settings::SETTINGS
                .iter()
                .map(|it| json!({"key": it.key, "default": it.default, "meaning": it.meaning}));
            Ok(Output::new(json.collect(), settings::reference()))
        }
        command => {
            let mut client = Client::new(global)?;
            let mut output = remote(command, &mut client).await?;
            let note = |nodes| format!("these nodes are not connected, and may be serving without the change: {nodes}");
            output.notes.extend(client.lost.take().map(note));
            let note = |nodes| {
                format!("these gateways cannot serve a part of the change, and `drawgate status` says why: {nodes}")
            };
            output.notes.extend(client.failed.take().map(note));
            Ok(Output { unconfirmed: client.unconfirmed.take(), ..output })
        }
    }
}

async fn remote(command: Command, client: &mut Client) -> Result<Output> {
    match command {
        Command::Login(login) => accounts::login(client, login).await,
        Command::Logout => accounts::logout(client).await,
        Command::Password => accounts::change_password(client).await,
        Command::Token(command) => accounts::token(client, command).await,
        Command::Apply(arguments) => apply::apply(client, arguments).await,
        Command::User(command) => tokens::user(client, command).await,
        Command::Issuer(command) => tokens::issuer(client, command).await,
        Command::SigningKey(command) => tokens::signing_keys(client, command).await,
        Command::MasterKey(_) => tokens::rotate_master_key(client).await,
        Command::Wso2(crate::arguments::Wso2Command::Import(arguments)) => wso2::import(client, arguments).await,
        Command::Export => apply::export(client).await,
        Command::Api(command) => apis::run(client, command).await,
        Command::App(command) => applications::run(client, command).await,
        Command::List { kind } => resources::list(client, kind).await,
        Command::Delete { kind, name, version, force } => {
            resources::delete(client, kind, &name, version.as_deref(), force).await
        }
        Command::Store(command) => store::run(client, command).await,
        Command::Approval(command) => oversight::approval(client, command).await,
        Command::Webhook(command) => oversight::webhook(client, command).await,
        Command::Audit(arguments) => oversight::audit(client, arguments).await,
        Command::Roles => Ok(Output::table(
            client.list("/roles", &[]).await?,
            &[("NAME", "/name"), ("BUILT IN", "/built_in"), ("HOLDERS", "/holders")],
        )),
        Command::Stats(arguments) => stats::stats(client, arguments).await,
        Command::Explain(arguments) => diagnosis::explain(client, arguments).await,
        Command::Failures(arguments) => diagnosis::failures(client, arguments).await,
        Command::LogLevel(arguments) => diagnosis::log_level(client, arguments).await,
        Command::Status => resources::status(client).await,
        Command::Health => resources::health(client).await,
        Command::Serve(_)
        | Command::Admin(_)
        | Command::Migrate { .. }
        | Command::GatewaySecret { .. }
        | Command::Backup { .. }
        | Command::Restore { .. }
        | Command::Bench(_)
        | Command::Completions { .. }
        | Command::Schema
        | Command::Policy(_)
        | Command::Settings => Err(Failure::new("this command does not talk to a server")),
    }
}

/// The id that was given, or that of the only item there is.
fn chosen(id: Option<drawgate_model::Id>, items: &[Value], what: &str) -> Result<String> {
    let ids: Vec<_> = items.iter().filter_map(|item| item["id"].as_str()).collect();
    match (id, &ids[..]) {
        (Some(id), _) => Ok(id.to_string()),
        (None, [only]) => Ok((*only).to_owned()),
        (None, []) => Err(Failure::new(format!("there is no {what} to revoke"))),
        (None, _) => Err(Failure::new(format!("give the id of the {what} to revoke: {}", ids.join(", ")))),
    }
}

/// The named members of an object, one to a line.
fn details(json: Value, members: &[&str]) -> Output {
    let lines = members.iter().filter(|member| !json[**member].is_null());
    let text: String =
        lines.map(|member| format!("{:14} {}\n", format!("{member}:"), crate::output::plain(&json[*member]))).collect();
    Output::new(json, text)
}
