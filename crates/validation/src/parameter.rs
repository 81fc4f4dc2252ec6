//! Finds a parameter in a request, and undoes its serialization style.

use drawgate_router::Template;
use http::header::COOKIE;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::shape::{Shape, nest};
use crate::{Head, Violation, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// Lists are joined by this character.
    Joined(char),
    Label,
    Matrix,
    DeepObject,
    Json,
}

pub(crate) struct Parameter {
    pub name: String,
    pub place: Place,
    pub required: bool,
    pub may_be_empty: bool,
    pub style: Style,
    pub explode: bool,
    pub shape: Shape,
    pub schema: usize,
}

/// The names and values that a request has in each place. Those of the path are still escaped.
pub(crate) struct Given<'r> {
    head: &'r Head<'r>,
    path: Vec<(String, String)>,
    query: Vec<(String, String)>,
    cookies: Vec<(String, String)>,
}

impl<'r> Given<'r> {
    pub(crate) fn new(template: &Template, head: &'r Head<'r>) -> Self {
        let lines: Vec<_> =
            head.headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
        let cookies = lines.iter().flat_map(|line| line.split(';'));
        Self {
            head,
            path: template.capture(head.path),
            query: form_urlencoded::parse(head.query.as_bytes()).into_owned().collect(),
            cookies: cookies
                .filter_map(|cookie| cookie.trim().split_once('='))
                .map(|(name, value)| (name.into(), unescape(value)))
                .collect(),
        }
    }
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Parameter {
    pub(crate) fn location(&self) -> String {
        format!("{:?}.", self.place).to_lowercase() + &self.name
    }

    /// Nothing if it is absent, and may be.
    pub(crate) fn read(&self, given: &Given<'_>) -> Result<Option<Value>, Violation> {
        let refuse = |message: String| Violation::new(self.location(), message);
        let header;
        let pairs = match self.place {
            Place::Path => &given.path,
            Place::Query => &given.query,
            Place::Cookie => &given.cookies,
            Place::Header => {
                let values = given.head.headers.get_all(self.name.as_str()).into_iter();
                header = values
                    .map(|value| (self.name.clone(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
                    .collect();
                &header
            }
        };
        match self.value(pairs).map_err(refuse)? {
            // A path parameter that the template does not name is the description's mistake, not the caller's.
            None if self.required && self.place != Place::Path => Err(refuse("it is required".into())),
            value => Ok(value.filter(|value| !(self.may_be_empty && value == ""))),
        }
    }

    fn value(&self, pairs: &[(String, String)]) -> Result<Option<Value>, String> {
        let pairs = || pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let values: Vec<_> = pairs().filter(|(name, _)| *name == self.name).map(|(_, value)| value).collect();
        let is_form = matches!(self.place, Place::Query | Place::Cookie);
        let text = match (&values[..], &self.shape.members) {
            // Many backends read `limit[]` as `limit`, so it is held to that parameter's schema.
            _ if self.style == Style::DeepObject
                || (is_form
                    && pairs()
                        .any(|(name, _)| name.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with('[')))) =>
            {
                let own = pairs().filter(|(name, _)| name.split('[').next() == Some(&self.name));
                let mut tree = nest(own)?;
                if tree.as_object().is_some_and(|names| names.keys().any(|name| *name != self.name)) {
                    return Err("the brackets in its name do not pair up".into());
                }
                return Ok(tree.get_mut(&self.name).map(|value| self.shape.apply(value.take())));
            }
            // An exploded object has no name of its own: its members are parameters.
            ([], Some(members)) if is_form && self.explode && self.style != Style::Json => {
                let object = nest(pairs().filter(|(name, _)| members.contains_key(*name)))?;
                return Ok(Some(object)
                    .filter(|object| object.as_object().is_some_and(|it| !it.is_empty()))
                    .map(|it| self.shape.apply(it)));
            }
            ([], _) => return Ok(None),
            ([only], _) => (*only).to_owned(),
            (several, _) if self.shape.items.is_some() && is_form && self.explode => {
                return Ok(Some(self.shape.apply(several.into())));
            }
            (several, _) if self.shape.items.is_some() && self.place == Place::Header => several.join(","),
            _ => return Err("it is given more than once".into()),
        };
        self.single(&text, is_form).map(Some)
    }

    fn single(&self, text: &str, is_form: bool) -> Result<Value, String> {
        let plain = |text: &str| match self.place {
            Place::Path => unescape(text),
            Place::Header => text.trim().to_owned(),
            Place::Query | Place::Cookie => text.to_owned(),
        };
        let (own_name, is_object) =
            (format!("{}=", self.name), self.shape.members.is_some() && !self.shape.takes_scalar());
        let (text, joint) = match self.style {
            Style::Json => return json::parse(plain(text).as_bytes()),
            Style::Label => (
                text.strip_prefix('.').ok_or("it must start with `.`")?.to_owned(),
                if self.explode { '.' } else { ',' },
            ),
            Style::Matrix if self.explode && is_object => {
                (text.strip_prefix(';').ok_or("it must start with `;`")?.to_owned(), ';')
            }
            Style::Matrix => (
                text.strip_prefix(&format!(";{own_name}"))
                    .ok_or("it must start with `;name=`")?
                    .replace(&format!(";{own_name}"), ","),
                ',',
            ),
            Style::Joined(joint) => (text.to_owned(), joint),
            Style::DeepObject => (text.to_owned(), ','),
        };
        let parts: Vec<_> = text.split(joint).filter(|_| !text.is_empty()).collect();
        let value = if is_object && self.explode {
            let pairs = parts.iter().map(|part| part.split_once('=').map(|(name, value)| (plain(name), plain(value))));
            pairs.collect::<Option<Value>>().ok_or("expected name=value pairs")?
        } else if is_object {
            let (pairs, []) = parts.as_chunks::<2>() else { return Err("expected names and values in turn".into()) };
            pairs.iter().map(|[name, value]| (plain(name), plain(value))).collect()
        } else if self.shape.items.is_some()
            && !(is_form && self.explode)
            && (parts.len() > 1 || !self.shape.takes_scalar())
        {
            parts.into_iter().map(plain).collect()
        } else {
            plain(&text).into()
        };
        Ok(self.shape.apply(value))
    }
}
