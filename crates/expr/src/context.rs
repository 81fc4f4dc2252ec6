//! What expressions can see of a call, and how much work they may do.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::net::IpAddr;

use drawgate_content::json::Document;
use drawgate_content::{Body, Shape, Unreadable, xml};
use drawgate_model::{Id, Role, Timestamp};
use http::{HeaderMap, StatusCode};

use crate::{Error, Result, Value};

/// Reading or copying this many bytes is one step.
const BYTES_A_STEP: usize = 16;

/// What no policy changes.
pub struct Facts<'f> {
    pub host: &'f str,
    pub is_secure: bool,
    pub address: IpAddr,
    pub request_id: &'f str,
    pub now: Timestamp,
    /// The API's part of the path, and the rest as the caller sent it.
    pub base: &'f str,
    pub rest: &'f str,
    pub api: &'f str,
    pub version: &'f str,
    /// Its label and its template.
    pub operation: Option<(&'f str, &'f drawgate_router::Template)>,
    pub caller: Option<Caller<'f>>,
}

pub struct Caller<'c> {
    pub application: &'c str,
    pub application_id: Id,
    pub owner: Option<&'c str>,
    pub plan: &'c str,
    pub is_sandbox: bool,
    pub user: Option<&'c str>,
    pub roles: Option<&'c BTreeSet<Role>>,
    /// Checked JSON, if there is a token and an expression reads its claims.
    pub claims: Option<&'c str>,
}

/// Why the gateway answers a call itself.
pub struct Fault {
    pub code: &'static str,
    pub status: StatusCode,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Request,
    Response,
    /// The reply to a call-out, by its number.
    Call(usize),
}

#[derive(Default)]
pub struct Message {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Nothing until it has been read.
    pub body: Option<Body>,
}

/// A call as it stands.
#[derive(Clone, Copy)]
pub struct View<'v> {
    pub method: &'v str,
    pub rest: &'v str,
    pub query: &'v str,
    pub headers: &'v HeaderMap,
    pub body: Option<&'v Body>,
    pub response: Option<&'v Message>,
    pub calls: &'v [Option<Message>],
    pub variables: &'v [Value<'static>],
    pub fault: Option<&'v Fault>,
}

impl<'v> View<'v> {
    pub fn of_request(method: &'v str, rest: &'v str, query: &'v str, headers: &'v HeaderMap) -> Self {
        Self { method, rest, query, headers, body: None, response: None, calls: &[], variables: &[], fault: None }
    }
}

pub struct Context<'c> {
    pub(crate) facts: &'c Facts<'c>,
    pub(crate) view: View<'c>,
    /// Whose `body` is meant.
    pub current: Source,
    pub fuel: Cell<usize>,
    /// The largest text that may be made.
    pub limit: usize,
    /// For limits: a second line would make a new key, while the backend reads the first.
    pub refuses_repeated_headers: bool,
    /// While a `Set-Cookie` is being made: which of a message's cookies is meant, and the most that one has had.
    cookie: Cell<Option<(usize, usize)>>,
    /// The request's, the response's, and then the calls'.
    documents: OnceCell<Box<[OnceCell<roxmltree::Document<'c>>]>>,
}

impl<'c> Context<'c> {
    /// `fuel` is in steps, each some tens of nanoseconds.
    pub fn new(facts: &'c Facts<'c>, view: View<'c>, fuel: usize, limit: usize) -> Self {
        let current = if view.response.is_some() { Source::Response } else { Source::Request };
        Self {
            facts,
            view,
            current,
            fuel: Cell::new(fuel),
            limit,
            refuses_repeated_headers: false,
            cookie: Cell::new(None),
            documents: OnceCell::new(),
        }
    }

    /// Runs `render` once for each `Set-Cookie` that it reads, and once if it reads none. Cookies cannot share a line
    /// (RFC 9110, 5.3), so each run sees only one.
    pub fn for_each_cookie<T>(&self, render: impl Fn() -> Result<T>) -> Result<Vec<T>> {
        let mut rendered = Vec::new();
        loop {
            self.cookie.set(Some((rendered.len(), 0)));
            let outcome = render();
            let cookies = self.cookie.take().map_or(0, |(_, count)| count);
            rendered.push(outcome?);
            if rendered.len() >= cookies {
                return Ok(rendered);
            }
        }
    }

    /// A header's values as one text (RFC 9110, 5.3; RFC 9113, 8.2.3).
    pub(crate) fn header<'h>(&self, headers: &'h HeaderMap, name: &str) -> Option<Value<'h>> {
        let mut values = headers.get_all(name).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        if let Some((index, most)) = self.cookie.get().filter(|_| name.eq_ignore_ascii_case("set-cookie")) {
            self.cookie.set(Some((index, most.max(headers.get_all(name).iter().count()))));
            return values.nth(index).map(Value::Text);
        }
        let separator = if name.eq_ignore_ascii_case("cookie") { "; " } else { ", " };
        values.reduce(|all, next| all + separator + next).map(Value::Text)
    }

    pub(crate) fn spend(&self, steps: usize) -> Result<()> {
        self.fuel.get().checked_sub(steps).map(|left| self.fuel.set(left)).ok_or(Error::Exhausted)
    }

    pub fn spend_on(&self, bytes: usize) -> Result<()> {
        self.spend(1 + bytes / BYTES_A_STEP)
    }

    pub(crate) fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= self.limit {
            Ok(())
        } else {
            Err(Error::Unreadable(self.current, Unreadable::TooLarge(self.limit)))
        }
    }

    /// Nothing for the request, and for a call-out that has not been made.
    pub(crate) fn reply(&self, source: Source) -> Option<&'c Message> {
        match source {
            Source::Request => None,
            Source::Response => self.view.response,
            Source::Call(number) => self.view.calls.get(number)?.as_ref(),
        }
    }

    pub(crate) fn headers(&self, source: Source) -> Option<&'c HeaderMap> {
        if source == Source::Request { Some(self.view.headers) } else { self.reply(source).map(|reply| &reply.headers) }
    }

    fn read<T>(
        &self,
        source: Source,
        read: impl FnOnce(&'c Body) -> std::result::Result<Option<T>, Unreadable>,
    ) -> Result<Option<T>> {
        let body = match (source, self.reply(source)) {
            (Source::Request, _) => self.view.body,
            (_, Some(reply)) => reply.body.as_ref(),
            (_, None) => return Ok(None),
        };
        read(body.ok_or(Error::NeedsBody(source))?).map_err(|why| Error::Unreadable(source, why))
    }

    /// Each of these three gives nothing for a body that is empty.
    pub fn text(&self, source: Source) -> Result<Option<&'c str>> {
        self.read(source, |body| body.text().map(|text| Some(text).filter(|text| !text.is_empty())))
    }

    pub fn json(&self, source: Source) -> Result<Option<Document<'c>>> {
        self.read(source, Body::json)
    }

    pub fn xml(&self, source: Source) -> Result<Option<roxmltree::Node<'_, '_>>> {
        let Some(text) = self.text(source)? else { return Ok(None) };
        let documents =
            self.documents.get_or_init(|| (0..self.view.calls.len() + 2).map(|_| OnceCell::new()).collect());
        let kept = &documents[match source {
            Source::Request => 0,
            Source::Response => 1,
            Source::Call(number) => number + 2,
        }];
        if kept.get().is_none() {
            self.spend_on(text.len())?;
            let document = xml::parse(text, &Shape::ANY).map_err(|why| Error::Unreadable(source, why))?;
            kept.get_or_init(|| document);
        }
        Ok(kept.get().map(roxmltree::Document::root))
    }
}
