//! An API or a product as a manifest, with what it needs beside it.

use drawgate_document::{Fault, excerpt};
use drawgate_model::manifest::{Api, DEFAULT, Kind, Manifest, Placement};
use drawgate_model::name_key;
use serde_json::{Map, Value, json};

use super::{Catalog, Translation, certificates, endpoints, flows, operations, security, tiers};
use crate::finding::{Findings, Place};
use crate::loose::{Loose, without_nulls};
use crate::project::{Project, TierLevel};
use crate::synapse::Step;
use crate::view;

/// An API while it is being translated.
pub(super) struct Work<'w> {
    pub project: &'w Project,
    pub data: &'w Value,
    pub catalog: &'w Catalog,
    /// The manifest so far.
    pub api: Value,
    /// Other manifests, and the findings.
    pub out: Translation,
    /// Policies that keep what WSO2 checks before any mediation.
    pub checks: Vec<Value>,
    /// The last step of every request flow.
    pub tail: Option<Step>,
}

impl Work<'_> {
    pub(super) fn note(&mut self, field: &str, text: impl Into<String>) {
        self.out.findings.note(&self.project.place(field), text);
    }

    pub(super) fn block(&mut self, field: &str, text: impl Into<String>) {
        self.out.findings.block(&self.project.place(field), text);
    }

    pub(super) fn limits(&mut self, field: &str, tier: &Value) -> Vec<Value> {
        let limits = tier.text().map(|name| tiers::limits(self.catalog, TierLevel::Advanced, &name)).transpose();
        limits.inspect_err(|why| self.block(field, why)).ok().flatten().unwrap_or_default()
    }

    pub(super) fn has_plan(&mut self, name: &str) -> Result<Result<(), String>, Fault> {
        tiers::plan(name, &self.project.tiers, self.catalog, &mut self.out)
    }

    fn plans(&mut self) -> Result<(), Fault> {
        let (mut named, mut plans) = (self.data["policies"].words(), Vec::new());
        if named.is_empty() || named.iter().any(|it| it == "DefaultSubscriptionless") {
            self.note("policies", "callers need a subscription here, though WSO2 makes them unasked for this API");
            named.extend(named.is_empty().then(|| "DefaultSubscriptionless".into()));
        }
        for name in named {
            match self.has_plan(&name)? {
                Ok(()) => plans.push(name),
                Err(why) => self.block("policies", why),
            }
        }
        self.api["plans"] = plans.into();
        self.api["limits"] = self.limits("apiThrottlingPolicy", &self.data["apiThrottlingPolicy"]).into();
        Ok(())
    }

    fn state(&mut self) -> Result<(), Fault> {
        let state = self.data["lifeCycleStatus"]
            .text()
            .unwrap_or("CREATED".into())
            .to_lowercase()
            .replace("pre-released", "prototyped");
        if state == "prototyped" {
            self.note(
                "lifeCycleStatus",
                "a prototype answers from the examples in its description; it calls no backend, and runs no mock script",
            );
        } else if !self.data["endpointImplementationType"].is("ENDPOINT") {
            self.block(
                "endpointImplementationType",
                "mock scripts cannot be run; a prototype answers from its examples",
            );
        }
        match serde_json::from_value::<drawgate_model::manifest::State>(state.as_str().into()) {
            Ok(_) => self.api["state"] = state.into(),
            Err(_) => {
                self.block("lifeCycleStatus", format!("the state `{}` is of a lifecycle of your own", excerpt(&state)))
            }
        }
        let mut environments = Map::new();
        for deployment in self.project.deployments.iter().flatten() {
            let name = deployment["deploymentEnvironment"].text().filter(|name| name != "Production and Sandbox");
            let name = name.filter(|name| name_key(name) != DEFAULT).unwrap_or(DEFAULT.into());
            if !self.catalog.environments.contains(&name_key(&name)) && !environments.contains_key(&name) {
                self.out.add(Kind::Environment, json!({"name": name}))?;
                self.note(
                    "",
                    format!("the environment `{name}` is new, and needs a gateway with `gateway.environment`"),
                );
            }
            // WSO2 answers under any host for its stock vhost.
            let host = deployment["deploymentVhost"].text().filter(|host| host != "localhost");
            environments.insert(name, without_nulls(json!({"hosts": host.map(|host| [host])})));
        }
        if environments.is_empty() {
            let is_held_back = self.project.deployments.is_some();
            environments.insert(DEFAULT.into(), without_nulls(json!({"deploy": is_held_back.then_some(false)})));
        }
        self.api["environments"] = environments.into();
        Ok(())
    }

    fn edge(&mut self) {
        let cors = &self.data["corsConfiguration"];
        let origins = cors["accessControlAllowOrigins"].words();
        let is_for_all = origins.iter().any(|it| it == "*");
        if !cors["corsConfigurationEnabled"].flag() {
            self.api["cors"] = json!({"origins": ["*"], "headers": ["SOAPAction"]});
        } else if !origins.is_empty() {
            let has_credentials = cors["accessControlAllowCredentials"].flag();
            if has_credentials && is_for_all {
                self.note("corsConfiguration", "with the origin `*`, browsers may not send cookies; name each origin");
            }
            let headers = cors["accessControlAllowHeaders"]
                .words()
                .into_iter()
                .filter(|it| it.parse::<drawgate_model::HeaderField>().is_ok());
            self.api["cors"] = json!({
                "origins": origins,
                "methods": cors["accessControlAllowMethods"],
                "headers": headers.chain(["Content-Type".into()]).collect::<Vec<_>>(),
                "credentials": has_credentials && !is_for_all,
            });
        }
        if self.data["responseCachingEnabled"].flag() {
            self.note("responseCachingEnabled", "only replies to GET are cached, and `Cache-Control` is obeyed");
            self.api["cache"] = json!({"ttl": format!("{}s", self.data["cacheTimeout"])});
        }
    }

    fn description(&mut self) -> Option<Value> {
        let read =
            self.project.definition.as_ref().map(|it| drawgate_openapi::Description::read(it).map(|_| it.clone()));
        let read =
            read.and_then(|it| it.inspect_err(|why| self.note("", format!("the description is left out: {why}"))).ok());
        if self.data["enableSchemaValidation"].flag() {
            match read {
                Some(_) => self.note("enableSchemaValidation", "requests are validated, and replies are not"),
                None => self.block("enableSchemaValidation", "there is no OpenAPI description to validate against"),
            }
            self.api["validate"] = read.is_some().into();
        }
        read
    }

    fn listing(&mut self) {
        let (fit, unfit): (Vec<_>, Vec<_>) = [&self.data["tags"], &self.data["categories"]]
            .into_iter()
            .flat_map(Loose::words)
            .enumerate()
            .partition(|(index, tag)| *index < 20 && tag.parse::<drawgate_model::manifest::Tag>().is_ok());
        self.api["tags"] = fit.into_iter().map(|(_, tag)| tag).collect();
        let others = [
            (!unfit.is_empty(), "tags", "an API has 20 tags of up to 50 characters; the rest are left out"),
            (
                self.data["accessControl"] == "RESTRICTED",
                "accessControl",
                "its team manages it, whatever their roles; see `--team`",
            ),
            (
                self.data["monetization"]["enabled"].flag(),
                "monetization",
                "nothing is billed; `drawgate stats` prints the usage",
            ),
        ];
        others.into_iter().filter(|(holds, ..)| *holds).for_each(|(_, field, text)| self.note(field, text));
        if self.data["advertiseInfo"]["advertised"].flag() {
            self.block("advertiseInfo", "an API that is only advertised has no counterpart");
        }
        if let Some(subtype) = self.data["subtypeConfiguration"]["subtype"].text() {
            self.block("subtypeConfiguration", format!("the subtype {} has no counterpart", excerpt(&subtype)));
        }
    }
}

/// The API alone, as the project says it.
fn plain(project: &Project, catalog: &Catalog) -> Result<(Api, Translation), Fault> {
    let data = &project.data;
    let api = without_nulls(json!({
        "name": data["name"],
        "version": data["version"],
        "context": data["context"],
        "description": data["description"],
        "team": catalog.team,
        "default_version": data["isDefaultVersion"],
    }));
    let out = Translation { manifests: Vec::new(), findings: project.findings.clone() };
    let mut work = Work { project, data, catalog, api, out, checks: Vec::new(), tail: None };
    work.state()?;
    work.plans()?;
    work.listing();
    work.edge();
    let description = work.description();
    security::translate(&mut work)?;
    endpoints::translate(&mut work)?;
    certificates::of_clients(&mut work)?;
    let operations = operations::translate(&mut work);
    let templates = flows::translate(&mut work, operations)?;

    let Manifest::Api(mut api) = super::manifest(Kind::Api, work.api)? else {
        return Err(Fault::new("expected an API"));
    };
    flows::check(&mut api, project, catalog, &mut work.out.findings)?;
    (api.openapi, api.documents, api.logo, api.annotations) =
        (description, project.documents.clone(), project.logo.clone(), templates);
    Ok((api, work.out))
}

pub(super) fn translate(
    project: &Project,
    catalog: &Catalog,
    present: Option<&Api>,
    all: &mut Translation,
) -> Result<(), Fault> {
    let (mut api, Translation { manifests, mut findings }) = plain(project, catalog)?;
    if let Some(present) = project.own.as_ref().or(present) {
        let shown = Project::of(&view::of(present, catalog), view::templates(present), project.definition.clone())?;
        let (before, known) = plain(&shown, catalog)?;
        let has_ours = |data: &Value| data.to_string().contains(&format!("\"policyName\":\"{}\"", flows::OWN_POLICY));
        if has_ours(&shown.data) && !has_ours(&project.data) {
            findings.note(
                &project.place("operations"),
                "its policies take the place of those that were written in Drawgate",
            );
        }
        api = view::merged(&before, api, present)?;
        api.environments.retain(|name, it| catalog.environments.contains(&name.key()) || it.deploy.is_none());
        findings = remaining(findings, &known.findings, &api);
    }
    view::keep(&project.data, &mut api, catalog);
    all.manifests.extend(manifests);
    findings.0.into_iter().for_each(|finding| all.findings.add(finding));
    if all.is_held() {
        api.state = None;
        api.environments.values_mut().for_each(|placement: &mut Placement| placement.deploy = Some(false));
    }
    all.manifests.push(Manifest::Api(api));
    Ok(())
}

/// What someone has finished by hand here holds the API back no longer.
fn remaining(mut findings: Findings, known: &Findings, merged: &Api) -> Findings {
    match flows::stand_ins(merged).first() {
        None => findings.0.retain(|finding| !finding.blocks || !known.blockers().any(|it| it.text == finding.text)),
        Some(line) if findings.blockers().next().is_none() => findings.block(&Place::file("the API's policies"), *line),
        Some(_) => {}
    }
    findings
}
