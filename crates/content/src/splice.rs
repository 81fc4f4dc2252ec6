//! Sets, removes and renames members in checked JSON. Every other byte is copied as it is.

use std::str::FromStr;

use crate::Unreadable;
use crate::json::{Entry, entries, quote, unquote};

const MAX_STEPS: usize = 32;

/// `a.b`, `items[0].id`, `items[*].cost`, `a.*.b` or `['a.b'].c`. A name applies to each item of an array that stands
/// in an object's place, so that a list cannot carry a member past its removal.
#[derive(Debug)]
pub struct Path {
    steps: Vec<Step>,
    ignores_case: bool,
}

#[derive(Debug, PartialEq)]
enum Step {
    Name(String),
    Index(usize),
    Every,
}

#[derive(Clone, Copy)]
pub enum Change<'c> {
    /// To this JSON. Objects on the way are made if they are missing.
    Set(&'c str),
    Remove,
    /// It takes the place of any member that has the new name.
    Rename(&'c str),
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || "expected a path such as `a.b`, `items[*].cost` or `['a.b']`".to_owned();
        let text = text.trim();
        let (mut rest, mut steps) =
            (text.strip_prefix('$').filter(|rest| rest.starts_with(['.', '['])).unwrap_or(text), Vec::new());
        while !rest.is_empty() {
            let (step, after) = if let Some(quoted) = rest.strip_prefix("['") {
                quoted.split_once("']").map(|(name, after)| (Step::Name(name.into()), after)).ok_or_else(bad)?
            } else if let Some(inner) = rest.strip_prefix('[') {
                let (index, after) = inner.split_once(']').ok_or_else(bad)?;
                (if index == "*" { Step::Every } else { Step::Index(index.parse().map_err(|_| bad())?) }, after)
            } else {
                let rest = rest.strip_prefix('.').or(steps.is_empty().then_some(rest)).ok_or_else(bad)?;
                match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                    ("", _) => return Err(bad()),
                    ("*", after) => (Step::Every, after),
                    (name, after) => (Step::Name(name.into()), after),
                }
            };
            steps.push(step);
            rest = after;
        }
        if (1..=MAX_STEPS).contains(&steps.len()) { Ok(Self { steps, ignores_case: false }) } else { Err(bad()) }
    }
}

impl Path {
    /// Lets a change also reach the members that differ from the path only in letter case. Go and .NET would read
    /// `Role` as `role`.
    pub fn ignoring_case(self, ignores_case: bool) -> Self {
        Self { ignores_case, ..self }
    }

    pub fn ends_in_a_name(&self) -> bool {
        matches!(self.steps.last(), Some(Step::Name(_)))
    }

    /// Gives up when the result would pass `limit`.
    pub fn apply(&self, text: &str, change: Change<'_>, limit: usize) -> Result<String, Unreadable> {
        let mut splicer = Splicer {
            out: String::with_capacity(text.len() + 64),
            ignores_case: self.ignores_case,
            change,
            limit,
            effort: crate::Effort::for_limit(limit),
        };
        let (start, end) = (text.len() - text.trim_ascii_start().len(), text.trim_ascii_end().len());
        splicer.out.push_str(&text[..start]);
        splicer.value(&text[start..end], &self.steps)?;
        Ok(splicer.out + &text[end..])
    }
}

/// A name in one letter case. Going through upper case also maps `ſ` to `s`, as Go's decoder does.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

struct Splicer<'c> {
    out: String,
    change: Change<'c>,
    limit: usize,
    ignores_case: bool,
    effort: crate::Effort,
}

impl Splicer<'_> {
    fn value(&mut self, value: &str, steps: &[Step]) -> Result<(), Unreadable> {
        let can_be_made = steps.iter().all(|step| matches!(step, Step::Name(_)));
        match (steps.split_first(), self.change) {
            (None, Change::Set(json)) => self.out.push_str(json),
            (Some((step, rest)), _) if value.starts_with(['{', '[']) => self.container(value, step, rest, steps)?,
            (Some(_), Change::Set(_)) if can_be_made && value == "null" => self.value("{}", steps)?,
            (Some(_), Change::Set(_)) if can_be_made => {
                return Err("a member cannot be set in what is no object".into());
            }
            _ => self.out.push_str(value),
        }
        if self.out.len() > self.limit { Err(Unreadable::TooLarge(self.limit)) } else { Ok(()) }
    }

    fn container(&mut self, text: &str, step: &Step, rest: &[Step], steps: &[Step]) -> Result<(), Unreadable> {
        self.effort.scan(text)?;
        let is_object = text.starts_with('{');
        let is_named = |entry: &Entry, name: &str| is_object && unquote(&text[entry.name.clone()]) == name;
        let ignores_case = self.ignores_case;
        let is_alike = |entry: &Entry, name: &str| {
            ignores_case && is_object && folded(&unquote(&text[entry.name.clone()])).eq(folded(name))
        };
        let is_meant = |index: usize, entry: &Entry| match step {
            Step::Name(name) => is_named(entry, name),
            Step::Index(wanted) => !is_object && index == *wanted,
            Step::Every => true,
        };
        let displaced = match self.change {
            Change::Rename(new) if rest.is_empty() && entries(text).any(|entry| is_meant(0, &entry)) => Some(new),
            _ => None,
        };
        let (mut copied, mut written, mut found) = (0, 0, false);
        for (index, entry) in entries(text).enumerate() {
            let (meant, gap) = (is_meant(index, &entry), &text[copied..entry.name.start]);
            // Of members with one name, the first is changed and the others go.
            let is_repeat = meant && std::mem::replace(&mut found, true) && *step != Step::Every;
            let is_variant = !meant && matches!(step, Step::Name(name) if is_alike(&entry, name));
            let goes = (meant && rest.is_empty() && (is_repeat || matches!(self.change, Change::Remove)))
                || (is_variant && rest.is_empty() && !matches!(self.change, Change::Rename(_)))
                || (!meant && displaced.is_some_and(|new| is_named(&entry, new) || is_alike(&entry, new)));
            if index == 0 || (written > 0 && !goes) {
                self.out.push_str(gap);
            }
            copied = entry.value.end;
            if goes {
                continue;
            }
            written += 1;
            match displaced.filter(|_| meant) {
                Some(new) => quote(new, &mut self.out),
                None => self.out.push_str(&text[entry.name.clone()]),
            }
            self.out.push_str(&text[entry.name.end..entry.value.start]);
            match (&text[entry.value], step) {
                (value, _) if meant || (is_variant && !rest.is_empty()) => self.value(value, rest)?,
                (value, Step::Name(_)) if !is_object && value != "null" => self.value(value, steps)?,
                (value, _) => self.out.push_str(value),
            }
        }
        if copied == 0 {
            self.out.push_str(&text[..1]);
        }
        if let (Step::Name(name), Change::Set(_), true) = (step, self.change, is_object && !found)
            && rest.iter().all(|step| matches!(step, Step::Name(_)))
        {
            self.out.extend((written > 0).then_some(','));
            quote(name, &mut self.out);
            self.out.push(':');
            self.value("{}", rest)?;
        }
        self.out.push_str(&text[copied.max(1)..]);
        Ok(())
    }
}
