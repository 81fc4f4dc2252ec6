//! Says in words what a step has done, for `explain`.

use drawgate_expr::Context;
use drawgate_model::hide;

use crate::edit::Edit;
use crate::program::Instruction;
use crate::{Flow, Program};

const LONGEST_BODY: usize = 2048;

/// Nothing for a step that only leads to another.
pub(crate) fn describe(
    program: &Program,
    step: &Instruction,
    edit: &Edit<'_>,
    context: &Context<'_>,
) -> Option<String> {
    Some(match edit {
        Edit::Jump(to) => match step.when.as_ref()? {
            (_, otherwise) if otherwise == to => "does not hold, so what it guards is skipped".into(),
            _ => "holds".into(),
        },
        Edit::Nothing | Edit::Header(_, None, true) => "changes nothing".into(),
        Edit::Header(name, None, false) => format!("removes the header {name}"),
        Edit::Header(name, Some(value), adds) => {
            let (verb, value) = (if *adds { "adds" } else { "sets" }, String::from_utf8_lossy(value.as_bytes()));
            format!("{verb} the header {name}: {}", hide::value(name.as_str(), &value))
        }
        Edit::Cookies(cookies, adds) => format!("{} {} cookies", if *adds { "adds" } else { "sets" }, cookies.len()),
        Edit::RenameHeader(from, to) => format!("renames the header {from} to {to}"),
        Edit::Query(query) => format!("makes the query ?{}", hide::in_query(query)),
        Edit::Path(path) => format!("makes the path {path}"),
        Edit::Method(method) => format!("makes the method {method}"),
        Edit::Status(status) => format!("makes the status {}", status.as_u16()),
        Edit::Backend(number) => format!("picks the backend {}", program.backends[*number]),
        Edit::Body(text, media_type) => {
            let json = Some(text).filter(|text| text.len() <= LONGEST_BODY).and_then(|text| without_secrets(text));
            format!(
                "makes the body {} bytes of {media_type}{}",
                text.len(),
                json.map(|it| format!(": {it}")).unwrap_or_default()
            )
        }
        Edit::Variable(slot, _) if program.variables[*slot].is_empty() => return None,
        Edit::Variable(slot, value) => {
            let (name, text) = (&program.variables[*slot], value.clone().into_text(context).unwrap_or_default());
            let text =
                if text.starts_with(['{', '[']) { without_secrets(&text).unwrap_or_default() } else { text.into() };
            match text.len() <= LONGEST_BODY {
                true => format!("sets vars.{name} to {}", hide::value(name, &text)),
                false => format!("sets vars.{name} to {} bytes", text.len()),
            }
        }
        Edit::Respond(status, _) => {
            format!("answers the call{}", status.map(|it| format!(" with {}", it.as_u16())).unwrap_or_default())
        }
        Edit::Log(line) => format!("would log: {line}"),
        Edit::Call(call) => {
            let (method, path, backend) = (&call.method, &call.path, &program.backends[call.backend]);
            format!("would send {method} {path} to the backend {backend}; what follows goes on as if that had failed")
        }
    })
}

/// Nothing if it is not JSON, in which secrets cannot be told apart.
fn without_secrets(text: &str) -> Option<String> {
    let mut json = serde_json::from_str(text).ok()?;
    hide::in_json(&mut json);
    Some(json.to_string())
}

impl Flow {
    /// Where each of its policies is written.
    pub fn places(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter(|step| !matches!(step.action, crate::action::Action::Jump(_))).map(|step| &*step.place)
    }
}
