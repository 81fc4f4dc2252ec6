//! What apictl exports: API and product projects, applications and throttling policies.

mod attachments;
mod canonical;
mod described;
mod operations;
mod parameters;

use std::collections::BTreeMap;

use drawgate_document::{Fault, Node, parse_one};
use drawgate_model::manifest::{Api, Document, Kind, Manifest};
use drawgate_model::name_key;
use serde_json::Value;

pub(crate) use attachments::{ClientCertificate, EndpointCertificate};
pub(crate) use canonical::canonical;
pub(crate) use operations::{FLOWS, SECURED};
pub use parameters::Parameters;

use crate::files::Files;
use crate::finding::{Findings, Place};
use crate::loose::{Loose, to_json};

/// In our own exports: the API as a manifest, for what WSO2's fields cannot say.
pub(crate) const OWN_FILE: &str = "drawgate";
/// Marks a description that an export made up, for an API that has none.
pub(crate) const MADE_UP: &str = "x-drawgate-generated";

pub struct Export(pub(crate) Content);

pub(crate) enum Content {
    Tier { level: TierLevel, data: Value },
    Project(Box<Project>),
    Application { place: Place, data: Value },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TierLevel {
    Subscription,
    Application,
    Advanced,
}

#[derive(Clone, Default)]
pub(crate) struct Project {
    /// It is the user's own, and in no folder of the project.
    pub parameter_file: Option<String>,
    pub file: String,
    pub written: Option<Node>,
    /// The publisher's API object of 4.x, with every field in its proper type.
    pub data: Value,
    /// The subscription tiers that a project of 3.x spells out.
    pub tiers: Vec<Value>,
    /// None if the project does not say where it is deployed.
    pub deployments: Option<Vec<Value>>,
    pub definition: Option<Value>,
    /// The files under `Policies/` and `Sequences/`, by path.
    pub mediation: BTreeMap<String, String>,
    pub documents: Option<Vec<Document>>,
    pub logo: Option<String>,
    pub endpoint_certificates: Vec<EndpointCertificate>,
    /// None if the project cannot tell which there are.
    pub client_certificates: Option<Vec<ClientCertificate>>,
    pub members: Vec<Project>,
    pub own: Option<Api>,
    pub findings: Findings,
    pub revision: u64,
}

impl Export {
    pub(crate) fn read(files: Files, parameters: Option<&Parameters>) -> Result<Self, Fault> {
        let Some((file, node)) = files.data("application")?.filter(|_| files.metadata("api").is_none()) else {
            return Project::read(files, parameters, true).map(|project| Self(Content::Project(Box::new(project))));
        };
        let data = to_json(&node);
        if data["applicationInfo"]["name"].text().is_none() {
            return Err(Fault::in_field("data.applicationInfo.name", "is missing").in_file(file));
        }
        Ok(Self(Content::Application { place: Place::file(file), data }))
    }

    pub(crate) fn tier(file: &Value) -> Result<Self, Fault> {
        let level = match file["subtype"].text().unwrap_or_default().to_lowercase().as_str() {
            "subscription policy" => TierLevel::Subscription,
            "application policy" => TierLevel::Application,
            "advanced policy" => TierLevel::Advanced,
            _ => {
                return Err(Fault::in_field(
                    "subtype",
                    "only subscription, application and advanced policies can be translated",
                ));
            }
        };
        match file["data"]["policyName"].text() {
            Some(_) => Ok(Self(Content::Tier { level, data: file["data"].clone() })),
            None => Err(Fault::in_field("data.policyName", "is missing")),
        }
    }

    /// Whether it is a product or an application.
    pub fn refers_to_apis(&self) -> bool {
        self.stage() > 1
    }

    /// Each refers only to those of an earlier stage.
    pub(crate) fn stage(&self) -> u8 {
        match &self.0 {
            Content::Tier { .. } => 0,
            Content::Project(project) => 1 + u8::from(project.is_product()),
            Content::Application { .. } => 3,
        }
    }

    /// Of several exports of one API, the one that is deployed counts, and then the latest revision.
    pub(crate) fn weight(&self) -> (bool, u64) {
        let Content::Project(project) = &self.0 else { return (false, 0) };
        (project.deployments.as_ref().is_some_and(|all| !all.is_empty()), project.revision)
    }

    pub fn title(&self) -> String {
        let text = |value: &Value| value.text().unwrap_or_default();
        match &self.0 {
            Content::Tier { level, data } => format!("{level:?} tier {}", text(&data["policyName"])),
            Content::Project(project) => {
                format!("{} {}", if project.is_product() { "Product" } else { "API" }, project.label())
            }
            Content::Application { data, .. } => {
                format!(
                    "Application {}/{}",
                    text(&data["applicationInfo"]["owner"]),
                    text(&data["applicationInfo"]["name"])
                )
            }
        }
    }
}

impl Project {
    pub(crate) const FILE_NAMES: &str = "api.yaml, api_product.yaml or Meta-information/api.yaml";

    /// An API object that came alone, in a REST call.
    pub(crate) fn of(
        raw: &Value,
        mediation: BTreeMap<String, String>,
        definition: Option<Value>,
    ) -> Result<Self, Fault> {
        let data = canonical(raw, definition.as_ref().unwrap_or(&Value::Null))?;
        Ok(Self { file: "the API".into(), data, mediation, definition, ..Self::default() })
    }

    fn read(mut files: Files, parameters: Option<&Parameters>, may_have_members: bool) -> Result<Self, Fault> {
        let main =
            ["api_product", "api", "Meta-information/api"].into_iter().find_map(|stem| files.data(stem).transpose());
        let (file, node) = main.ok_or_else(|| Fault::new(format!("it has no {}", Self::FILE_NAMES)))??;
        let definition = match files.metadata("Definitions/swagger").or(files.metadata("Meta-information/swagger")) {
            Some((path, bytes)) => {
                Some(drawgate_openapi::to_json(&parse_one(bytes).map_err(|fault| fault.in_file(path))?))
            }
            None => None,
        };
        let (mut raw, definition) = (to_json(&node), definition.filter(|it| it.get(MADE_UP).is_none()));
        if !raw.is_object() {
            return Err(Fault::new("expected an API: a map with `name`, `context` and `version`").in_file(file));
        }
        let mut project = Self {
            tiers: raw["availableTiers"].list().to_vec(),
            revision: raw["revisionId"].number().unwrap_or(0),
            ..Self::default()
        };
        if raw.get("environments").is_some_and(|all| all.words().is_empty()) {
            project.findings.note(&Place::file(&file), "`environments` is empty, so it is deployed nowhere");
        }
        project.deployments = match (files.data("deployment_environments")?, raw.get("environments")) {
            (Some((_, listed)), _) => Some(to_json(&listed).list().to_vec()),
            (None, listed) => listed
                .map(|all| all.words().iter().map(|it| serde_json::json!({"deploymentEnvironment": it})).collect()),
        };
        for path in files.paths_in("Policies/").chain(files.paths_in("Sequences/")) {
            let text = files.text(path)?.unwrap_or_default();
            let variables = parameters.and_then(|it| it.template_variables.as_ref()).filter(|_| path.ends_with(".j2"));
            let expanded = variables
                .map_or_else(|| Ok(text.to_string()), |variables| parameters::expand_template(&text, variables));
            project.mediation.insert(path.into(), expanded.map_err(|fault| fault.in_file(path))?);
        }
        if let Some((path, bytes)) = files.metadata(OWN_FILE) {
            let own = parse_one(bytes)
                .and_then(|node| Manifest::read(node, Some(Kind::Api)))
                .map_err(|it| it.in_file(path))?;
            project.own = if let Manifest::Api(api) = own { Some(api) } else { None };
        }
        project.attach(&files)?;
        for (name, at) in definition.iter().flat_map(described::untranslatable) {
            project.findings.block(&Place::file("the description"), format!("`{name}` of {at} has no counterpart"));
        }
        project.data =
            canonical(&raw, definition.as_ref().unwrap_or(&Value::Null)).map_err(|it| it.at(node.at).in_file(&file))?;
        if let Some(parameters) = parameters {
            raw = project.data.take();
            project.data = parameters.apply(raw, &mut project)?;
            project.parameter_file = Some(parameters.file.clone());
        }
        let mut members = files.take("APIs/");
        let folders: std::collections::BTreeSet<_> =
            members.0.keys().filter_map(|path| Some(path.split_once('/')?.0.to_owned())).collect();
        for folder in folders.iter().filter(|_| may_have_members && project.data.get("apis").is_some()) {
            let (own, member_parameters) =
                (parameters.map(|it| it.of_member(folder)), parameters.map(|it| it.file.clone()));
            let within = |fault: Fault| match &fault.file {
                file if file.is_some() && *file == member_parameters => fault,
                file => Fault { file: Some(format!("APIs/{folder}/{}", file.as_deref().unwrap_or_default())), ..fault },
            };
            let member = Self::read(members.take(&format!("{folder}/")), own.as_ref(), false).map_err(within)?;
            if project.data["apis"].list().iter().any(|listed| name_key(&label(listed)) == name_key(&member.label())) {
                project.members.push(member);
            } else {
                project
                    .findings
                    .note(&Place::file(format!("APIs/{folder}/")), "the product does not name it, so it is left out");
            }
        }
        Ok(Self { file, written: Some(node), definition, ..project })
    }

    pub(crate) fn is_product(&self) -> bool {
        self.data.get("apis").is_some()
    }

    pub(crate) fn label(&self) -> String {
        label(&self.data)
    }

    /// Where a field of the API object is written, or else where the object begins.
    pub(crate) fn place(&self, field: &str) -> Place {
        Place { file: self.file.clone(), line: self.written.as_ref().map(|node| node.locate(field).line) }
    }
}

pub(crate) fn label(api: &Value) -> String {
    ["name", "version"].map(|field| api[field].text().unwrap_or_default()).join(" ")
}
