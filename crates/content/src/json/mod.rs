//! JSON (RFC 8259) as text. [`check`] is the gate; everything else takes text that has passed it.

mod check;

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

pub use check::{Outline, check};

use crate::Unreadable;

#[derive(Clone, Copy)]
pub struct Document<'t> {
    pub text: &'t str,
    pub(crate) outline: &'t Outline,
}

/// A member of an object, or an item of an array, whose name is then empty.
#[derive(Clone)]
pub struct Entry {
    /// With its quotes.
    pub name: Range<usize>,
    pub value: Range<usize>,
}

impl<'t> Document<'t> {
    /// Without the space around it.
    pub fn root(self) -> &'t str {
        self.text.trim_ascii()
    }

    /// How many bytes [`Self::member`] looks at.
    pub fn member_cost(self) -> usize {
        self.outline.members.as_ref().map_or(self.text.len(), |all| all.iter().map(|entry| entry.name.len()).sum())
    }

    /// As [`member`], with nothing scanned again.
    pub fn member(self, name: &str) -> Result<Option<&'t str>, Unreadable> {
        match &self.outline.members {
            Some(members) => only(self.text, members.iter().cloned(), name),
            None => member(self.root(), name),
        }
    }
}

/// Nothing if `value` is no object or lacks it. A name that is there twice is refused, since the next reader might
/// believe the other one.
pub fn member<'t>(value: &'t str, name: &str) -> Result<Option<&'t str>, Unreadable> {
    if value.starts_with('{') { only(value, entries(value), name) } else { Ok(None) }
}

fn only<'t>(text: &'t str, members: impl Iterator<Item = Entry>, name: &str) -> Result<Option<&'t str>, Unreadable> {
    let mut found = members.filter(|entry| unquote(&text[entry.name.clone()]) == name);
    match (found.next(), found.next()) {
        (first, None) => Ok(first.map(|entry| &text[entry.value])),
        _ => Err("an object has the same member twice".into()),
    }
}

/// Those of an object or an array, which starts at the first byte.
pub fn entries(value: &str) -> impl Iterator<Item = Entry> + use<'_> {
    let (bytes, is_object) = (value.as_bytes(), value.starts_with('{'));
    let mut at = if value.starts_with(['{', '[']) { 1 } else { bytes.len() };
    let next_token = move |from: usize| {
        from + bytes[from..].iter().take_while(|byte| **byte <= b' ' || b",:".contains(byte)).count()
    };
    std::iter::from_fn(move || {
        let start = next_token(at);
        bytes.get(start).filter(|byte| !b"}]".contains(byte))?;
        let name = start..if is_object { end_of_value(bytes, start) } else { start };
        let value_start = next_token(name.end);
        at = end_of_value(bytes, value_start);
        Some(Entry { name, value: value_start..at })
    })
}

fn end_of_value(bytes: &[u8], mut at: usize) -> usize {
    if !matches!(bytes.get(at), Some(b'"' | b'{' | b'[')) {
        return at + bytes[at..].iter().take_while(|byte| **byte > b' ' && !b",]}".contains(byte)).count();
    }
    let mut depth = 0;
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => {
                while let Some(found) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
                    let is_escape = bytes[at + found] == b'\\';
                    at += found + 1 + usize::from(is_escape);
                    if !is_escape {
                        break;
                    }
                }
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    at
}

/// What a string says. Half a surrogate pair becomes U+FFFD.
pub fn unquote(string: &str) -> Cow<'_, str> {
    let mut rest = &string[1..string.len() - 1];
    if !rest.contains('\\') {
        return rest.into();
    }
    let (mut text, mut units) = (String::with_capacity(rest.len()), Vec::new());
    while let Some(at) = rest.find('\\') {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        while let Some(digits) = rest.strip_prefix("\\u") {
            units.extend(u16::from_str_radix(&digits[..4], 16));
            rest = &digits[4..];
        }
        if units.is_empty() {
            text.push(match rest.as_bytes()[1] {
                b'n' => '\n',
                b't' => '\t',
                b'r' => '\r',
                b'b' => '\u{8}',
                b'f' => '\u{c}',
                other => other.into(),
            });
            rest = &rest[2..];
        }
        text.extend(char::decode_utf16(units.drain(..)).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)));
    }
    (text + rest).into()
}

pub fn quote(text: &str, out: &mut String) {
    out.push('"');
    let mut rest = text;
    while let Some(at) = rest.bytes().position(check::is_special) {
        out.push_str(&rest[..at]);
        match rest.as_bytes()[at] {
            b'\n' => out.push_str("\\n"),
            byte @ (b'"' | b'\\') => out.extend(['\\', byte.into()]),
            control => _ = write!(out, "\\u{control:04x}"),
        }
        rest = &rest[at + 1..];
    }
    out.push_str(rest);
    out.push('"');
}
