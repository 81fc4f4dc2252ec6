//! The tree of a document.

use serde::de::DeserializeOwned;
use serde_json::{Number, Value as Json};

use crate::{Fault, Position};

#[derive(Clone, Debug)]
pub struct Node {
    pub at: Position,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    /// Written without quotes: a number, a boolean or text, whichever its reader wants.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub at: Position,
    pub node: Node,
}

impl Node {
    /// Reads the tree as a `T`. A fault names the field and its position.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        T::deserialize(self).map_err(|fault| fault.at(self.at))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Plain(text) | Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The members of a map; nothing for any other value.
    pub fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// The items of a list; nothing for any other value.
    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let Value::Map(entries) = &mut self.value else { return None };
        entries.iter_mut().find(|entry| entry.key == key).map(|entry| &mut entry.node)
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Value::Map(entries) = &mut self.value else { return None };
        let index = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(index).node)
    }

    /// The position of a field such as `operations[2].path`, or of its nearest parent that is written.
    pub fn locate(&self, field: &str) -> Position {
        let field = field.strip_prefix('.').unwrap_or(field);
        if let Some((index, rest)) = field.strip_prefix('[').and_then(|field| field.split_once(']')) {
            let item = index.parse().ok().and_then(|index: usize| self.items().get(index));
            return item.map_or(self.at, |item| item.locate(rest));
        }
        // Keys may hold dots themselves, so take the longest one that fits.
        let fits = |entry: &&Entry| {
            field.strip_prefix(&entry.key).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        match self.entries().iter().filter(fits).max_by_key(|entry| entry.key.len()) {
            Some(entry) if entry.key.len() == field.len() => entry.at,
            Some(entry) => entry.node.locate(&field[entry.key.len()..]),
            None => self.at,
        }
    }

    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Plain(text) => plain_to_json(text),
            Value::Text(text) => Json::String(text.clone()),
            Value::List(items) => items.iter().map(Node::to_json).collect(),
            Value::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.node.to_json())).collect(),
        }
    }

    /// A tree for a value that has no text of its own, placed as a whole at `at`.
    pub fn from_json(json: &Json, at: Position) -> Node {
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(_) | Json::Number(_) => Value::Plain(json.to_string()),
            Json::String(text) => Value::Text(text.clone()),
            Json::Array(items) => Value::List(items.iter().map(|item| Node::from_json(item, at)).collect()),
            Json::Object(members) => Value::Map(
                members
                    .iter()
                    .map(|(key, json)| Entry { key: key.clone(), at, node: Node::from_json(json, at) })
                    .collect(),
            ),
        };
        Node { at, value }
    }
}

/// Numbers follow JSON's grammar, so `01234` and `12:30` stay text.
pub(crate) fn plain_to_json(text: &str) -> Json {
    match text {
        "true" | "True" | "TRUE" => Json::Bool(true),
        "false" | "False" | "FALSE" => Json::Bool(false),
        _ if text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => {
            text.parse::<Number>().map_or_else(|_| Json::String(text.into()), Json::Number)
        }
        _ => Json::String(text.into()),
    }
}
