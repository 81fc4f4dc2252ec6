//! Builds trees from the YAML parser's events, within limits. JSON is read as the YAML it also is.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput};

use crate::{Entry, Fault, Node, Position, Value, decode, excerpt};

pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_DEPTH: usize = 100;
/// What the trees of one file may take in memory once aliases are expanded.
const MAX_WEIGHT: usize = 256 << 20;
/// The same for each byte of a smaller file, so that a few bytes of aliases cannot take all of that.
const WEIGHT_PER_BYTE: usize = 200;

/// Reads every document of a file, leaving out empty ones.
pub fn parse_all(bytes: &[u8]) -> Result<Vec<Node>, Fault> {
    if bytes.len() > MAX_BYTES {
        return Err(Fault::new(format!("larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let (text, budget) = (decode(bytes)?, MAX_WEIGHT.min((1 << 20) + WEIGHT_PER_BYTE * bytes.len()));
    let (mut documents, mut weight, mut origin) = (Vec::new(), 0, Position { line: 1, column: 1 });
    for piece in pieces(&text) {
        let (text, mut options) = (escape_what_only_json_allows(piece.into()), Options::default());
        options.set_emit_comments(false);
        let events = Parser::new_from_str_with_options(&text, options);
        let mut builder = Builder { events, anchors: HashMap::new(), weight, budget, origin };
        builder.documents(&mut documents)?;
        (weight, origin) = (builder.weight, past(origin, piece));
    }
    Ok(documents)
}

/// YAML has no reading for JSON values that follow each other, as in JSON Lines and from `jq`. Any other text is one piece.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    let opens = |text: &str| text.trim_ascii_start().starts_with(['{', '[']);
    std::iter::from_fn(move || {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let after = (opens(rest) && values.next()?.is_ok()).then(|| rest[values.byte_offset()..].trim_ascii_start());
        let piece;
        (piece, rest) = rest.split_at(rest.len() - after.filter(|after| opens(after)).map_or(0, str::len));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

fn past(start: Position, text: &str) -> Position {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    within(start, text.matches('\n').count(), last_line.chars().count())
}

/// So many lines and columns into a text that begins at `start`.
fn within(start: Position, lines: usize, columns: usize) -> Position {
    Position { line: start.line + lines as u32, column: columns as u32 + if lines == 0 { start.column } else { 1 } }
}

/// Reads a file that must hold exactly one document.
pub fn parse_one(bytes: &[u8]) -> Result<Node, Fault> {
    let mut documents = parse_all(bytes)?.into_iter();
    match (documents.next(), documents.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Fault::new("it is empty")),
        (_, Some(second)) => Err(Fault::new("a second document starts here; only one is expected").at(second.at)),
    }
}

/// JSON strings may hold a few characters as they are that YAML wants escaped.
fn escape_what_only_json_allows(text: Cow<'_, str>) -> Cow<'_, str> {
    let needs_escape =
        |character: char| matches!(character, '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !text.contains(needs_escape) || serde_json::from_str::<serde::de::IgnoredAny>(&text).is_err() {
        return text;
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped += &format!("\\u{:04x}", u32::from(character))
        } else {
            escaped.push(character)
        }
    }
    Cow::Owned(escaped)
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    weight: usize,
    budget: usize,
    /// Where in the file its text begins.
    origin: Position,
}

struct Anchored {
    node: Node,
    weight: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn documents(&mut self, into: &mut Vec<Node>) -> Result<(), Fault> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(()),
                (event, at) if event.is_node() => {
                    into.extend(Some(self.node(event, at, 0)?).filter(|node| !matches!(node.value, Value::Null)));
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Position), Fault> {
        let origin = self.origin;
        let position = |marker: &Marker| within(origin, marker.line().saturating_sub(1), marker.col());
        match self.events.next_event() {
            Some(Ok((event, span))) => Ok((event, position(&span.start))),
            Some(Err(error)) => {
                Err(Fault::new(format!("not valid YAML or JSON: {}", error.info())).at(position(error.marker())))
            }
            None => Err(Fault::new("the text ends too early")),
        }
    }

    fn spend(&mut self, weight: usize, depth: usize, at: Position) -> Result<(), Fault> {
        self.weight += weight;
        if depth > MAX_DEPTH {
            return Err(Fault::new(format!("nested more than {MAX_DEPTH} levels deep")).at(at));
        }
        if self.weight > self.budget {
            return Err(Fault::new(format!(
                "expands past the limit of {} MiB for a file of this size",
                self.budget >> 20
            ))
            .at(at));
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Node, Fault> {
        let before = self.weight;
        self.spend(size_of::<Entry>() + event.scalar().map_or(0, |(text, _)| text.len()), depth, at)?;
        let anchor = event.anchor_id();
        if let Some(tag) = event.tag().filter(|tag| tag.is_custom() && tag.original() != "!") {
            return Err(Fault::new(format!("the tag `{}` means nothing here; quote the value", tag.original())).at(at));
        }
        let value = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, at, depth),
            Event::Scalar { value, style, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. })
                    && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                match &*value {
                    "" | "~" | "null" | "Null" | "NULL" if plain => Value::Null,
                    _ if plain => Value::Plain(value.into_owned()),
                    _ => Value::Text(value.into_owned()),
                }
            }
            Event::SequenceStart { .. } => self.list(depth)?,
            Event::MappingStart { .. } => self.map(depth)?,
            _ => return Err(Fault::new("expected a value").at(at)),
        };
        let node = Node { at, value };
        if let Some(anchor) = anchor {
            let weight = self.weight - before;
            self.spend(weight, depth, at)?;
            self.anchors.insert(anchor, Anchored { node: node.clone(), weight, height: height(&node) });
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: Position, depth: usize) -> Result<Node, Fault> {
        let Some(&Anchored { weight, height, .. }) = self.anchors.get(&anchor) else {
            return Err(Fault::new("this alias stands inside its own anchor; use `$ref` for recursion").at(at));
        };
        self.spend(weight, depth + height, at)?;
        Ok(self.anchors[&anchor].node.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => break,
                (event, at) => items.push(self.node(event, at, depth + 1)?),
            }
        }
        items.shrink_to_fit();
        Ok(Value::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<Value, Fault> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let written =
                event.scalar().map(|(text, style)| (text.to_owned(), matches!(style, ScalarStyle::Plain { .. })));
            let key = self.node(event, at, depth + 1)?;
            let Some((key, plain)) = written.or_else(|| key.text().map(|text| (text.to_owned(), false))) else {
                return Err(Fault::new("a key must be text; quote one that starts with `{` or `[`").at(at));
            };
            let (event, value_at) = self.next()?;
            let node = self.node(event, value_at, depth + 1)?;
            if plain && key == "<<" { merge_sources(node, &mut merged)? } else { entries.push(Entry { key, at, node }) }
        }
        let mut seen = HashSet::new();
        if let Some(again) = entries.iter().find(|entry| !seen.insert(entry.key.clone())) {
            return Err(Fault::new(format!("`{}` is given twice", excerpt(&again.key))).at(again.at));
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        entries.shrink_to_fit();
        Ok(Value::Map(entries))
    }
}

fn merge_sources(node: Node, into: &mut Vec<Entry>) -> Result<(), Fault> {
    match node.value {
        Value::Map(entries) => into.extend(entries),
        Value::List(items) => items.into_iter().try_for_each(|item| merge_sources(item, into))?,
        _ => return Err(Fault::new("`<<` takes a map or a list of maps").at(node.at)),
    }
    Ok(())
}

fn height(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.node));
    children.map(|child| height(child) + 1).max().unwrap_or(0)
}
