//! Finds the policies and sequences that an API names, and puts their translations in place.

use std::collections::BTreeMap;
use std::rc::Rc;

use drawgate_document::{Fault, excerpt};
use drawgate_model::manifest::policy::Step as Own;
use drawgate_model::manifest::{Annotations, Api, Policies, Policy};
use drawgate_router::Template;
use serde_json::{Map, Value, json};

use super::Catalog;
use super::api::Work;
use super::endpoints::{self, KINDS, NO_URL};
use super::operations::Translated;
use crate::finding::{Findings, Place};
use crate::loose::{Loose, read_data, to_json};
use crate::project::{FLOWS, Project};
use crate::synapse::{self, Budget, NOT_TRANSLATED, Source, Stage, Step, Translator, Variation, stand_in};
use crate::view::FILE_PREFIX;

/// How an API object shows policies that were written here. Its parameter `policies` has them as a text of JSON.
pub(crate) const OWN_POLICY: &str = "drawgate";
const STAGES: [(Stage, &str); 3] = [(Stage::Request, "IN"), (Stage::Response, "OUT"), (Stage::Fault, "FAULT")];

/// The path of a policy's files, without their ends.
pub(crate) fn policy_stem(name: &str, version: &str) -> String {
    format!("Policies/{name}_{version}")
}

/// What the stand-ins among its policies say, each once.
pub(crate) fn stand_ins(api: &Api) -> Vec<&str> {
    fn lines(policy: &Policy) -> Vec<&str> {
        match &policy.step {
            Own::Log(line) if line.starts_with(NOT_TRANSLATED) => vec![line],
            Own::Choose(branches) => branches.iter().flat_map(|branch| &branch.then).flat_map(lines).collect(),
            _ => Vec::new(),
        }
    }
    api.all_policies().flat_map(lines).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

pub(crate) fn is_unfinished(api: &Api) -> bool {
    !stand_ins(api).is_empty()
}

struct Library<'l> {
    project: &'l Project,
    catalog: &'l Catalog,
    sequences: BTreeMap<String, Rc<Source>>,
    /// The same use of a policy on many operations is filled in once.
    filled: BTreeMap<String, Step>,
    findings: Findings,
    budget: Budget,
}

impl Library<'_> {
    fn own_sequence(&mut self, name: &str, with: &Value, place: &Place) -> Option<Step> {
        let found = self.catalog.sequences.iter().find(|it| it.name.key() == drawgate_model::name_key(name))?;
        self.findings.note(place, format!("the Sequence `{}` takes the place of WSO2's", found.name));
        let text = |value: &Value| value.as_str().map_or(value.clone(), |text| text.replace("${", "$${").into());
        let with: Map<_, _> =
            found.parameters.keys().filter_map(|name| Some((name.clone(), text(with.get(name)?)))).collect();
        Some(Step::Own([json!({"sequence": {"name": found.name, "with": with}})].into()))
    }

    fn policy(&mut self, used: &Value, place: &Place) -> Step {
        let (name, files) = (used["policyName"].text().unwrap_or_default(), &self.project.mediation);
        let failed = |why: String| Step::Mediators(Rc::new(Source::failed(place.clone(), why)));
        if !self.budget.spend(0) {
            return failed(String::new());
        }
        if name == OWN_POLICY {
            let listed = used["parameters"]["policies"]["json"].unpacked();
            return match serde_json::from_value::<Vec<Policy>>(listed) {
                Ok(policies) => Step::Own(policies.iter().map(|policy| json!(policy)).collect()),
                Err(why) => failed(format!("`policies` is no list of policies: {}", excerpt(&why.to_string()))),
            };
        }
        let stem = policy_stem(&name, &used["policyVersion"].text().unwrap_or("v1".into()));
        let stem =
            [stem, format!("Policies/{name}")].into_iter().find(|stem| files.contains_key(&format!("{stem}.j2")));
        let Some(stem) = stem else {
            let stock = synapse::built_in_template(&name)
                .map(|xml| Source::filled("", xml, used["parameters"].as_object().unwrap_or(&Map::new())));
            let missing = || {
                failed(format!("the policy `{}` is not in the project, and no Sequence has its name", excerpt(&name)))
            };
            let stock = stock.map(|source| Step::Mediators(Rc::new(source.standing_at(place))));
            return self.own_sequence(&name, &used["parameters"], place).or(stock).unwrap_or_else(missing);
        };
        let specification =
            ["yaml", "yml", "json"].into_iter().find_map(|end| files.get_key_value(&format!("{stem}.{end}")));
        self.budget.spend(specification.map_or(0, |(_, text)| text.len()));
        let attributes = match specification.map(|(file, text)| read_data(file, text.as_bytes())).transpose() {
            Ok(node) => node.map(|node| to_json(&node)["policyAttributes"].clone()).unwrap_or_default(),
            Err(fault) => return failed(fault.to_string()),
        };
        let mut parameters: Map<_, _> =
            attributes.list().iter().filter_map(|it| Some((it["name"].text()?, it["defaultValue"].clone()))).collect();
        parameters.extend(used["parameters"].as_object().cloned().unwrap_or_default());
        for name in attributes.list().iter().filter(|it| it["type"].is("Integer")).filter_map(|it| it["name"].text()) {
            let number = parameters.get(&name).and_then(|it| it.text()?.parse::<i64>().ok());
            parameters.extend(number.map(|number| (name, number.into())));
        }
        let (file, parameters) = (format!("{stem}.j2"), Value::from(parameters));
        self.own_sequence(&name, &parameters, place).unwrap_or_else(|| {
            let fill = || {
                let source = Source::filled(&file, &files[&file], parameters.as_object().unwrap_or(&Map::new()));
                self.budget.spend(files[&file].len() + source.len());
                Step::Mediators(Rc::new(source))
            };
            self.filled.entry(format!("{file} {parameters}")).or_insert_with(fill).clone()
        })
    }

    fn sequence(&mut self, name: &str, flow: &str, place: &Place) -> Step {
        let stock = || {
            synapse::built_in_template(name).map(|xml| Rc::new(Source::filled("", xml, &Map::new()).standing_at(place)))
        };
        let missing = || {
            Rc::new(Source::failed(place.clone(), format!("the sequence `{}` is not in the project", excerpt(name))))
        };
        // Each flow has a folder, and so names, of its own.
        let of_flow = self.sequences.get(&format!("{}-sequence/{name}", flow.to_lowercase()));
        let source = of_flow.or(self.sequences.get(name)).cloned().or_else(stock).unwrap_or_else(missing);
        self.own_sequence(name, &Value::Null, place).unwrap_or(Step::Mediators(source))
    }

    fn steps(&mut self, listed: &Value, field: &str) -> Vec<Step> {
        let place = |index: usize| self.project.place(&format!("{field}[{index}]"));
        let placed: Vec<_> = listed.list().iter().enumerate().map(|(index, used)| (used, place(index))).collect();
        placed.into_iter().map(|(used, place)| self.policy(used, &place)).collect()
    }
}

/// Gives the annotations that keep the templates, for an export and for later changes.
pub(super) fn translate(work: &mut Work<'_>, operations: Vec<Translated<'_>>) -> Result<Annotations, Fault> {
    let (project, catalog, data) = (work.project, work.catalog, work.data);
    let mut library = Library {
        project,
        catalog,
        sequences: BTreeMap::new(),
        filled: BTreeMap::new(),
        findings: Findings::default(),
        budget: Budget::default(),
    };
    for (path, xml) in project.mediation.iter().filter(|(path, _)| path.ends_with(".xml")) {
        let source = Rc::new(Source::plain(path, xml));
        let stem = path.rsplit('/').next().unwrap_or_default().trim_end_matches(".xml").to_owned();
        let folder = path.split('/').nth(1).unwrap_or_default();
        let names = [stem].into_iter().chain(source.name()).flat_map(|name| [format!("{folder}/{name}"), name]);
        library.sequences.extend(names.map(|name| (name, source.clone())));
    }
    let parameters = |it: &Translated<'_>| {
        Template::parse(it.operation["path"].as_str().unwrap_or_default())
            .map(|it| it.parameters().to_vec())
            .unwrap_or_default()
    };

    // Each flow, and whose it is: an operation's by its index, or the API's.
    let (mut flows, mut owners) = (Vec::new(), Vec::new());
    for (name, (stage, older_name)) in FLOWS.into_iter().zip(STAGES) {
        let named = data["mediationPolicies"]
            .list()
            .iter()
            .filter(|it| it["type"] == older_name)
            .filter_map(|it| it["name"].text());
        let mut shared: Vec<_> =
            named.map(|name| library.sequence(&name, older_name, &project.place("mediationPolicies"))).collect();
        shared.extend(library.steps(&data["apiPolicies"][name], &format!("apiPolicies.{name}")));
        let tail = Vec::from_iter(work.tail.clone().filter(|_| stage == Stage::Request));
        let own = operations.iter().map(|it| {
            library.steps(&it.written["operationPolicies"][name], &format!("{}.operationPolicies.{name}", it.field))
        });
        let own: Vec<_> = own.collect();
        let has_checks = stage == Stage::Request && operations.iter().any(|it| !it.checks.is_empty());
        // Ours stay where they were written. WSO2's run before the operation's in every flow, and share its state.
        let is_ours = |step: &Step| matches!(step, Step::Own(_));
        let stays = shared.iter().chain(&tail).all(is_ours) || (own.iter().all(Vec::is_empty) && !has_checks);
        if stays {
            flows.push((
                stage,
                operations.iter().flat_map(parameters).collect(),
                [shared.clone(), tail.clone()].concat(),
            ));
            owners.push((name, None));
        }
        if !library.budget.spend(if stays { 0 } else { (shared.len() + tail.len()) * own.len() * size_of::<Step>() }) {
            return Err(Budget::fault());
        }
        for (index, own) in own.into_iter().enumerate() {
            flows.push((
                stage,
                parameters(&operations[index]),
                if stays { own } else { [shared.clone(), own, tail.clone()].concat() },
            ));
            owners.push((name, Some(index)));
        }
    }
    let mut translator = Translator::new(
        library.sequences,
        catalog,
        endpoints::config(work)["endpoint_type"].is("default"),
        data["type"] == "SOAP",
    );
    let translated = translator.translate(&flows, library.budget)?;

    let unfinished = work.out.findings.blockers().flat_map(|it| stand_in(&it.place, &it.text)).take(20);
    work.api["policies"] = json!({"request": unfinished.chain(work.checks.drain(..)).collect::<Vec<_>>()});
    let with_checks = |Translated { mut operation, checks, .. }: Translated<'_>| {
        operation["policies"] = json!({"request": checks});
        operation
    };
    work.api["operations"] = operations.into_iter().map(with_checks).collect();
    for ((flow, owner), policies) in owners.into_iter().zip(translated) {
        let holder = match owner {
            Some(index) => &mut work.api["operations"][index],
            None => &mut work.api,
        };
        holder["policies"][flow] = [holder["policies"][flow].list(), &policies].concat().into();
    }
    add_variations(work, &translator.variations);
    library.findings.0.into_iter().chain(translator.findings.0).for_each(|finding| work.out.findings.add(finding));

    let is_used = |path: &str| {
        !path.starts_with("Policies/")
            || library.filled.keys().any(|used| used.starts_with(&path[..=path.rfind('.').unwrap_or(0)]))
    };
    for path in
        project.mediation.keys().filter(|path| path.ends_with(".xml") && data["mediationPolicies"].list().is_empty())
    {
        work.out
            .findings
            .note(&Place::file(path), "the API names no sequence for a flow, so this runs only if a policy calls it");
    }
    Ok(project
        .mediation
        .iter()
        .filter(|(path, _)| is_used(path))
        .map(|(path, text)| (format!("{FILE_PREFIX}{path}"), text.clone()))
        .collect())
}

fn add_variations(work: &mut Work<'_>, variations: &[Variation]) {
    for (kind, usual, named) in KINDS {
        for variation in variations {
            let Some(mut backend) = work.api.get(usual).cloned() else { continue };
            backend["limits"] = json!([]);
            match variation {
                Variation::Url(url) => backend["url"] = json!(url),
                Variation::Auth(_) if backend.get("auth").is_some() => {
                    work.block(
                        "endpointConfig",
                        format!("the {kind} endpoint has security of its own, so a policy cannot add a secret"),
                    );
                }
                Variation::Auth(auth) => backend["auth"] = auth.clone(),
            }
            work.api[named][variation.name()] = backend;
        }
        if work.api[usual]["url"] == NO_URL {
            work.api[usual] = Value::Null;
        }
    }
    if endpoints::config(work)["endpoint_type"].is("default") && !work.project.endpoint_certificates.is_empty() {
        work.note("endpointConfig", "give each of the named `backends` its `tls.ca`");
    }
}

/// Each mediator has been compiled alone. What fails only together holds the API back, and is not refused.
pub(super) fn check(api: &mut Api, project: &Project, catalog: &Catalog, findings: &mut Findings) -> Result<(), Fault> {
    if api.is_product() {
        return Ok(());
    }
    let Err(fault) = drawgate_mediation::Program::compile(api, &catalog.sequences) else { return Ok(()) };
    let (place, why) =
        (project.place("operations"), format!("its translated policies do not fit together: {}", fault.message));
    findings.block(&place, &why);
    api.operations.iter_mut().flatten().for_each(|operation| operation.policies = Policies::default());
    let request =
        serde_json::from_value(stand_in(&place, &why).into()).map_err(|error| Fault::new(error.to_string()))?;
    api.policies = Policies { request, ..Policies::default() };
    Ok(())
}
