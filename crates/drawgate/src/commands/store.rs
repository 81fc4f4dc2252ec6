//! `drawgate store`.

use drawgate_control::services::feedback::{NewComment, NewRating};
use drawgate_control::services::signups::NewSignup;
use drawgate_model::name_key;
use drawgate_model::trial::{TrialHeader, TrialRequest};
use http::Method;
use serde_json::{Value, json};

use super::{accounts, resources};
use crate::arguments::{ApiName, StoreCommand, Trial};
use crate::client::{Client, Found};
use crate::failure::{Failure, Result};
use crate::output::{Output, plain, printable};

pub async fn run(client: &Client, command: StoreCommand) -> Result<Output> {
    let below = async |api: &ApiName, part: &str| Ok::<_, Failure>(format!("{}{part}", find(client, api).await?));
    Ok(match command {
        StoreCommand::Search { words, tag } => {
            let query: Vec<_> = [("q", words.join(" "))].into_iter().chain(tag.map(|tag| ("tag", tag))).collect();
            let columns = [
                ("NAME", "/name"),
                ("VERSION", "/version"),
                ("STATE", "/state"),
                ("TAGS", "/tags"),
                ("RATING", "/rating/average"),
            ];
            Output::table(client.list("/store/apis", &query).await?, &columns)
        }
        StoreCommand::Show(api) => {
            let route = below(&api, "").await?;
            resources::show(Found { json: client.get(&route, &[]).await?, route })?
        }
        StoreCommand::Definition(api) => definition(client, &below(&api, "").await?).await?,
        StoreCommand::Documents(api) => documents(client, &below(&api, "").await?).await?,
        StoreCommand::Try(trial) => try_call(client, &below(&trial.api, "").await?, trial).await?,
        StoreCommand::Rate { api, stars: Some(stars) } => {
            client.send(Method::PUT, &below(&api, "/rating").await?, &NewRating { stars }).await?;
            Output::new(json!({"stars": stars}), format!("You gave {} {} {stars} of 5.", api.name, api.version))
        }
        StoreCommand::Rate { api, stars: None } => {
            client.delete(&below(&api, "/rating").await?, &[]).await?;
            Output::new(json!({"stars": null}), "Your rating is taken back.")
        }
        StoreCommand::Comments(api) => {
            let threads = client.list(&below(&api, "/comments").await?, &[]).await?;
            let all = threads
                .iter()
                .flat_map(|first| [first].into_iter().chain(first["replies"].as_array().into_iter().flatten()));
            let columns = [("ID", "/id"), ("AT", "/created_at"), ("AUTHOR", "/author"), ("TEXT", "/text")];
            let text = Output::table(all.cloned().collect(), &columns).text;
            Output::new(threads.into(), text)
        }
        StoreCommand::Comment { api, text, reply_to } => super::details(
            client.post(&below(&api, "/comments").await?, &NewComment { text, reply_to }).await?,
            &["id"],
        ),
        StoreCommand::DeleteComment { api, id } => {
            client.delete(&below(&api, &format!("/comments/{id}")).await?, &[]).await?;
            Output::new(json!({"id": id}), format!("Deleted {id}."))
        }
        StoreCommand::SignUp { name, email } => {
            let new = NewSignup { name, password: accounts::ask_secret("Password")?, email, full_name: None };
            let json = client.post("/signups", &new).await?;
            let text = match json["status"].as_str() {
                Some("verify-email") => "Open the link in the email that is on its way.",
                Some("awaiting-approval") => "An administrator has to approve the account.",
                _ => "The account is ready. Sign in with `drawgate login`.",
            };
            Output::new(json, text)
        }
    })
}

async fn find(client: &Client, api: &ApiName) -> Result<String> {
    Ok(format!("/store/apis/{}", plain(&listed(client, &api.name, Some(&api.version)).await?["id"])))
}

/// Without a version, there must be only one.
pub(super) async fn listed(client: &Client, name: &str, version: Option<&str>) -> Result<Value> {
    let is = |item: &Value, field: &str, wanted: &str| name_key(&plain(&item[field])) == name_key(wanted);
    let fits = |card: &Value| version.is_none_or(|version| is(card, "version", version));
    let mut cards = client.list("/store/apis", &[("q", name.into())]).await?;
    cards.retain(|card| is(card, "name", name));
    // A deprecated version is not listed, but its successors name it.
    if let Some(card) = cards.first().filter(|_| !cards.iter().any(fits)) {
        cards = serde_json::from_value(
            client.get(&format!("/store/apis/{}", plain(&card["id"])), &[]).await?["versions"].take(),
        )?;
    }
    cards.retain(fits);
    let wanted = version.map_or(name.into(), |version| format!("{name} {version}"));
    let missing = || Failure::new(format!("the Store has no API `{wanted}` that you may see"));
    cards.pop().filter(|_| cards.is_empty()).ok_or_else(missing)
}

pub(super) fn headers(lines: &[String]) -> Result<Vec<TrialHeader>> {
    let header = |line: &String| {
        let (name, value) = line.split_once(':').ok_or_else(|| Failure::new("--header: expected `NAME: VALUE`"))?;
        Ok(TrialHeader { name: name.into(), value: value.into() })
    };
    lines.iter().map(header).collect()
}

/// `route` is an API's, in the Store or as a draft.
pub(super) async fn definition(client: &Client, route: &str) -> Result<Output> {
    let definition = client.get(&format!("{route}/definition"), &[]).await?;
    Ok(Output::new(definition.clone(), format!("{definition:#}")))
}

pub(super) async fn documents(client: &Client, route: &str) -> Result<Output> {
    let documents = client.list(&format!("{route}/documents"), &[]).await?;
    let page = |it: &Value| format!("# {}\n\n{}\n", plain(&it["title"]), prose(&it["content"]).trim_end());
    let text = documents.iter().map(page).collect::<Vec<_>>().join("\n");
    Ok(Output::new(documents.into(), text))
}

fn prose(text: &Value) -> String {
    printable(&text.as_str().unwrap_or_default().replace("\r\n", "\n").replace('\r', "\n").replace('\t', "    "))
}

pub(super) async fn try_call(client: &Client, route: &str, trial: Trial) -> Result<Output> {
    let Trial { method, path, headers, data: body, sandbox, .. } = trial;
    let request = TrialRequest { method, path, headers: self::headers(&headers)?, body, sandbox };
    let reply = client.post(&format!("{route}/try"), &request).await?;
    let lines = reply["headers"].as_array().into_iter().flatten();
    let head: String = lines.map(|it| format!("{}: {}\n", plain(&it["name"]), plain(&it["value"]))).collect();
    let text = format!("{}\n{head}\n{}", reply["status"], prose(&reply["body"]));
    let notes = ["binary", "truncated"]
        .into_iter()
        .filter(|flag| reply[flag] == true)
        .map(|flag| format!("the body is {flag}"));
    Ok(Output { notes: notes.collect(), ..Output::new(reply, text) })
}
