//! An API's policies, compiled.

use drawgate_document::Fault;
use drawgate_expr::{Expression, Stage};
use drawgate_model::manifest::{Api, Policies, Sequence};
use drawgate_model::{Name, Secret};
use drawgate_router::Template;
use http::HeaderName;

use crate::action::Action;
use crate::compile::Compiler;

/// Gives the value of the `Secret` with a name, or says why it cannot.
pub type OpenSecret<'o> = &'o dyn Fn(&Name) -> Result<Secret, String>;

/// Stands in for a secret's value where policies are only checked or tried out.
pub fn placeholder(name: &Name) -> Result<Secret, String> {
    Ok(Secret::new(format!("[secret {name}]")))
}

pub struct Program {
    own: Flows,
    /// By operation.
    operations: Vec<Option<Box<Flows>>>,
    /// Their names, by slot. A sequence's parameters have none.
    pub(crate) variables: Vec<String>,
    /// The names of the call-outs, by slot.
    pub calls: Vec<String>,
    /// The names of the backends that policies pick, by number.
    pub backends: Vec<String>,
    pub reads_claims: bool,
    /// The values of the secrets that its policies send. Nothing that is shown to people may hold one.
    pub secrets: Vec<Secret>,
}

#[derive(Default)]
pub struct Flows {
    pub request: Flow,
    pub response: Flow,
    pub fault: Flow,
}

/// Branches and sequences are laid out flat, with jumps.
#[derive(Default)]
pub struct Flow {
    pub(crate) steps: Vec<Instruction>,
    /// Of a response or a fault flow: what it may read of the request.
    pub reads_request_body: bool,
    pub reads_request_headers: bool,
    /// Whether a response flow may read or change the reply's body.
    pub touches_body: bool,
}

pub(crate) struct Instruction {
    /// Where it was written, for errors.
    pub place: String,
    /// With where to go on if it does not hold.
    pub when: Option<(Expression, usize)>,
    pub action: Action,
}

impl Flow {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
}

impl Program {
    /// Compiles an API's policies with placeholders for their secrets, in order to check them.
    pub fn compile(api: &Api, sequences: &[Sequence]) -> Result<Option<Self>, Fault> {
        Self::compile_with_secrets(api, sequences, &placeholder)
    }

    /// Compiles an API's policies, if it has any. `sequences` are those that it names, also through others.
    pub fn compile_with_secrets(
        api: &Api,
        sequences: &[Sequence],
        open_secret: OpenSecret<'_>,
    ) -> Result<Option<Self>, Fault> {
        if api.all_policies().next().is_none() {
            return Ok(None);
        }
        let parameters =
            |path: &str| Template::parse(path).map(|template| template.parameters().to_vec()).unwrap_or_default();
        let mut compiler = Compiler::new(Some(api.backend_names()), sequences, open_secret);
        compiler.names.params =
            Some(api.operations().iter().flat_map(|operation| parameters(&operation.path)).collect());
        let (own, mut operations) = (compiler.flows(&api.policies, "policies")?, Vec::new());
        for (index, operation) in api.operations().iter().enumerate() {
            compiler.names.params = Some(parameters(&operation.path).into_iter().collect());
            let has_some = operation.policies != Policies::default();
            operations.push(
                has_some
                    .then(|| {
                        compiler.flows(&operation.policies, &format!("operations[{index}].policies")).map(Box::new)
                    })
                    .transpose()?,
            );
        }
        compiler.check_names_are_set()?;
        let Compiler { names, backends, secrets, .. } = compiler;
        Ok(Some(Self {
            own,
            operations,
            variables: names.variables,
            calls: names.calls,
            backends,
            reads_claims: names.reads_claims,
            secrets,
        }))
    }

    /// Whether a policy of this operation sets, removes or renames a request header of this name.
    pub fn controls_header(&self, operation: Option<usize>, name: &HeaderName) -> bool {
        let is_it = |own| crate::exchange::is_alike(own, name);
        self.flows(Stage::Request, operation).flat_map(|flow| &flow.steps).any(|step| match &step.action {
            Action::SetHeader(own, ..) | Action::RemoveHeader(own) => is_it(own),
            Action::RenameHeader(from, to) => is_it(from) || is_it(to),
            _ => false,
        })
    }

    /// The API's policies come first on the way in, and last on the way out.
    pub fn flows(&self, stage: Stage, operation: Option<usize>) -> impl Iterator<Item = &Flow> + Clone {
        let (own, inner) = (Some(&self.own), operation.and_then(|index| self.operations.get(index)?.as_deref()));
        let ordered = if stage == Stage::Request { [own, inner] } else { [inner, own] };
        let flows = ordered.into_iter().flatten().map(move |flows| match stage {
            Stage::Request => &flows.request,
            Stage::Fault => &flows.fault,
            _ => &flows.response,
        });
        flows.filter(|flow| !flow.is_empty())
    }
}

/// As far as it can be checked before an API uses it. `sequences` are those that it names.
pub fn check_sequence(sequence: &Sequence, sequences: &[Sequence]) -> Result<(), Fault> {
    Compiler::new(None, sequences, &placeholder).sequence_alone(sequence)
}
