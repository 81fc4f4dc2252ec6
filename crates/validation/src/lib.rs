//! Checks a request's parameters and body against its operation in an OpenAPI description.

mod body;
mod compile;
mod evaluate;
mod json;
mod parameter;
mod rules;
mod schema;
mod shape;

use std::borrow::Cow;

use drawgate_router::Template;
use http::HeaderMap;

pub use body::Expected;

pub struct Validator {
    rules: rules::Rules,
    /// By route. Nothing for an operation that the description does not have.
    operations: Vec<Option<Operation>>,
}

struct Operation {
    template: Template,
    parameters: Vec<parameter::Parameter>,
    body: body::Body,
}

/// Where a request is wrong, and how. It never quotes a value, so it is safe to log.
#[derive(Debug, PartialEq, Eq)]
pub struct Violation {
    /// `query.limit`, `header.X-Id`, `body` or `body/items/0/name`.
    pub location: String,
    pub message: Cow<'static, str>,
}

impl Violation {
    fn new(location: impl Into<String>, message: impl Into<Cow<'static, str>>) -> Self {
        Self { location: location.into(), message: message.into() }
    }
}

pub struct Head<'r> {
    /// Below the API's base.
    pub path: &'r str,
    pub query: &'r str,
    pub headers: &'r HeaderMap,
    pub has_body: bool,
}

impl Validator {
    /// Checks all but the body's content, and says how to check that if it needs checking.
    pub fn check_head(&self, route: usize, head: &Head<'_>) -> Result<Option<Expected<'_>>, Violation> {
        let Some(Some(operation)) = self.operations.get(route) else { return Ok(None) };
        let given = parameter::Given::new(&operation.template, head);
        for parameter in &operation.parameters {
            if let Some(value) = parameter.read(&given)? {
                self.rules.check(parameter.schema, &value, &parameter.location())?;
            }
        }
        operation.body.expect(self, head)
    }
}
