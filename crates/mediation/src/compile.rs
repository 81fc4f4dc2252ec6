//! Lays policies out as instructions, with branches as jumps and sequences written in.

use std::collections::{BTreeMap, BTreeSet};

use drawgate_document::{Fault, did_you_mean, excerpt};
use drawgate_expr::{Expression, JsonTemplate, Names, Stage};
use drawgate_model::Secret;
use drawgate_model::manifest::policy::{Branch, SequenceFields, Step};
use drawgate_model::manifest::{Policies, Policy, Sequence};

use crate::action::Action;
use crate::program::{Flow, Flows, Instruction, OpenSecret};

const MAX_STEPS_IN_A_FLOW: usize = 500;
const MAX_STEPS: usize = 50_000;
const MAX_NESTED_SEQUENCES: usize = 8;

pub(crate) struct Compiler<'c> {
    pub names: Names,
    pub backends: Vec<String>,
    pub open_secret: OpenSecret<'c>,
    /// The values of the secrets that have been compiled in.
    pub secrets: Vec<Secret>,
    /// The keys of the names of the API's backends, if the API is known.
    known_backends: Option<BTreeSet<String>>,
    sequences: &'c [Sequence],
    /// The sequences around the place being compiled.
    within: Vec<String>,
    steps: Vec<Instruction>,
    steps_in_all: usize,
    /// `vars.NAME` and `calls.NAME`: those that are set, and where each is first read.
    set: BTreeSet<String>,
    read: BTreeMap<String, String>,
}

impl<'c> Compiler<'c> {
    pub(crate) fn new(
        known_backends: Option<BTreeSet<String>>,
        sequences: &'c [Sequence],
        open_secret: OpenSecret<'c>,
    ) -> Self {
        let (names, backends, within, steps, set, read) = Default::default();
        Self {
            names,
            backends,
            known_backends,
            sequences,
            within,
            steps,
            steps_in_all: 0,
            open_secret,
            secrets: Vec::new(),
            set,
            read,
        }
    }

    pub(crate) fn flows(&mut self, policies: &Policies, field: &str) -> Result<Flows, Fault> {
        let mut flow = |policies: &[Policy], stage, name: &str| {
            self.names.begin(stage);
            self.list(policies, &format!("{field}.{name}"))?;
            Ok::<_, Fault>(Flow {
                reads_request_body: self.names.reads_request_body_later,
                reads_request_headers: self.names.reads_request_headers_later,
                touches_body: self.names.reads_response_body
                    || self.steps.iter().any(|step| step.action.touches_body()),
                steps: std::mem::take(&mut self.steps),
            })
        };
        Ok(Flows {
            request: flow(&policies.request, Stage::Request, "request")?,
            response: flow(&policies.response, Stage::Response, "response")?,
            fault: flow(&policies.fault, Stage::Fault, "fault")?,
        })
    }

    pub(crate) fn sequence_alone(&mut self, sequence: &Sequence) -> Result<(), Fault> {
        self.names.begin(Stage::Unknown);
        for (name, default) in &sequence.parameters {
            check_identifier(name)
                .and(JsonTemplate::compile(&default.0, &mut self.names))
                .map_err(|fault| fault.under(name).under("parameters"))?;
        }
        self.names.arguments = sequence.parameters.keys().map(|name| (name.clone(), 0)).collect();
        self.within.push(sequence.name.key());
        self.list(&sequence.policies, "policies")
    }

    pub(crate) fn check_names_are_set(&self) -> Result<(), Fault> {
        self.read.iter().find(|(name, _)| !self.set.contains(*name)).map_or(Ok(()), |(name, field)| {
            Err(Fault::in_field(
                field,
                format!("no policy sets `{name}`{}", did_you_mean(name, self.set.iter().map(String::as_str))),
            ))
        })
    }

    /// The slot that `vars.NAME` or `calls.NAME` is kept in.
    pub(crate) fn define(&mut self, root: &str, name: &str) -> Result<usize, Fault> {
        check_identifier(name)?;
        self.set.insert(format!("{root}.{name}"));
        Ok(Names::slot(if root == "vars" { &mut self.names.variables } else { &mut self.names.calls }, name))
    }

    pub(crate) fn backend(&mut self, name: &drawgate_model::Name) -> Result<usize, Fault> {
        match &self.known_backends {
            Some(known) if !known.contains(&name.key()) => Err(Fault::new(format!(
                "the API's `backends` has no `{name}`{}",
                did_you_mean(name, known.iter().map(String::as_str))
            ))),
            _ => Ok(Names::slot(&mut self.backends, &name.key())),
        }
    }

    fn list(&mut self, policies: &[Policy], field: &str) -> Result<(), Fault> {
        policies.iter().enumerate().try_for_each(|(index, policy)| self.policy(policy, &format!("{field}[{index}]")))
    }

    fn policy(&mut self, policy: &Policy, field: &str) -> Result<(), Fault> {
        let own = format!("{field}.{}", policy.step.name());
        self.guarded(policy.when.as_deref(), field, |compiler| match &policy.step {
            Step::Choose(branches) => compiler.choose(branches, &own),
            Step::Sequence(used) => compiler.sequence(&used.0, &own),
            step => {
                compiler.action(step).map_err(|fault| fault.under(&own)).and_then(|action| compiler.push(action, &own))
            }
        })
    }

    /// What `inner` lays out is skipped unless `when` holds.
    fn guarded(
        &mut self,
        when: Option<&str>,
        field: &str,
        inner: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Some(when) = when else { return inner(self) };
        let (field, at) = (format!("{field}.when"), self.steps.len());
        let condition = Expression::condition(when, &mut self.names).map_err(|why| Fault::in_field(&field, why))?;
        self.push(Action::Jump(at + 1), &field)?;
        inner(self)?;
        self.steps[at].when = Some((condition, self.steps.len()));
        Ok(())
    }

    fn push(&mut self, action: Action, field: &str) -> Result<(), Fault> {
        self.steps_in_all += 1;
        if self.steps.len() >= MAX_STEPS_IN_A_FLOW || self.steps_in_all > MAX_STEPS {
            return Err(Fault::in_field(
                field,
                format!(
                    "with sequences written out, a flow has at most {MAX_STEPS_IN_A_FLOW} steps and an API {MAX_STEPS}"
                ),
            ));
        }
        for name in self.names.read.drain(..) {
            self.read.entry(name).or_insert_with(|| field.into());
        }
        self.steps.push(Instruction { place: field.into(), when: None, action });
        Ok(())
    }

    fn choose(&mut self, branches: &[Branch], field: &str) -> Result<(), Fault> {
        let mut exits = Vec::new();
        for (index, Branch { when, then }) in branches.iter().enumerate() {
            let field = format!("{field}[{index}]");
            if when.is_none() && index + 1 < branches.len() {
                return Err(Fault::in_field(field, "only the last branch may have no `when`"));
            }
            self.guarded(when.as_deref(), &field, |compiler| {
                compiler.list(then, &format!("{field}.then"))?;
                exits.push(compiler.steps.len());
                compiler.push(Action::Jump(0), &field)
            })?;
        }
        let end = self.steps.len();
        exits.into_iter().for_each(|exit| self.steps[exit].action = Action::Jump(end));
        Ok(())
    }

    fn sequence(&mut self, SequenceFields { name, with }: &SequenceFields, field: &str) -> Result<(), Fault> {
        let (sequences, refuse) = (self.sequences, |why: String| Fault::in_field(field, why));
        let sequence = sequences
            .iter()
            .find(|it| it.name.key() == name.key())
            .ok_or_else(|| refuse(format!("there is no Sequence `{name}`")))?;
        if self.within.contains(&name.key()) || self.within.len() == MAX_NESTED_SEQUENCES {
            return Err(refuse(format!("{name} uses itself, or sequences nest more than {MAX_NESTED_SEQUENCES} deep")));
        }
        if let Some(unknown) = with.keys().find(|given| !sequence.parameters.contains_key(*given)) {
            let nearest = did_you_mean(unknown, sequence.parameters.keys().map(String::as_str));
            return Err(refuse(format!("{name} has no parameter `{}`{nearest}", excerpt(unknown))));
        }
        // Also for one with no steps, so that the limit on steps bounds the work of writing sequences out.
        self.push(Action::Jump(self.steps.len() + 1), field)?;
        let mut arguments = BTreeMap::new();
        for (parameter, default) in &sequence.parameters {
            let value = with.get(parameter).or(Some(default).filter(|default| !default.0.is_null()));
            let (value, field) = (
                value.ok_or_else(|| refuse(format!("{name} needs `{parameter}` in `with`")))?,
                format!("{field}.with.{parameter}"),
            );
            let value = JsonTemplate::compile(&value.0, &mut self.names).map_err(|fault| fault.under(&field))?;
            let slot = Names::slot(&mut self.names.variables, "");
            self.push(Action::SetVariable(slot, value), &field)?;
            arguments.insert(parameter.clone(), slot);
        }
        let outer = std::mem::replace(&mut self.names.arguments, arguments);
        self.within.push(name.key());
        self.list(&sequence.policies, &format!("{field}.{name}"))?;
        self.within.pop();
        self.names.arguments = outer;
        Ok(())
    }
}

fn check_identifier(name: &str) -> Result<(), Fault> {
    let fits = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if fits {
        Ok(())
    } else {
        Err(Fault::new(format!("`{}` cannot be read in an expression; use letters, digits and `_`", excerpt(name))))
    }
}
