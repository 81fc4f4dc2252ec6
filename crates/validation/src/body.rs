//! Which bodies an operation takes. JSON and forms are checked against their schema; others only by their type.

use http::header::{CONTENT_ENCODING, CONTENT_TYPE};

use crate::shape::{MAX_FORM, Shape, nest};
use crate::{Head, Validator, Violation, json};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Default)]
pub(crate) struct Body {
    pub required: bool,
    /// With none, the description says nothing about a body.
    pub media: Vec<Media>,
}

pub(crate) struct Media {
    /// In lower case, and perhaps with a `*`.
    pub range: String,
    pub schema: Option<usize>,
    pub shape: Shape,
}

/// A body that must be read whole and checked.
pub struct Expected<'v> {
    validator: &'v Validator,
    required: bool,
    schema: usize,
    /// For a form.
    shape: Option<&'v Shape>,
}

/// A media type without its parameters.
pub(crate) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Body {
    pub(crate) fn expect<'v>(
        &'v self,
        validator: &'v Validator,
        head: &Head<'_>,
    ) -> Result<Option<Expected<'v>>, Violation> {
        if !head.has_body || self.media.is_empty() {
            return if self.required { Err(Violation::new("body", "it is required")) } else { Ok(None) };
        }
        let types: Vec<_> = head
            .headers
            .get_all(CONTENT_TYPE)
            .iter()
            .map(|value| essence(&String::from_utf8_lossy(value.as_bytes())))
            .collect();
        let given = if let [only] = &types[..] { only.as_str() } else { "" };
        let family = format!("{}/*", given.split('/').next().unwrap_or_default());
        let fitting =
            [given, &family, "*/*"].into_iter().find_map(|range| self.media.iter().find(|media| media.range == range));
        let Some(media) = fitting.filter(|_| types.len() < 2) else {
            let taken: Vec<_> = self.media.iter().map(|media| media.range.as_str()).collect();
            return Err(Violation::new("header.Content-Type", format!("expected {}", taken.join(" or "))));
        };
        let is_json = given.ends_with("/json") || given.ends_with("+json");
        let Some(schema) = media.schema.filter(|_| is_json || given == FORM) else { return Ok(None) };
        if head
            .headers
            .get_all(CONTENT_ENCODING)
            .iter()
            .any(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
        {
            return Err(Violation::new("header.Content-Encoding", "a compressed body cannot be validated"));
        }
        Ok(Some(Expected { validator, required: self.required, schema, shape: (!is_json).then_some(&media.shape) }))
    }
}

impl Expected<'_> {
    pub fn check(&self, body: &[u8]) -> Result<(), Violation> {
        let value = match self.shape {
            _ if body.is_empty() => {
                return if self.required { Err(Violation::new("body", "it is required")) } else { Ok(()) };
            }
            None => json::parse(body).map_err(|why| Violation::new("body", why))?,
            Some(shape) => {
                let pairs: Vec<_> = form_urlencoded::parse(body).take(MAX_FORM + 1).collect();
                shape.apply(
                    nest(pairs.iter().map(|(name, value)| (&**name, &**value)))
                        .map_err(|why| Violation::new("body", why))?,
                )
            }
        };
        self.validator.rules.check(self.schema, &value, "body")
    }
}
