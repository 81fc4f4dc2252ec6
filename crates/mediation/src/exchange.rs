//! One call as its policies have left it so far.

use std::borrow::Cow;

use drawgate_content::{Body, Unreadable};
use drawgate_expr::{Context, Error, Facts, Fault, Message, Source, Value, View};
use drawgate_model::explain::PolicyEffect;
use http::header::{
    ACCEPT_RANGES, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, RETRY_AFTER, SET_COOKIE,
    TRAILER, WWW_AUTHENTICATE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use crate::edit::{Current, Edit};
use crate::{Flow, Program};

/// In steps, for all the policies of one call. Half a step is added for each byte of the largest body.
const FUEL: usize = 1_000_000;

pub struct Exchange<'e> {
    pub method: Method,
    /// The path below the API's base.
    pub rest: Cow<'e, str>,
    pub query: Cow<'e, str>,
    pub request: Message,
    pub response: Option<Message>,
    /// Why the gateway made `response` itself.
    pub fault: Option<Fault>,
    /// One of [`Program::backends`].
    pub backend: Option<usize>,

    /// Whether the request's and the response's bodies are no longer those that came.
    pub replaced: [bool; 2],
    /// The response is the backend's to a HEAD.
    pub answers_head: bool,
    /// If this is set, each step's place and effect are added.
    pub effects: Option<Vec<PolicyEffect>>,
    program: &'e Program,
    calls: Vec<Option<Message>>,
    variables: Vec<Value<'static>>,
    limit: usize,
    fuel: usize,
}

/// Why a flow has stopped. After any but the first two, run it on from where it is.
pub enum Pause {
    Ended,
    Responded,
    /// Put the body in its message.
    NeedsBody(Source),
    /// Make the call, and hand its reply to [`Exchange::answered`].
    Call(Box<CallOut>),
    Log(String),
}

pub struct CallOut {
    pub backend: usize,
    pub slot: usize,
    pub method: Method,
    pub path: String,
    pub query: String,
    pub message: Message,
    pub is_optional: bool,
}

pub struct Failure<'f> {
    /// Where the policy is written.
    pub policy: &'f str,
    /// Whose message is at fault.
    pub source: Source,
    pub why: Unreadable,
}

impl<'e> Exchange<'e> {
    /// `limit` is the largest body that may be read or made.
    pub fn new(
        program: &'e Program,
        method: Method,
        (rest, query): (&'e str, &'e str),
        headers: HeaderMap,
        limit: usize,
    ) -> Self {
        Self {
            method,
            rest: rest.into(),
            query: query.into(),
            request: Message { headers, ..Message::default() },
            response: None,
            fault: None,
            backend: None,

            replaced: [false; 2],
            answers_head: false,
            calls: std::iter::repeat_with(|| None).take(program.calls.len()).collect(),
            variables: vec![Value::Null; program.variables.len()],
            effects: None,
            program,
            limit,
            fuel: FUEL + limit / 2,
        }
    }

    pub fn answered(&mut self, call: &CallOut, reply: Option<Message>) {
        self.calls[call.slot] = reply;
    }

    /// Begins the fault flow, with fuel of its own.
    pub fn failed(&mut self, fault: Fault, reply: Message) {
        (self.fault, self.response, self.answers_head, self.fuel) = (Some(fault), Some(reply), false, FUEL);
    }

    /// The memory of the bodies and the variables that it holds.
    pub fn weight(&self) -> usize {
        let messages =
            [Some(&self.request), self.response.as_ref()].into_iter().chain(self.calls.iter().map(Option::as_ref));
        let variables = self.variables.iter().map(|value| if let Value::Json(json) = value { json.len() } else { 0 });
        messages.flatten().filter_map(|message| message.body.as_ref().map(Body::weight)).chain(variables).sum()
    }

    /// RFC 9110, 6.4.1.
    pub fn has_bodiless_response(&self) -> bool {
        self.response
            .as_ref()
            .is_some_and(|response| self.answers_head || matches!(response.status.as_u16(), 100..200 | 204 | 304))
    }

    /// `at` is the step to go on from, and starts at zero.
    pub fn run<'f>(&mut self, flow: &'f Flow, at: &mut usize, facts: &Facts<'_>) -> Result<Pause, Failure<'f>> {
        while let Some(step) = flow.steps.get(*at) {
            let view = View {
                method: self.method.as_str(),
                rest: &self.rest,
                query: &self.query,
                headers: &self.request.headers,
                body: self.request.body.as_ref(),
                response: self.response.as_ref(),
                calls: &self.calls,
                variables: &self.variables,
                fault: self.fault.as_ref(),
            };
            let current = Current {
                rest: &self.rest,
                query: &self.query,
                is_bodiless: self.has_bodiless_response(),
                expects_no_body: self.response.is_some()
                    || !matches!(self.method, Method::POST | Method::PUT | Method::PATCH),
                body_size: self
                    .response
                    .as_ref()
                    .unwrap_or(&self.request)
                    .body
                    .as_ref()
                    .map_or(0, |body| body.raw().len()),
            };
            let context = Context::new(facts, view, self.fuel, self.limit);
            let outcome = match &step.when {
                Some((when, otherwise)) => {
                    when.holds(&context).map(|holds| Edit::Jump(if holds { *at + 1 } else { *otherwise }))
                }
                None => step.action.edit(&context, &current),
            };
            let (source, fuel) = (context.current, context.fuel.get());
            if let (Some(effects), Ok(edit)) = (&mut self.effects, &outcome) {
                let effect = crate::effect::describe(self.program, step, edit, &context);
                effects.extend(effect.map(|effect| PolicyEffect { place: step.place.clone(), effect }));
            }
            drop(context);
            self.fuel = fuel;
            let (source, why) = match outcome {
                Ok(edit) => match self.apply(edit, at) {
                    Some(pause) => return Ok(pause),
                    None => continue,
                },
                Err(Error::NeedsBody(source)) => return Ok(Pause::NeedsBody(source)),
                Err(Error::Unreadable(source, why)) => (source, why),
                Err(Error::Evaluation(why)) => (source, why.into()),
                Err(Error::Exhausted) => (source, "it takes too much work".into()),
            };
            return Err(Failure { policy: &step.place, source, why });
        }
        Ok(Pause::Ended)
    }

    fn apply(&mut self, edit: Edit<'_>, at: &mut usize) -> Option<Pause> {
        *at += 1;
        let is_request = self.response.is_none();
        let message = self.response.as_mut().unwrap_or(&mut self.request);
        match edit {
            Edit::Nothing => {}
            Edit::Jump(to) => *at = to,
            Edit::Header(name, value, adds) => {
                if !adds {
                    remove(&mut message.headers, name);
                }
                message.headers.extend(value.map(|value| (name.clone(), value)));
            }
            Edit::Cookies(cookies, adds) => {
                if !adds {
                    remove(&mut message.headers, &SET_COOKIE);
                }
                message.headers.extend(cookies.into_iter().map(|cookie| (SET_COOKIE, cookie)));
            }
            Edit::RenameHeader(from, to) => {
                let values: Vec<_> = message.headers.get_all(from).iter().cloned().collect();
                [from, to]
                    .into_iter()
                    .filter(|_| !values.is_empty())
                    .for_each(|name| remove(&mut message.headers, name));
                message.headers.extend(values.into_iter().map(|value| (to.clone(), value)));
            }
            Edit::Query(query) => self.query = query.into(),
            Edit::Path(path) => self.rest = path.into(),
            Edit::Method(method) => self.method = method.clone(),
            Edit::Status(status) => {
                // Neither a length nor a body may be left over from, or carried into, a status that has no body.
                let has_none = |status: StatusCode| matches!(status.as_u16(), 100..200 | 204 | 205 | 304);
                if has_none(std::mem::replace(&mut message.status, status)) || has_none(status) {
                    replace_body(message, Body::default());
                    self.replaced[1] = true;
                }
            }
            Edit::Backend(backend) => self.backend = Some(backend),
            Edit::Body(text, media_type) => {
                set_media_type(&mut message.headers, media_type);
                replace_body(message, Body::made(text));
                self.replaced[usize::from(!is_request)] = true;
            }
            Edit::Variable(slot, value) => self.variables[slot] = value,
            Edit::Respond(status, mut reply) => {
                reply.status = status.or(self.fault.as_ref().map(|fault| fault.status)).unwrap_or(StatusCode::OK);
                // A 401 needs its challenge, and a 429 its time to wait.
                for name in [WWW_AUTHENTICATE, RETRY_AFTER].into_iter().filter(|_| self.fault.is_some()) {
                    message.headers.remove(&name).map(|value| reply.headers.entry(name).or_insert(value));
                }
                (self.response, self.replaced[1], self.answers_head) = (Some(*reply), true, false);
                return Some(Pause::Responded);
            }
            Edit::Log(line) => return Some(Pause::Log(line)),
            Edit::Call(call) => return Some(Pause::Call(call)),
        }
        None
    }
}

/// Whether a backend that takes `_` for `-` would read two names as one.
pub(crate) fn is_alike(one: &HeaderName, other: &HeaderName) -> bool {
    one.as_str().len() == other.as_str().len() && one.as_str().replace('_', "-") == other.as_str().replace('_', "-")
}

fn remove(headers: &mut HeaderMap, name: &HeaderName) {
    while let Some(found) = headers.keys().find(|other| is_alike(other, name)).cloned() {
        headers.remove(found);
    }
}

/// One of the same kind stays, such as `text/xml` or `application/problem+json`, unless it names another character set.
fn set_media_type(headers: &mut HeaderMap, wanted: &'static str) {
    let kind = wanted.strip_prefix("application/");
    let fits = |own: &str| {
        let (essence, parameters) = own.split_once(';').unwrap_or((own, ""));
        let is_utf8 =
            !parameters.to_ascii_lowercase().replace('"', "").replace("charset=utf-8", "").contains("charset");
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "/.+-_".contains(it);
        // Some servers cut a type at a comma or a space, and would read the new body as a form.
        let suffix = essence.trim_end().rsplit(['/', '+']).next().filter(|_| essence.trim_end().chars().all(is_plain));
        kind.is_some() && suffix == kind && is_utf8 && !own.contains(',') && !own.contains("urlencoded")
    };
    let mut own = headers.get_all(CONTENT_TYPE).iter();
    if !(own.next().and_then(|own| own.to_str().ok()).is_some_and(|own| own == wanted || fits(own))
        && own.next().is_none())
    {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(wanted));
    }
}

/// Whatever described the old bytes goes with them.
fn replace_body(message: &mut Message, body: Body) {
    let describes = |name: &&HeaderName| {
        [CONTENT_LENGTH, CONTENT_ENCODING, CONTENT_RANGE, ACCEPT_RANGES, ETAG, TRAILER].contains(name)
            || matches!(name.as_str(), "content-md5" | "digest" | "content-digest" | "repr-digest")
    };
    while let Some(name) = message.headers.keys().find(describes).cloned() {
        message.headers.remove(name);
    }
    message.body = Some(body);
}
