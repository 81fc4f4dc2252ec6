//! What became of each item of an import.

use std::fmt::Write;

use drawgate_control::Action;
use drawgate_control::services::apply::Applied;
use drawgate_model::manifest::{Kind, Manifest};
use drawgate_model::name_key;
use drawgate_wso2::{Export, Findings};
use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::Result;
use crate::output::{Output, printable};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Imported,
    /// An API that is saved, and held back because a part of it could not be translated.
    Unpublished,
    /// An application that is saved without some key or subscription.
    Incomplete,
    Refused,
    Skipped,
}

#[derive(Serialize)]
pub struct Line {
    pub path: String,
    item: Option<String>,
    result: Verdict,
    pub reason: Option<String>,
    resources: Vec<Saved>,
    findings: Findings,
}

#[derive(Serialize)]
struct Saved {
    kind: Kind,
    name: String,
    action: Option<Action>,
}

impl Line {
    pub fn without_item(path: String, result: Verdict, reason: String) -> Self {
        Self { path, item: None, result, reason: Some(reason), resources: Vec::new(), findings: Findings::default() }
    }

    pub fn refused(path: &str, export: &Export, reason: String) -> Self {
        Self { item: Some(export.title()), ..Self::without_item(path.into(), Verdict::Refused, reason) }
    }

    pub fn imported(path: &str, export: &Export, manifests: &[Manifest], findings: Findings) -> Self {
        let result = match (findings.blockers().next(), manifests.iter().any(|it| it.kind() == Kind::Api)) {
            (None, _) => Verdict::Imported,
            (Some(_), true) => Verdict::Unpublished,
            (Some(_), false) => Verdict::Incomplete,
        };
        let resources = manifests.iter().map(|it| Saved { kind: it.kind(), name: it.label(), action: None }).collect();
        Self { path: path.into(), item: Some(export.title()), result, reason: None, resources, findings }
    }

    pub fn settle(&mut self, applied: &Applied) {
        for saved in &mut self.resources {
            // The server names an application with its owner.
            let is_it = |name: &str| {
                [name, name.rsplit('/').next().unwrap_or(name)].map(name_key).contains(&name_key(&saved.name))
            };
            saved.action =
                applied.resources.iter().find(|it| it.kind == saved.kind && is_it(&it.name)).map(|it| it.action);
        }
    }

    /// Why the item is not served as it was in WSO2, if it is not.
    fn shortfall(&self) -> Option<String> {
        let why = match self.result {
            Verdict::Imported | Verdict::Skipped => return None,
            Verdict::Refused => self.reason.as_deref().unwrap_or_default(),
            Verdict::Unpublished => "it is held, because a part of it is not translated",
            Verdict::Incomplete => "it lacks a subscription or a key",
        };
        Some(format!("{}: {why}", self.path))
    }

    fn write(&self, out: &mut String) -> std::fmt::Result {
        let title = self.item.as_ref().map_or(self.path.clone(), |item| format!("{item} ({})", self.path));
        let one_line = |text: &str| printable(text).replace('\n', " ");
        writeln!(out, "{:12}{}", format!("{:?}", self.result).to_lowercase(), one_line(&title))?;
        let resources = self
            .resources
            .iter()
            .filter_map(|it| Some(format!("{:?}: ", it.action?).to_lowercase() + &format!("{} {}", it.kind, it.name)));
        let findings =
            self.findings.0.iter().map(|it| format!("{}: {it}", if it.blocks { "not translated" } else { "differs" }));
        self.reason
            .iter()
            .cloned()
            .chain(resources)
            .chain(findings)
            .try_for_each(|text| writeln!(out, "    {}", one_line(&text)))
    }
}

/// A dry run prints its manifests, and has the report go to standard error.
pub fn finish(lines: Vec<Line>, manifests: Option<Vec<Manifest>>, mut notes: Vec<String>) -> Result<Output> {
    let mut text = String::new();
    lines.iter().try_for_each(|line| line.write(&mut text))?;
    let verdicts = [Verdict::Imported, Verdict::Unpublished, Verdict::Incomplete, Verdict::Refused, Verdict::Skipped];
    let counts = verdicts
        .map(|verdict| (format!("{verdict:?}").to_lowercase(), lines.iter().filter(|it| it.result == verdict).count()));
    let summary = counts.iter().map(|(word, count)| format!("{count} {word}")).collect::<Vec<_>>().join(", ");
    write!(text, "{} in all: {summary}.", lines.len())?;
    let shortfalls: Vec<_> = lines.iter().filter_map(Line::shortfall).take(20).collect();
    let failure = Some(shortfalls.join("\n")).filter(|it| !it.is_empty());
    let mut json = json!({"dry_run": manifests.is_some(), "counts": Value::from_iter(counts), "items": lines});
    if let Some(manifests) = manifests {
        let manifests: Vec<_> = manifests.iter().map(without_secrets).collect();
        notes.push(format!("nothing was saved; this is what would be:\n{text}"));
        text = manifests
            .iter()
            .map(|it| Ok(format!("---\n{}", drawgate_document::to_yaml(it)?)))
            .collect::<Result<_>>()?;
        json["manifests"] = manifests.into();
    }
    Ok(Output { notes, failure, ..Output::new(json, text) })
}

/// Each secret becomes a variable that `apply` reads, so that the output may be kept and shown.
fn without_secrets(manifest: &Manifest) -> Value {
    let name = |place: &str| {
        let words = format!("{} {place}", manifest.label()).to_uppercase();
        json!({"env": words.replace(|it: char| !it.is_ascii_alphanumeric(), "_")})
    };
    let mut json = json!(manifest);
    let mut pointers = Vec::new();
    if let Manifest::Api(api) = manifest {
        for (place, backend) in api.clone().backends_mut() {
            pointers.extend(
                backend
                    .auth
                    .secret_mut()
                    .map(|(field, _)| (place.clone(), format!("/{place}.{field}").replace('.', "/"))),
            );
        }
    }
    for index in 0..json["credentials"].as_array().map_or(0, Vec::len) {
        pointers.push((format!("secret {}", index + 1), format!("/credentials/{index}/client_secret")));
    }
    for (place, pointer) in pointers {
        json.pointer_mut(&pointer).into_iter().filter(|it| it.is_string()).for_each(|secret| *secret = name(&place));
    }
    json
}
