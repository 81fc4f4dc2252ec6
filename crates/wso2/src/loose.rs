//! Reads JSON as loosely as WSO2 writes it: numbers as texts, empty texts for nothing, commas for lists.

use drawgate_document::{Fault, Node, parse_one};
use serde_json::Value;

pub(crate) trait Loose {
    /// None for null and for an empty text.
    fn text(&self) -> Option<String>;
    fn flag(&self) -> bool;
    fn number(&self) -> Option<u64>;
    /// A lone value is a list of one.
    fn list(&self) -> &[Value];
    fn words(&self) -> Vec<String>;
    /// Whether it is this word, in any letter case.
    fn is(&self, word: &str) -> bool;
    /// The first of these members that has a value.
    fn any(&self, names: &[&str]) -> &Value;
    /// An object that may have been written as a text of JSON.
    fn unpacked(&self) -> Value;
}

impl Loose for Value {
    fn text(&self) -> Option<String> {
        match self {
            Self::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Self::Number(_) | Self::Bool(_) => Some(self.to_string()),
            _ => None,
        }
    }

    fn flag(&self) -> bool {
        self.is("true") || self.is("enabled")
    }

    fn number(&self) -> Option<u64> {
        self.text()?.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| number as u64)
    }

    fn list(&self) -> &[Value] {
        match self {
            Self::Array(items) => items,
            Self::Null => &[],
            _ if self == "" => &[],
            _ => std::slice::from_ref(self),
        }
    }

    fn words(&self) -> Vec<String> {
        match self {
            Self::String(text) => text.split(',').filter_map(|word| Self::from(word).text()).collect(),
            _ => self.list().iter().filter_map(Loose::text).collect(),
        }
    }

    fn is(&self, word: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    fn any(&self, names: &[&str]) -> &Value {
        names.iter().map(|name| &self[*name]).find(|value| !value.is_null() && *value != "").unwrap_or(&Self::Null)
    }

    fn unpacked(&self) -> Value {
        self.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| self.clone())
    }
}

/// A number stays one only if it reads back the same, so the version `1.10` and the password `007` keep their digits.
pub(crate) fn to_json(node: &Node) -> Value {
    match &node.value {
        drawgate_document::Value::List(items) => items.iter().map(to_json).collect(),
        drawgate_document::Value::Map(entries) => {
            entries.iter().map(|it| (it.key.clone(), to_json(&it.node))).collect()
        }
        _ => match (node.to_json(), node.text()) {
            (Value::Number(number), Some(text)) if number.to_string() != text => text.into(),
            (value, _) => value,
        },
    }
}

/// A file's content, without the `{type, version, data}` that 4.x puts around it.
pub(crate) fn read_data(file: &str, bytes: &[u8]) -> Result<Node, Fault> {
    let mut node = parse_one(bytes).map_err(|fault| fault.in_file(file))?;
    Ok(if node.get("type").is_some() { node.remove("data").unwrap_or(node) } else { node })
}

/// WSO2's schemas allow no null.
pub(crate) fn without_nulls(mut value: Value) -> Value {
    match &mut value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(|member| *member = without_nulls(member.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    value
}
