//! What a new description would break for callers who were written against the old one.
//!
//! Only operations that both have are compared. `oneOf`, `anyOf`, bounds and patterns are not looked into.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use drawgate_document::excerpt;
use serde_json::Value as Json;

use crate::walk::{Described, choices, described, entries, items, keyword, parts, path_shape, resolve, types};

const MOST_FOUND: usize = 200;
const MOST_STEPS: usize = 1_000_000;
const MAX_DEPTH: usize = 32;

pub fn breaks(old: &Json, new: &Json) -> Vec<String> {
    let key = |it: &Described<'_>| (it.method.clone(), path_shape(it.path));
    let operations = [old, new].map(described);
    let mut comparison =
        Comparison { old, new, seen: HashSet::new(), steps: 0, operation: String::new(), found: Vec::new() };
    for (before, after) in paired(&operations[0], &operations[1], key) {
        if let Some(after) = after.filter(|_| comparison.steps <= MOST_STEPS) {
            comparison.operation = excerpt(&format!("{} {}", before.method, before.path));
            comparison.request(before, after);
            comparison.replies(before.operation, after.operation);
        }
    }
    if comparison.steps > MOST_STEPS {
        comparison.found.push("the descriptions are too large to be compared in full".into());
    }
    comparison.found
}

/// Each old item with its successor. Where a key is repeated, as by the parts of an `allOf`, the last goes with the last.
fn paired<'t, T, K: Hash + Eq>(old: &'t [T], new: &'t [T], key: impl Fn(&'t T) -> K) -> Vec<(&'t T, Option<&'t T>)> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    new.iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    let take = |group: &mut Vec<&'t T>| if group.len() > 1 { group.pop() } else { group.first().copied() };
    let mut pairs: Vec<_> = old.iter().rev().map(|item| (item, groups.get_mut(&key(item)).and_then(take))).collect();
    pairs.reverse();
    pairs
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Request,
    Reply,
}

struct Comparison<'j> {
    old: &'j Json,
    new: &'j Json,
    /// A schema that several operations share is reported at the first.
    seen: HashSet<(*const Json, *const Json, Way)>,
    steps: usize,
    operation: String,
    found: Vec<String>,
}

/// Each media type with its schema. Swagger 2.0 has one schema for all.
fn schemas(holder: &Json) -> Vec<(&str, &Json)> {
    let typed = choices(&holder["content"]).map(|(media_type, content)| (&**media_type, &content["schema"]));
    typed.chain(holder.get("schema").map(|schema| ("*/*", schema))).collect()
}

fn body<'j>(root: &'j Json, it: &Described<'j>) -> &'j Json {
    let parameter = it.parameters.iter().copied().find(|parameter| parameter["in"] == "body");
    parameter.unwrap_or_else(|| resolve(root, &it.operation["requestBody"]))
}

fn properties<'j>(parts: &[&'j Json]) -> Vec<(&'j str, &'j Json)> {
    parts.iter().flat_map(|part| entries(&part["properties"])).map(|(name, schema)| (&**name, schema)).collect()
}

fn required<'j>(parts: &[&'j Json]) -> impl Iterator<Item = &'j str> {
    parts.iter().flat_map(|part| items(&part["required"])).filter_map(Json::as_str)
}

impl<'j> Comparison<'j> {
    fn note(&mut self, what: String) {
        if self.found.len() < MOST_FOUND {
            self.found.push(format!("{}: {what}", self.operation));
        }
    }

    fn request(&mut self, before: &Described<'j>, after: &Described<'j>) {
        let name = |it: &Json| format!("{:.200}", it["name"].as_str().unwrap_or_default());
        let key = |it: &Json| {
            (
                format!("{:.20}", it["in"].as_str().unwrap_or_default()),
                if it["in"] == "header" { name(it).to_lowercase() } else { name(it) },
            )
        };
        let earlier: HashMap<_, _> = before.parameters.iter().rev().map(|it| (key(it), *it)).collect();
        // An operation's own parameter comes first, and overrides that of its path.
        let mut met = HashSet::new();
        for &new in after.parameters.iter().filter(|it| it["in"] != "body" && met.insert(key(it))) {
            let (old, place) = (earlier.get(&key(new)), format!("the parameter `{}`", excerpt(&name(new))));
            if new["required"] == true && new["in"] != "path" && old.is_none_or(|old| old["required"] != true) {
                self.note(format!("{place} is now required"));
            }
            if let Some(old) = old {
                self.schema(
                    [old.get("schema").unwrap_or(old), new.get("schema").unwrap_or(new)],
                    Way::Request,
                    &place,
                    0,
                );
            }
        }
        let (old, new) = (body(self.old, before), body(self.new, after));
        if new["required"] == true && old["required"] != true {
            self.note("a body is now required".into());
        }
        self.content(old, new, Way::Request, "the request");
    }

    fn replies(&mut self, before: &'j Json, after: &'j Json) {
        for (status, old) in choices(&before["responses"]).filter(|(status, _)| status.starts_with('2')) {
            match after["responses"].get(status) {
                Some(new) => self.content(resolve(self.old, old), resolve(self.new, new), Way::Reply, "the reply"),
                None => self.note(format!("it no longer answers {}", excerpt(status))),
            }
        }
    }

    fn content(&mut self, old: &'j Json, new: &'j Json, way: Way, place: &str) {
        let (taken, offered) = (schemas(old), schemas(new));
        self.steps += offered.len();
        for (&(media_type, old), same) in paired(&taken, &offered, |(media_type, _)| *media_type) {
            match same.or_else(|| offered.iter().find(|(other, _)| [*other, media_type].contains(&"*/*"))) {
                Some((_, new)) => self.schema([old, new], way, place, 0),
                None => self.note(format!("{place} is no longer {}", excerpt(media_type))),
            }
        }
    }

    fn schema(&mut self, [old, new]: [&'j Json; 2], way: Way, place: &str, depth: usize) {
        if depth > MAX_DEPTH || self.steps > MOST_STEPS {
            return;
        }
        let (old, new) = (parts(self.old, old), parts(self.new, new));
        self.steps += old.len() + new.len();
        if !self.seen.insert((old[0], new[0], way)) {
            return;
        }
        let (was, is) = (types(&old), types(&new));
        let (sent, taken) = if way == Way::Request { (&was, &is) } else { (&is, &was) };
        let fits = |kind: &&str| taken.contains(kind) || (*kind == "integer" && taken.contains(&"number"));
        if !taken.is_empty() && !sent.iter().all(fits) {
            return self.note(format!(
                "{place} was {}, and is now {}",
                excerpt(&was.join(" or ")),
                excerpt(&is.join(" or "))
            ));
        }
        if way == Way::Request {
            self.narrowed(&old, &new, place);
        }
        let (members, successors) = (properties(&old), properties(&new));
        let is_a_choice = ["oneOf", "anyOf"].iter().any(|name| !keyword(&new, name).is_null());
        self.steps += successors.len();
        for (&(name, before), after) in paired(&members, &successors, |(name, _)| *name) {
            let member = format!("`{}` of {place}", excerpt(name));
            self.steps += 1;
            match after {
                Some((_, after)) => self.schema([before, after], way, &member, depth + 1),
                None if way == Way::Reply && !is_a_choice && resolve(self.old, before)["writeOnly"] != true => {
                    self.note(format!("{member} is gone"))
                }
                None => {}
            }
        }
        if let [before @ Json::Object(_), after] = [&old, &new].map(|parts| keyword(parts, "items")) {
            self.schema([before, after], way, &format!("an item of {place}"), depth + 1);
        }
    }

    /// What a request could be and no longer can.
    fn narrowed(&mut self, old: &[&'j Json], new: &[&'j Json], place: &str) {
        let (was_required, members): (HashSet<_>, HashMap<_, _>) =
            (required(old).collect(), properties(new).into_iter().collect());
        for name in required(new).filter(|name| !was_required.contains(name)) {
            if members.get(name).is_none_or(|member| resolve(self.new, member)["readOnly"] != true) {
                self.note(format!("`{}` of {place} is now required", excerpt(name)));
            }
        }
        let (was, is) = (items(keyword(old, "enum")), items(keyword(new, "enum")).iter().collect::<HashSet<_>>());
        self.steps += was.len() + is.len() + was_required.len();
        match was.iter().find(|value| !is.contains(value)) {
            _ if is.is_empty() => {}
            Some(value) => self.note(format!("{place} no longer takes {}", excerpt(&value.to_string()))),
            None if was.is_empty() => self.note(format!("{place} now takes only some values")),
            None => {}
        }
    }
}
