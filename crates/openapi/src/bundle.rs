//! Joins the files of a description into one value that refers only to itself.
//!
//! Schemas from other files move among the root's schemas, so recursion stays a reference. Anything else is
//! copied to where it is used.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use drawgate_document::{Fault, MAX_BYTES, MAX_DEPTH, Node, Value, decode, excerpt, parse_one};
use serde_json::{Map, Value as Json, json};

use crate::Description;
use crate::place::Place;
use crate::reference::{Target, steps, tidy};

const MAX_FILES: usize = 10_000;
const MAX_VALUES: usize = 3_000_000;

/// Reads the description in `root`, and the files it refers to, through `read`.
pub fn bundle(root: &Path, read: &dyn Fn(&Path) -> io::Result<Vec<u8>>) -> Result<Json, Fault> {
    let root = tidy(root);
    let bytes = read(&root).map_err(|error| Fault::new(format!("cannot read it: {error}")).in_file(root.display()))?;
    let tree = Rc::new(parse_one(&bytes).map_err(|fault| fault.in_file(root.display()))?);
    let section = if tree.get("swagger").is_some() { "/definitions" } else { "/components/schemas" };
    let mut bundler = Bundler {
        read,
        files: HashMap::from([(root.clone(), tree.clone())]),
        root,
        section,
        homes: HashMap::new(),
        names: HashSet::new(),
        waiting: VecDeque::new(),
        bytes: bytes.len(),
        values: 0,
    };
    let json = bundler.run(&tree).map_err(|fault| fault.in_file(bundler.root.display()))?;
    match Description::read(&json) {
        Ok(_) => Ok(json),
        Err(fault) => Err(fault.clone().at(tree.locate(&fault.field)).in_file(bundler.root.display())),
    }
}

struct Bundler<'a> {
    read: &'a dyn Fn(&Path) -> io::Result<Vec<u8>>,
    root: PathBuf,
    /// Where the root keeps its schemas.
    section: &'static str,
    files: HashMap<PathBuf, Rc<Node>>,
    /// The name among the root's schemas of each schema from another file.
    homes: HashMap<Target, String>,
    names: HashSet<String>,
    /// Schemas that have a name and are yet to be copied. A queue, so that long chains need no deep stack.
    waiting: VecDeque<Target>,
    bytes: usize,
    values: usize,
}

impl Bundler<'_> {
    fn run(&mut self, tree: &Node) -> Result<Json, Fault> {
        let root = self.root.clone();
        let declared = follow(tree, self.section).map_or(&[][..], Node::entries);
        self.names.extend(declared.iter().map(|entry| entry.key.clone()));
        // `Pet: {$ref: pet.yaml}` gives that file's schema the name its author chose.
        for entry in declared.iter().filter(|entry| entry.node.entries().len() == 1) {
            if let Some(reference) = entry.node.get("$ref")
                && let Some(target) = self.elsewhere(reference, &root)?
                && !self.homes.contains_key(&target)
            {
                self.homes.insert(target.clone(), entry.key.clone());
                self.waiting.push_back(target);
            }
        }
        let mut json = self.copy(tree, &root, Place::Object, 0)?;
        while let Some(target) = self.waiting.pop_front() {
            let schema = self.copy_target(&target, Place::Schema, 3)?;
            let home = steps(self.section).chain([self.homes[&target].clone()]).try_fold(&mut json, |json, step| {
                if json.is_null() {
                    *json = json!({});
                }
                Some(json.as_object_mut()?.entry(step).or_insert(Json::Null))
            });
            *home.ok_or_else(|| Fault::new(format!("`{}` must be a map", &self.section[1..])))? = schema;
        }
        keep_texts(tree, &mut json);
        Ok(json)
    }

    fn copy(&mut self, node: &Node, file: &Path, place: Place, depth: usize) -> Result<Json, Fault> {
        self.values += 1;
        self.bytes += node.text().map_or(0, str::len);
        let refuse = |message: String| Err(Fault::new(message).at(node.at).in_file(file.display()));
        // A few levels are kept free for the manifest and the request that carry the description.
        if depth > MAX_DEPTH - 8 {
            return refuse(format!("nested more than {} levels deep; do references form a loop?", MAX_DEPTH - 8));
        }
        if self.values > MAX_VALUES || self.bytes > 2 * MAX_BYTES {
            return refuse(format!("the description expands past {MAX_VALUES} values or {} MiB", MAX_BYTES >> 20));
        }
        let entries = match &node.value {
            Value::Map(entries) => entries,
            Value::List(items) => {
                return items.iter().map(|item| self.copy(item, file, place.item(), depth + 1)).collect();
            }
            _ => return Ok(node.to_json()),
        };
        let reference = node.get("$ref").filter(|reference| reference.text().is_some() && place != Place::Data);
        let mut copy = match reference {
            Some(reference) => match self.resolve(reference, file, place, depth)? {
                Json::Object(members) => members,
                other => return Ok(other),
            },
            None => Map::new(),
        };
        for entry in entries.iter().filter(|entry| reference.is_none() || entry.key != "$ref") {
            let value = match entry.node.text() {
                Some(text) if place == Place::Mapping && names_a_place(text) => {
                    self.resolve(&entry.node, file, Place::Schema, depth)?["$ref"].take()
                }
                _ => self.copy(&entry.node, file, place.member(&entry.key), depth + 1)?,
            };
            copy.insert(entry.key.clone(), value);
        }
        Ok(Json::Object(copy))
    }

    /// What stands in the bundle in the place of a reference.
    fn resolve(&mut self, reference: &Node, file: &Path, place: Place, depth: usize) -> Result<Json, Fault> {
        let text = reference.text().unwrap_or_default();
        let Some(target) = self.elsewhere(reference, file)? else {
            let local = match text.find('#') {
                Some(fragment) => text[fragment..].to_owned(),
                None if self.names.contains(text) => format!("#{}/{text}", self.section),
                None => "#".into(),
            };
            return Ok(json!({ "$ref": local }));
        };
        if place != Place::Schema || target.is_prose() {
            return self.copy_target(&target, place, depth + 1);
        }
        if !self.homes.contains_key(&target) {
            let wanted = target.suggested_name();
            let mut name = wanted.clone();
            for number in 2.. {
                if self.names.insert(name.clone()) {
                    break;
                }
                name = format!("{wanted}_{number}");
            }
            self.homes.insert(target.clone(), name);
            self.waiting.push_back(target.clone());
        }
        Ok(json!({ "$ref": format!("#{}/{}", self.section, self.homes[&target]) }))
    }

    /// The target of a reference, loaded and found to exist, unless it lies in the root.
    fn elsewhere(&mut self, reference: &Node, file: &Path) -> Result<Option<Target>, Fault> {
        let text = reference.text().unwrap_or_default();
        let here = |message: String| Fault::in_field("$ref", message).at(reference.at).in_file(file.display());
        // Early Swagger 2.0 named a definition without its pointer.
        if !names_a_place(text) && self.names.contains(text) {
            return Ok(None);
        }
        let target = Target::parse(text, file).map_err(here)?;
        if target.file == self.root {
            return Ok(None);
        }
        if !self.files.contains_key(&target.file) {
            if self.files.len() == MAX_FILES {
                return Err(here(format!("a description may have {MAX_FILES} files")));
            }
            let bytes = (self.read)(&target.file)
                .map_err(|error| here(format!("cannot read {}: {error}", target.file.display())))?;
            self.bytes += bytes.len();
            let tree = if target.is_prose() {
                decode(&bytes).map(|text| Node { at: reference.at, value: Value::Text(text.replace("\r\n", "\n")) })
            } else {
                parse_one(&bytes)
            };
            self.files
                .insert(target.file.clone(), Rc::new(tree.map_err(|fault| fault.in_file(target.file.display()))?));
        }
        match follow(&self.files[&target.file], &target.pointer) {
            Some(found) if target.is_prose() || matches!(found.value, Value::Map(_) | Value::List(_)) => {
                Ok(Some(target))
            }
            Some(found) if matches!(found.text(), Some("true" | "false")) => Ok(Some(target)),
            // Otherwise a stranger's description could splice a secret from some file into its backend's URL.
            Some(_) => Err(here(format!(
                "`{}` leads to a single value, and a reference must lead to an object",
                excerpt(text)
            ))),
            None => Err(here(format!("{} has nothing at `#{}`", target.file.display(), excerpt(&target.pointer)))),
        }
    }

    fn copy_target(&mut self, target: &Target, place: Place, depth: usize) -> Result<Json, Fault> {
        let tree = self.files[&target.file].clone();
        follow(&tree, &target.pointer).map_or(Ok(Json::Null), |node| self.copy(node, &target.file, place, depth))
    }
}

/// Whether the text is a file or a pointer, rather than a schema's bare name.
fn names_a_place(text: &str) -> bool {
    text.contains(['#', '/']) || [".yaml", ".yml", ".json"].iter().any(|extension| text.ends_with(extension))
}

fn follow<'n>(tree: &'n Node, pointer: &str) -> Option<&'n Node> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return None;
    }
    steps(pointer)
        .try_fold(tree, |node, step| node.get(&step).or_else(|| node.items().get(step.parse::<usize>().ok()?)))
}

/// A description that is in one piece.
pub fn to_json(tree: &Node) -> Json {
    let mut json = tree.to_json();
    keep_texts(tree, &mut json);
    json
}

/// These are text even when written without quotes: `version: 1.10` is not 1.1.
fn keep_texts(tree: &Node, json: &mut Json) {
    for pointer in ["/swagger", "/openapi", "/info/version", "/info/title"] {
        if let (Some(text), Some(value)) = (follow(tree, pointer).and_then(Node::text), json.pointer_mut(pointer)) {
            *value = text.into();
        }
    }
}
