//! Translates Synapse mediators into our policies.

mod budget;
mod built_in;
mod context;
mod control;
mod payload;
mod property;
mod source;
mod target;
mod text;
mod xpath;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::LazyLock;

use drawgate_model::manifest::{Policy, Sequence};
use drawgate_model::{HttpUrl, Name, name_key};
use roxmltree::Node;
use serde_json::{Value, json};

pub(crate) use budget::Budget;
pub(crate) use built_in::template as built_in_template;
pub(crate) use source::Source;
use text::Text;
pub(crate) use text::quoted;

use crate::finding::{Findings, Place};

/// How the log line of a stand-in begins.
pub(crate) const NOT_TRANSLATED: &str = "not translated: ";
/// What a mediator costs beside its bytes.
const MEDIATOR_COST: usize = 500;
const DEEPEST: usize = 40;
/// The variable that says that a response or fault flow has ended early.
const SENT: &str = "p_sent_";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Request,
    Response,
    Fault,
}

/// One item of a flow.
#[derive(Clone)]
pub(crate) enum Step {
    Mediators(Rc<Source>),
    /// Policies of ours, as they are.
    Own(Rc<[Value]>),
    /// What an endpoint's URL has from its first variable or its query on.
    Target(String, Place),
}

/// A backend like the API's own, but for one thing.
#[derive(Clone, PartialEq)]
pub(crate) enum Variation {
    Url(HttpUrl),
    Auth(Value),
}

/// What all the flows of one API share.
pub(crate) struct Translator<'t> {
    /// Sequences that `<sequence key>` may name.
    sources: BTreeMap<String, Rc<Source>>,
    catalog: &'t crate::Catalog,
    has_dynamic_endpoint: bool,
    is_soap: bool,
    pub findings: Findings,
    pub variations: Vec<Variation>,
    /// Each property that some flow sets, with its values if all are constants. Unknown during the first pass.
    assigned: Option<Assigned>,
    assigning: Assigned,
    /// The properties that are set with `type="BOOLEAN"`.
    flags: BTreeSet<String>,
    /// What is read of the call as it came, after a mediator may have changed it.
    wanted: BTreeSet<&'static str>,
    budget: Budget,
}

type Assigned = BTreeMap<String, Option<BTreeSet<String>>>;

/// What is known at one point of a flow.
#[derive(Clone, Default)]
struct Known {
    properties: BTreeMap<String, Text>,
    /// The format that the body is to be sent in, and where that was said.
    message_type: Option<(Text, Place)>,
    built: Option<payload::Built>,
    headers: BTreeSet<String>,
    has_ended: bool,
    may_have_ended: bool,
    /// The method or the target may have been changed.
    is_rewritten: bool,
}

struct Flow<'f, 't> {
    shared: &'f mut Translator<'t>,
    stage: Stage,
    parameters: &'f [String],
    known: Known,
    source: Rc<Source>,
    place: Place,
    depth: usize,
}

/// The error is why a mediator cannot be translated.
type Outcome<T = Vec<Value>> = Result<T, String>;

/// Stands where something could not be translated, so that no call passes with it left undone.
pub(crate) fn stand_in(place: &Place, why: &str) -> Vec<Value> {
    let line = text::literal(&format!("{NOT_TRANSLATED}{place}: {why}"));
    vec![json!({"log": line}), json!({"respond": {"status": 501, "json": {"error": "this API is not finished"}}})]
}

impl<'t> Translator<'t> {
    pub(crate) fn new(
        sources: BTreeMap<String, Rc<Source>>,
        catalog: &'t crate::Catalog,
        has_dynamic_endpoint: bool,
        is_soap: bool,
    ) -> Self {
        let (findings, variations, assigned, assigning, flags, wanted, budget) = Default::default();
        Self {
            sources,
            catalog,
            has_dynamic_endpoint,
            is_soap,
            findings,
            variations,
            assigned,
            assigning,
            flags,
            wanted,
            budget,
        }
    }
    /// Each flow is its stage, the path parameters that it sees, and its steps.
    pub(crate) fn translate(
        &mut self,
        flows: &[(Stage, Vec<String>, Vec<Step>)],
        budget: Budget,
    ) -> Result<Vec<Vec<Value>>, drawgate_document::Fault> {
        let mut translated = Vec::new();
        // A flow may read what a later one sets, so the first pass only learns the properties.
        for _ in 0..2 {
            (self.findings, self.variations, self.budget) = (Findings::default(), Vec::new(), budget);
            translated = flows.iter().map(|(stage, parameters, steps)| self.flow(*stage, parameters, steps)).collect();
            self.assigned = Some(std::mem::take(&mut self.assigning));
            if !self.budget.spend(0) {
                return Err(Budget::fault());
            }
        }
        // Each round frees what only the last one's variables read. What is left over does no harm.
        (0..8).all(|_| remove_unread(&mut translated));
        Ok(translated)
    }

    fn flow(&mut self, stage: Stage, parameters: &[String], steps: &[Step]) -> Vec<Value> {
        let (known, source, place, depth) = Default::default();
        let (mut flow, mut policies) =
            (Flow { shared: self, stage, parameters, known, source, place, depth }, Vec::new());
        for step in steps {
            let (before, may_have_ended) = (policies.len(), flow.known.may_have_ended);
            match step {
                _ if flow.known.has_ended || !flow.shared.budget.spend(MEDIATOR_COST) => break,
                Step::Own(own) => {
                    flow.shared.budget.spend_on(own);
                    policies.extend(flow.convert().into_iter().chain(own.iter().cloned()));
                }
                Step::Mediators(source) => policies.extend(flow.sequence(source)),

                Step::Target(tail, place) => {
                    flow.place = place.clone();
                    flow.shared.budget.spend(tail.len());
                    let outcome = flow.endpoint_tail(tail);
                    policies.extend(flow.or_stand_in(outcome));
                }
            }
            flow.guard(&mut policies, before, may_have_ended);
        }
        let (before, may_have_ended) = (policies.len(), flow.known.may_have_ended);
        policies.extend(flow.convert());
        flow.guard(&mut policies, before, may_have_ended);
        // WSO2 answers the errors of authentication and throttling without the API's fault flow.
        if stage == Stage::Fault && !policies.is_empty() && steps.iter().all(|step| !matches!(step, Step::Own(_))) {
            return vec![only_when("error.code.startsWith('backend-')", policies)];
        }
        policies
    }

    fn own_sequence(&self, name: &str) -> Option<Value> {
        let found = self.catalog.sequences.iter().find(|it| it.name.key() == name_key(name))?;
        Some(json!({"sequence": found.name}))
    }

    /// The name of the backend for it.
    fn vary(&mut self, variation: Variation) -> String {
        let index = self.variations.iter().position(|it| *it == variation).unwrap_or_else(|| {
            self.variations.push(variation);
            self.variations.len() - 1
        });
        self.variations[index].name()
    }
}

impl Variation {
    /// It follows from the content, so the members of a product do not clash.
    pub(crate) fn name(&self) -> String {
        let (word, content) = match self {
            Self::Url(url) => ("to", url.to_string()),
            Self::Auth(auth) => ("signed-in", auth.to_string()),
        };
        format!("{word}-{}", drawgate_tokens::to_hex(&drawgate_tokens::digest(content.as_bytes())[..4]))
    }
}

impl Flow<'_, '_> {
    fn note(&mut self, text: impl Into<String>) {
        self.shared.findings.note(&self.place, text);
    }

    fn or_stand_in(&mut self, outcome: Outcome) -> Vec<Value> {
        outcome.and_then(checked).unwrap_or_else(|why| {
            self.shared.findings.block(&self.place, &why);
            stand_in(&self.place, &why)
        })
    }

    fn sequence(&mut self, source: &Rc<Source>) -> Vec<Value> {
        if !self.shared.budget.spend(source.len()) {
            return Vec::new();
        }
        let outer = std::mem::replace(&mut self.source, source.clone());
        let policies = match source.parse() {
            Ok(document) => self.list(document.root_element()),
            Err((place, why)) => {
                self.place = place;
                self.or_stand_in(Err(why))
            }
        };
        self.source = outer;
        policies
    }

    fn list(&mut self, parent: Node<'_, '_>) -> Vec<Value> {
        let mut policies = Vec::new();
        self.depth += 1;
        for mediator in parent.children().filter(Node::is_element) {
            if self.known.has_ended || !self.shared.budget.spend(MEDIATOR_COST) {
                break;
            }
            let (before, may_have_ended) = (policies.len(), self.known.may_have_ended);
            let (place, outcome) = (self.source.place_of(mediator), self.mediator(mediator));
            self.place = place;
            let made = self.or_stand_in(outcome);
            self.shared.budget.spend_on(&made);
            policies.extend(made);
            self.guard(&mut policies, before, may_have_ended);
        }
        self.depth -= 1;
        policies
    }

    /// Skips what comes after a branch that has sent the reply on.
    fn guard(&self, policies: &mut Vec<Value>, from: usize, may_have_ended: bool) {
        if may_have_ended && policies.len() > from {
            let later = policies.split_off(from);
            policies.push(only_when(&format!("vars.{SENT} == null"), later));
        }
    }

    fn mediator(&mut self, node: Node<'_, '_>) -> Outcome {
        self.place = self.source.place_of(node);
        if self.depth > DEEPEST {
            return Err(format!("mediators may nest {DEEPEST} deep"));
        }
        if node.has_attribute("onError") {
            return Err("`onError` has no counterpart; a failure runs the API's fault flow".into());
        }
        match node.tag_name().name() {
            "property" | "variable" => self.property(node),
            "header" => self.header(node),
            "rewrite" => self.rewrite(node),
            "payloadFactory" => self.payload_factory(node),
            "makefault" => self.make_fault(node),
            "filter" => self.filter(node),
            "switch" => self.switch(node),
            "log" => Ok(self.log(node)),
            "respond" => self.respond(),
            "send" => self.send(node),
            "sequence" if let Some(key) = node.attribute("key") => self.named_sequence(key),
            "sequence" | "propertyGroup" => Ok(self.list(node)),
            name @ ("in" | "out") if (name == "in") == (self.stage == Stage::Request) => Ok(self.list(node)),
            "in" | "out" => Ok(Vec::new()),
            "class" => self.class(node),
            "description" => Ok(Vec::new()),
            "script" => Err("a script cannot be run".into()),
            other => Err(format!("the mediator <{other:.40}> has no counterpart")),
        }
    }
}

fn only_when(condition: &str, mut policies: Vec<Value>) -> Value {
    match &mut policies[..] {
        [only] if only.get("when").is_none() => {
            only["when"] = condition.into();
            only.take()
        }
        _ => json!({"choose": [{"when": condition, "then": policies}]}),
    }
}

/// Compiles the policies, so that a fault is found while its line is still known.
fn checked(policies: Vec<Value>) -> Outcome {
    for policy in policies.iter().filter(|policy| policy.get("sequence").is_none()) {
        let mut shallow = policy.clone();
        shallow
            .get_mut("choose")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(|it| it["then"] = json!([]));
        let policy: Policy = serde_json::from_value(shallow).map_err(|error| error.to_string())?;
        let (description, team, parameters, annotations) = Default::default();
        let alone = Sequence {
            shared_with: None,
            name: Name::built_in("alone"),
            description,
            team,
            parameters,
            annotations,
            policies: vec![policy],
        };
        drawgate_mediation::check_sequence(&alone, &[]).map_err(|fault| fault.message)?;
    }
    Ok(policies)
}

/// Removes the variables that were folded into their uses. True if there were some.
fn remove_unread(flows: &mut [Vec<Value>]) -> bool {
    fn retain(policies: &mut Vec<Value>, read: &BTreeSet<&str>) {
        for policy in policies.iter_mut() {
            for branch in policy.get_mut("choose").and_then(Value::as_array_mut).into_iter().flatten() {
                branch["then"].as_array_mut().into_iter().for_each(|then| retain(then, read));
            }
        }
        let is_empty = |branches: &Vec<Value>| branches.iter().all(|branch| branch["then"] == json!([]));
        policies.retain(|policy| match policy["set-var"]["name"].as_str() {
            Some(name) => read.contains(name) || !name.starts_with(context::VARIABLE_PREFIX),
            None => !policy["choose"].as_array().is_some_and(is_empty),
        });
    }
    static READ: LazyLock<Option<regex::Regex>> = LazyLock::new(|| regex::Regex::new(r"vars\.[A-Za-z0-9_]+").ok());
    let before = json!(flows).to_string();
    // A sequence of ours may read any of them.
    if before.contains("{\"sequence\":") {
        return false;
    }
    let read = READ.iter().flat_map(|it| it.find_iter(&before)).map(|found| &found.as_str()["vars.".len()..]).collect();
    flows.iter_mut().for_each(|policies| retain(policies, &read));
    json!(flows).to_string().len() < before.len()
}

fn child<'d, 't>(node: Node<'d, 't>, name: &str) -> Option<Node<'d, 't>> {
    children(node, name).next()
}

fn children<'d, 't>(node: Node<'d, 't>, name: &str) -> impl Iterator<Item = Node<'d, 't>> {
    node.children().filter(move |child| child.is_element() && child.tag_name().name() == name)
}
