//! `drawgate wso2 import`: translates here, and saves through `apply`.

mod report;

use std::io::IsTerminal;

use drawgate_control::services::apply::{Applied, Options};
use drawgate_document::{Node, Position};
use drawgate_model::manifest::{Kind, Manifest};
use drawgate_model::{Clock, name_key};
use drawgate_wso2::{Catalog, Export, Found, Item, Parameters, Translation, discover};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::json;

use crate::arguments::Wso2Import;
use crate::client::{Client, collection, variable};
use crate::failure::{Failure, Place, Result};
use crate::output::Output;
use report::{Line, Verdict};

/// Each request waits for the nodes, so items share one. These keep it well within `control.max_body`.
const BATCH_ITEMS: usize = 50;
const BATCH_BYTES: usize = 4 << 20;

/// A project must not be able to send the user's login to a backend of its choosing.
fn outside_variable(name: &str) -> Option<String> {
    variable(name).filter(|_| !name.starts_with("DRAWGATE_"))
}

fn progress(template: &str) -> ProgressBar {
    let target =
        if std::io::stderr().is_terminal() { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
    ProgressBar::with_draw_target(None, target)
        .with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub async fn import(client: &Client, arguments: Wso2Import) -> Result<Output> {
    let parameters = match &arguments.params {
        Some(path) => Parameters::read(path, arguments.environment.as_deref(), outside_variable)?,
        None => Parameters::default(),
    };
    let named = |name: &String| {
        let unset = || Failure::new(format!("--variable: {name} is not set, or is one of Drawgate's own"));
        outside_variable(name).map(|value| (name.clone(), value)).ok_or_else(unset)
    };
    let parameters = parameters.with_template_variables(arguments.variables.iter().map(named).collect::<Result<_>>()?);
    let reading = progress("Reading {pos} files and folders");
    let found = discover(&arguments.path, Some(&parameters), &|| reading.inc(1));
    reading.finish_and_clear();
    let (mut exports, mut others) = (Vec::new(), Vec::new());
    for Found { path, item } in found {
        match item {
            Item::Export(export) => exports.push((path, export)),
            Item::Skipped(why) => others.push(Line::without_item(path, Verdict::Skipped, why)),
            Item::Refused(fault) => others.push(Line::without_item(path, Verdict::Refused, fault.to_string())),
        }
    }
    if exports.is_empty() {
        let reasons: String = others
            .iter()
            .take(20)
            .map(|line| format!("\n{}: {}", line.path, line.reason.as_deref().unwrap_or_default()))
            .collect();
        return Err(Failure::new(format!("nothing in {} can be imported{reasons}", arguments.path.display())));
    }

    let mut notes = Vec::new();
    let mut catalog = match read_catalog(client, exports.iter().any(|(_, export)| export.refers_to_apis())).await {
        Err(failure) if arguments.dry_run => {
            notes.push(format!("these manifests are for a new server: {}", failure.message));
            Catalog::of_a_new_server(Clock::system().now())
        }
        catalog => catalog?,
    };
    (catalog.team, catalog.backend_jwt) = (arguments.team.clone(), arguments.backend_jwt);
    let bar = progress("Importing {wide_bar} {pos}/{len}, {eta} left");
    bar.set_length(exports.len() as u64);
    let mut run = Run { client, arguments: &arguments, catalog, lines: Vec::new(), manifests: Vec::new() };
    let (mut rest, mut singly) = (&exports[..], 0_usize);
    while !rest.is_empty() {
        match run.batch(&rest[..rest.len().min(if singly > 0 { 1 } else { BATCH_ITEMS })]).await {
            Ok(done) => (rest, singly) = (&rest[done..], singly.saturating_sub(done)),
            Err(Setback::Refused(tried)) => singly = tried,
            Err(Setback::Lost(why)) => {
                run.lines.extend(
                    rest.iter()
                        .map(|(path, export)| Line::refused(path, export, format!("the import broke off: {why}"))),
                );
                break;
            }
        }
        bar.set_position((exports.len() - rest.len()) as u64);
    }
    bar.finish_and_clear();
    run.lines.extend(others);
    report::finish(run.lines, arguments.dry_run.then(|| last_of_each(run.manifests)), notes)
}

async fn read_catalog(client: &Client, whole: bool) -> Result<Catalog> {
    let (mut catalog, later) = (Catalog::new(Clock::system().now()), Catalog::LATER_NEEDS.map(|kind| (kind, "")));
    catalog.importer = serde_json::from_value(client.get("/me", &[]).await?["name"].clone())?;
    for (kind, search) in Catalog::NEEDS.into_iter().chain(later.into_iter().filter(|_| whole)) {
        for item in client.list(collection(kind), &[("q", search.into())]).await? {
            let manifest = Manifest::read(Node::from_json(&item, Position { line: 1, column: 1 }), Some(kind));
            catalog.learn(&manifest.place(format_args!("the server's {kind} {}", item["name"]))?);
        }
    }
    Ok(catalog)
}

/// A certificate's application is written again with each API that it is on.
fn last_of_each(manifests: Vec<Manifest>) -> Vec<Manifest> {
    let mut seen = std::collections::HashSet::<(Kind, String)>::new();
    let key = |it: &Manifest| if it.kind() == Kind::Scope { it.label() } else { name_key(&it.label()) };
    let mut kept: Vec<_> = manifests.into_iter().rev().filter(|it| seen.insert((it.kind(), key(it)))).collect();
    kept.reverse();
    kept
}

enum Setback {
    /// One of this many items was refused, so none was saved.
    Refused(usize),
    /// The server is gone, or no longer knows the user.
    Lost(String),
}

struct Run<'r> {
    client: &'r Client,
    arguments: &'r Wso2Import,
    catalog: Catalog,
    lines: Vec<Line>,
    /// Of a dry run.
    manifests: Vec<Manifest>,
}

impl Run<'_> {
    /// Saves some of the first items in one transaction, and says how many.
    async fn batch(&mut self, items: &[(String, Export)]) -> std::result::Result<usize, Setback> {
        let (mut catalog, mut lines, mut manifests, mut bytes) = (self.catalog.clone(), Vec::new(), Vec::new(), 0);
        for (path, export) in items {
            lines.push(match catalog.translate(export) {
                Ok(Translation { manifests: own, findings }) => {
                    bytes += json!(own).to_string().len();
                    let line = Line::imported(path, export, &own, findings);
                    manifests.extend(own);
                    line
                }
                Err(fault) => Line::refused(path, export, fault.to_string()),
            });
            if bytes > BATCH_BYTES {
                break;
            }
        }
        if self.arguments.dry_run {
            self.manifests.extend(manifests);
        } else if !manifests.is_empty() {
            match self.apply(last_of_each(manifests)).await {
                Ok(applied) => lines.iter_mut().for_each(|line| line.settle(&applied)),
                Err(failure)
                    if failure.problem.as_ref().is_none_or(|it| it["status"] == 401 || it["status"] == 503) =>
                {
                    return Err(Setback::Lost(failure.message));
                }
                Err(_) if lines.len() > 1 => return Err(Setback::Refused(lines.len())),
                Err(failure) => {
                    (lines, catalog) =
                        (vec![Line::refused(&items[0].0, &items[0].1, failure.message)], self.catalog.clone())
                }
            }
        }
        let count = lines.len();
        self.catalog = catalog;
        self.lines.extend(lines);
        Ok(count)
    }

    async fn apply(&self, manifests: Vec<Manifest>) -> Result<Applied> {
        let mut body = serde_json::to_value(Options { force: self.arguments.force, ..Options::default() })?;
        body["manifests"] = json!(manifests);
        Ok(serde_json::from_value(self.client.post("/apply", &body).await?)?)
    }
}
