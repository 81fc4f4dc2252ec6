//! A trie of path segments, searched with backtracking: literal, then mixed, then a parameter, then `*`.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::template::{Mixed, Segment, Template};

/// The routes that end at one node: a method and the route's index.
pub(crate) type Leaf = [(Box<str>, usize)];

#[derive(Default)]
pub(crate) struct Trie {
    literals: HashMap<String, Trie>,
    mixed: Vec<(Mixed, Trie)>,
    parameter: Option<Box<Trie>>,
    here: Vec<(Box<str>, usize)>,
    rest: Vec<(Box<str>, usize)>,
}

impl Trie {
    pub(crate) fn leaf_mut(&mut self, template: &Template) -> &mut Vec<(Box<str>, usize)> {
        let mut node = self;
        for segment in &template.segments {
            node = match segment {
                Segment::Literal(text) => node.literals.entry(text.clone()).or_default(),
                Segment::Parameter => node.parameter.get_or_insert_default(),
                Segment::Rest => return &mut node.rest,
                Segment::Mixed(mixed) => {
                    // More literal text first, and never the order of declaration.
                    let rank = (Reverse(mixed.literal_length()), mixed);
                    let found =
                        node.mixed.binary_search_by(|(other, _)| (Reverse(other.literal_length()), other).cmp(&rank));
                    let index = found.unwrap_or_else(|index| {
                        node.mixed.insert(index, (mixed.clone(), Trie::default()));
                        index
                    });
                    &mut node.mixed[index].1
                }
            };
        }
        &mut node.here
    }

    /// Offers each leaf that fits `path` to `accept`, best first, until it takes one. `path` is empty or starts
    /// with `/`. With `add_slash`, `/a` also fits `/a/`.
    pub(crate) fn search<'t, T>(
        &'t self,
        path: &str,
        add_slash: bool,
        accept: &mut impl FnMut(&'t Leaf) -> Option<T>,
    ) -> Option<T> {
        let Some(path) = path.strip_prefix('/') else {
            return accept(&self.here)
                .or_else(|| self.literals.get("").filter(|_| add_slash).and_then(|child| accept(&child.here)))
                .or_else(|| accept(&self.rest));
        };
        let (segment, below) = path.split_at(path.bytes().position(|byte| byte == b'/').unwrap_or(path.len()));
        let literal = self.literals.get(segment);
        if path.is_empty() {
            // A trailing slash takes its own route if it has one, and otherwise the route without it.
            return literal.and_then(|child| accept(&child.here)).or_else(|| self.search("", false, accept));
        }
        let mixed = self.mixed.iter().filter(|(mixed, _)| mixed.split(segment, drop).is_some()).map(|(_, child)| child);
        let parameter = self.parameter.as_deref().filter(|_| !segment.is_empty());
        let mut children = literal.into_iter().chain(mixed).chain(parameter);
        children.find_map(|child| child.search(below, add_slash, accept)).or_else(|| accept(&self.rest))
    }
}
