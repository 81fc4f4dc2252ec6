//! The mediators that steer a flow: `filter`, `switch`, `sequence`, `respond` and `send`.

use drawgate_document::excerpt;
use roxmltree::Node;
use serde_json::{Map, Value, json};

use super::property::status_of;
use super::text::{Text, quoted};
use super::{Flow, Known, Outcome, Source, Stage, child, children};

/// Java's patterns must match the whole text.
fn matches(source: &Text, pattern: &str) -> Outcome<String> {
    // The one look-ahead in common use: none of these is in the text.
    let absent = pattern.strip_prefix("^(?!.*").and_then(|rest| rest.strip_suffix(").*$"));
    let pattern = absent.map_or_else(|| format!("^(?:{pattern})$"), String::from);
    let compiled = regex::RegexBuilder::new(&pattern).size_limit(1 << 20).build();
    let compiled =
        compiled.map_err(|_| format!("the pattern `{}` is beyond our regular expressions", excerpt(&pattern)))?;
    Ok(match source.constant() {
        Some(text) => (compiled.is_match(text) != absent.is_some()).to_string(),
        None => {
            format!("{}{}.matches({})", if absent.is_some() { "!" } else { "" }, source.string()?, quoted(&pattern))
        }
    })
}

impl Flow<'_, '_> {
    pub(super) fn filter(&mut self, node: Node<'_, '_>) -> Outcome {
        let condition = match (node.attribute("source"), node.attribute("regex"), node.attribute("xpath")) {
            (Some(source), Some(pattern), _) => {
                self.expression(source).and_then(|source| matches(&source.text(), pattern))
            }
            (_, _, Some(test)) => self.expression(test).and_then(super::xpath::Term::condition),
            _ => Err("a filter needs `source` and `regex`, or `xpath`".into()),
        };
        let (then, otherwise) = (child(node, "then"), child(node, "else"));
        let then = then.or(Some(node).filter(|_| otherwise.is_none()));
        self.choose(vec![(condition, then)], otherwise)
    }

    pub(super) fn switch(&mut self, node: Node<'_, '_>) -> Outcome {
        let source = self.expression(node.attribute("source").unwrap_or_default()).map(super::xpath::Term::text);
        let condition =
            |case: Node<'_, '_>| matches(source.as_ref()?, case.attribute("regex").ok_or("a case needs a `regex`")?);
        self.choose(children(node, "case").map(|case| (condition(case), Some(case))).collect(), child(node, "default"))
    }

    /// A condition that cannot be translated fails the whole, but what is inside it is still looked at and reported.
    fn choose(
        &mut self,
        cases: Vec<(Outcome<String>, Option<Node<'_, '_>>)>,
        otherwise: Option<Node<'_, '_>>,
    ) -> Outcome {
        let (before, mut branches, mut failure) = (self.known.clone(), Vec::new(), None);
        for (condition, body) in cases.into_iter().chain([(Ok("true".into()), otherwise)]) {
            let condition = condition.unwrap_or_else(|why| failure.get_or_insert(why).clone());
            if condition == "false" {
                continue;
            }
            if !self.shared.budget.spend(super::MEDIATOR_COST + condition.len() + before.size()) {
                return Ok(Vec::new());
            }
            self.known = before.clone();
            let policies = match body.map(|body| (body, body.attribute("sequence"))) {
                Some((_, Some(key))) => self.named_sequence(key).unwrap_or_else(|why| self.or_stand_in(Err(why))),
                Some((body, None)) => self.list(body),
                None => Vec::new(),
            };
            branches.push((Some(condition).filter(|it| it != "true"), policies, self.known.clone()));
            if branches.last().is_some_and(|(when, ..)| when.is_none()) {
                break;
            }
        }
        // A conversion that only some branches ask for is done at their ends.
        let wanted = |known: &Known| known.message_type.clone().map(|(kind, _)| kind);
        let mut open = branches.iter().filter(|(.., known)| !known.has_ended).map(|(.., known)| wanted(known));
        if open.next().is_some_and(|first| open.any(|other| other != first)) {
            for (_, policies, known) in &mut branches {
                std::mem::swap(&mut self.known, known);
                policies.extend(self.convert());
                std::mem::swap(&mut self.known, known);
            }
        }
        let may_have_ended = branches.iter().any(|(.., it)| it.may_have_ended);
        let open = branches.iter().map(|(.., known)| known.clone()).filter(|known| !known.has_ended);
        self.known =
            Known { may_have_ended, ..open.reduce(Known::common).unwrap_or(Known { has_ended: true, ..before }) };
        failure.map_or(Ok(()), Err)?;
        if branches.iter().all(|(_, policies, _)| *policies == branches[0].1) {
            return Ok(branches.swap_remove(0).1);
        }
        branches.pop_if(|(_, policies, _)| policies.is_empty());
        let branch = |(when, then, _): (Option<String>, Vec<Value>, Known)| match when {
            Some(when) => json!({"when": when, "then": then}),
            None => json!({"then": then}),
        };
        Ok(vec![json!({"choose": branches.into_iter().map(branch).collect::<Vec<_>>()})])
    }

    pub(super) fn named_sequence(&mut self, key: &str) -> Outcome {
        let stock = || {
            super::built_in_template(key)
                .map(|xml| Source::filled("", xml, &Map::new()).standing_at(&self.place).into())
        };
        match (self.shared.own_sequence(key), self.shared.sources.get(key).cloned().or_else(stock)) {
            (Some(own), _) => Ok(self.hand_over(own, key)),
            (None, Some(source)) => Ok(self.sequence(&source)),
            (None, None) => {
                Err(format!("the sequence `{}` is not in the project, and no Sequence has its name", excerpt(key)))
            }
        }
    }

    pub(super) fn send(&mut self, node: Node<'_, '_>) -> Outcome {
        let is_reply =
            self.stage != Stage::Request || self.stored("RESPONSE").is_some_and(|it| it.constant() == Some("true"));
        match is_reply && node.first_element_child().is_none() {
            true => self.respond(),
            false => Err("<send> is translated only where it sends the reply".into()),
        }
    }

    pub(super) fn respond(&mut self) -> Outcome {
        let mut policies = self.convert();
        if self.stage == Stage::Request {
            // WSO2 sends all of the request's headers back. We send those that the flow has set.
            let names = self.known.headers.iter().map(String::as_str).chain(["content-type"]);
            let headers: Map<_, _> =
                names.map(|name| (name.into(), format!("${{{}}}", self.header_field(name)).into())).collect();
            let status = status_of(&self.stored("axis2:HTTP_SC").unwrap_or_default())?;
            policies.push(json!({"respond": {"status": status, "headers": headers, "text": "${text}"}}));
        } else {
            // The message is the reply already, so it is enough to skip the rest.
            policies.push(json!({"set-var": {"name": super::SENT, "value": true}}));
            self.known.may_have_ended = true;
        }
        self.known.has_ended = true;
        Ok(policies)
    }
}

impl Known {
    fn size(&self) -> usize {
        let of_properties = self.properties.iter().map(|(name, text)| name.len() + text.size());
        of_properties.chain(self.headers.iter().map(|name| name.len() + size_of::<String>())).sum()
    }
    fn common(mut self, other: Self) -> Self {
        self.properties.retain(|name, text| other.properties.get(name) == Some(text));
        // Two secrets would need two backends at once.
        self.properties.extend(other.properties.get_key_value("backend:").map(|(name, it)| (name.clone(), it.clone())));
        self.headers.extend(other.headers);
        self.is_rewritten |= other.is_rewritten;
        self.built = self.built.filter(|built| Some(built) == other.built.as_ref());
        self
    }
}
