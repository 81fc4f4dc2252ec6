//! Resolves an expression's names, and checks what can be known of it before any call.

use std::collections::{BTreeMap, BTreeSet};

use drawgate_content::xpath::XPath;
use drawgate_document::{did_you_mean, excerpt};
use drawgate_model::Network;
use regex::Regex;

use crate::fields::{FACTS, Field, Type, of_message};
use crate::functions::{self, Function};
use crate::parse::{Syntax, parse};
use crate::{Source, Value};

const ROOTS: [&str; 14] = [
    "request", "response", "body", "text", "params", "claims", "app", "user", "api", "vars", "args", "calls", "error",
    "query",
];
const MACROS: [&str; 5] = ["all", "exists", "exists_one", "filter", "map"];

/// Where an expression runs, which decides what it can see.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Limit,
    Request,
    Response,
    Fault,
    /// A sequence by itself, which any flow may use.
    Unknown,
}

/// The names that the expressions of one API share, and what they have been found to read.
#[derive(Default)]
pub struct Names {
    pub stage: Stage,
    /// By slot. Those of arguments have no name.
    pub variables: Vec<String>,
    pub calls: Vec<String>,
    /// Of the sequence being compiled: each parameter's slot.
    pub arguments: BTreeMap<String, usize>,
    /// The path parameters that there are, if that is known.
    pub params: Option<BTreeSet<String>>,
    /// `vars.NAME` and `calls.NAME`, since this was last emptied.
    pub read: Vec<String>,
    pub reads_claims: bool,
    /// These three are about the flow being compiled.
    pub reads_request_body_later: bool,
    pub reads_request_headers_later: bool,
    pub reads_response_body: bool,
    /// The variables of the macros around the place being compiled.
    locals: Vec<String>,
}

pub struct Expression {
    pub(crate) node: Node,
}

pub(crate) enum Node {
    Literal(Value<'static>),
    Field(Field),
    Variable(usize),
    Local(usize),
    Member(Box<Node>, String),
    Has(Box<Node>, String),
    Index(Box<[Node; 2]>),
    List(Vec<Node>),
    Map(Vec<Node>),
    /// The value that ends it early: true for `||`.
    Logic(bool, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
    /// The list, and what is worked out for each item.
    Macro(&'static str, Box<[Node; 2]>),
    Call(&'static Function, Vec<Node>),
    Matches(Box<Node>, Regex),
    InNetwork(Box<Node>, Vec<Network>),
    /// From a body or from an element, and whether all that is found is given.
    XPath(Box<Node>, XPath, bool),
}

type Compiled = Result<(Node, Type), String>;

impl Expression {
    pub fn compile(text: &str, names: &mut Names) -> Result<Self, String> {
        Self::typed(text, names).map(|(node, _)| Self { node })
    }

    pub fn condition(text: &str, names: &mut Names) -> Result<Self, String> {
        let (node, found) = Self::typed(text, names)?;
        expect(Type::Bool, found, "a condition").map(|()| Self { node })
    }

    /// It may also be written inside `${...}`, as in a template.
    fn typed(text: &str, names: &mut Names) -> Compiled {
        let inner = text.trim().strip_prefix("${");
        let compiled = parse(inner.unwrap_or(text), inner.is_some()).and_then(|(syntax, rest)| match rest {
            "" => names.node(syntax),
            _ => Err("expected one expression".into()),
        });
        compiled.map_err(|why| format!("`{}`: {why}", excerpt(text)))
    }
}

fn expect(wanted: Type, found: Type, what: &str) -> Result<(), String> {
    match wanted == found || wanted == Type::Any || found == Type::Any {
        true => Ok(()),
        false => Err(format!("{what} takes {wanted:?}, and this is {found:?}").to_lowercase()),
    }
}

fn literal(syntax: Option<Syntax>, function: &str) -> Result<String, String> {
    match syntax {
        Some(Syntax::Literal(Value::Text(text))) => Ok(text.into_owned()),
        _ => Err(format!("`{function}` takes a text in quotes, which is checked now")),
    }
}

/// `a.b.c` as its names, if that is all that it is.
fn dotted(syntax: &Syntax) -> Option<Vec<&str>> {
    match syntax {
        Syntax::Name(name) => Some(vec![name]),
        Syntax::Select(parent, name) => dotted(parent).map(|names| [names, vec![name]].concat()),
        _ => None,
    }
}

impl Names {
    pub fn begin(&mut self, stage: Stage) {
        (self.stage, self.reads_request_body_later, self.reads_request_headers_later, self.reads_response_body) =
            (stage, false, false, false);
    }

    /// An empty name gets a slot of its own.
    pub fn slot(list: &mut Vec<String>, name: &str) -> usize {
        list.iter().position(|own| own == name && !name.is_empty()).unwrap_or_else(|| {
            list.push(name.into());
            list.len() - 1
        })
    }

    /// Whose `body` is meant.
    pub fn current(&self) -> Source {
        if matches!(self.stage, Stage::Response | Stage::Fault) { Source::Response } else { Source::Request }
    }

    pub(crate) fn node(&mut self, syntax: Syntax) -> Compiled {
        if let Some(found) = dotted(&syntax).map(|names| self.resolve(&names)).transpose()?.flatten() {
            return Ok(found);
        }
        match syntax {
            Syntax::Literal(value) => {
                let of_type = match value {
                    Value::Bool(_) => Type::Bool,
                    Value::Text(_) => Type::Text,
                    Value::Null => Type::Any,
                    _ => Type::Number,
                };
                Ok((Node::Literal(value), of_type))
            }
            Syntax::Name(name) => Err(format!("`{name}` needs one of its fields")),
            Syntax::Select(parent, name) => Ok((Node::Member(self.parent(*parent, &name)?, name), Type::Any)),
            Syntax::Call(name, arguments) => self.call(&name, arguments),
        }
    }

    fn parent(&mut self, parent: Syntax, name: &str) -> Result<Box<Node>, String> {
        let (parent, of_type) = self.node(parent)?;
        match (&parent, &self.params) {
            (Node::Field(Field::Params), Some(known)) if !known.contains(name) => Err(format!(
                "no path has a parameter `{}`{}",
                excerpt(name),
                did_you_mean(name, known.iter().map(String::as_str))
            )),
            _ => expect(Type::Map, of_type, &format!("`.{}`", excerpt(name))).map(|()| parent.into()),
        }
    }

    /// Nothing if the last name is a member of what the others name.
    fn resolve(&mut self, names: &[&str]) -> Result<Option<(Node, Type)>, String> {
        if let Some(depth) = self.locals.iter().rposition(|local| local == names[0]) {
            return Ok((names.len() == 1).then_some((Node::Local(depth), Type::Any)));
        }
        let (stage, current) = (self.stage, self.current());
        let is_absent = match names[0] {
            "response" => matches!(stage, Stage::Limit | Stage::Request),
            "error" => !matches!(stage, Stage::Fault | Stage::Unknown),
            root => stage == Stage::Limit && ["vars", "calls"].contains(&root),
        };
        let (source, name) = match *names {
            [root, ..] if is_absent => return Err(format!("there is no `{root}` here")),
            [root, ..] if !ROOTS.contains(&root) => {
                return Err(format!("unknown name `{root}`{}", did_you_mean(root, ROOTS)));
            }
            ["query"] | ["request", "query"] => return Ok(Some((Node::Field(Field::Query), Type::Map))),
            ["params"] | ["request", "params"] => return Ok(Some((Node::Field(Field::Params), Type::Map))),
            ["claims"] => {
                self.reads_claims = true;
                return Ok(Some((Node::Field(Field::Claims), Type::Map)));
            }
            ["vars", name] => {
                self.read.push(names.join("."));
                return Ok(Some((Node::Variable(Self::slot(&mut self.variables, name)), Type::Any)));
            }
            ["args", name] => {
                let unknown = || {
                    format!(
                        "there is no parameter `{name}`{}",
                        did_you_mean(name, self.arguments.keys().map(String::as_str))
                    )
                };
                return Ok(Some((Node::Variable(*self.arguments.get(name).ok_or_else(unknown)?), Type::Any)));
            }
            ["calls", _] => return Err("a call-out's reply has `status`, `headers`, `body` and `text`".into()),
            ["calls", call, name] => {
                self.read.push(names[..2].join("."));
                (Some(Source::Call(Self::slot(&mut self.calls, call))), name)
            }
            [name @ ("body" | "text")] => (Some(current), name),
            ["request", name] => (Some(Source::Request), name),
            ["response", name] => (Some(Source::Response), name),
            ["api" | "app" | "user" | "error", name] => (None, name),
            _ => return Ok(None),
        };
        let own = FACTS.iter().filter_map(|(path, of_type, field)| {
            Some((path.strip_prefix(names[0])?.strip_prefix('.')?, *of_type, *field))
        });
        let of_source = source
            .into_iter()
            .flat_map(|source| of_message(source).into_iter().take(if source == Source::Request { 3 } else { 4 }));
        let known: Vec<_> = own.chain(of_source).collect();
        let Some((_, of_type, field)) = known.iter().copied().find(|(own, ..)| *own == name) else {
            let all: Vec<_> = known.iter().map(|(name, ..)| *name).collect();
            return Err(format!("`{}` has no `{name}`; it has {}", names[0], all.join(", ")));
        };
        self.reads_request_headers_later |=
            matches!(field, Field::Headers(Source::Request)) && current == Source::Response;
        if let Field::Body(source) | Field::Text(source) = field {
            if stage == Stage::Limit || (stage, source) == (Stage::Fault, Source::Request) {
                return Err("the request's body cannot be read here".into());
            }
            self.reads_request_body_later |= (stage, source) == (Stage::Response, Source::Request);
            self.reads_response_body |= (stage, source) == (Stage::Response, Source::Response);
        }
        Ok(Some((Node::Field(field), of_type)))
    }

    fn all<const N: usize>(
        &mut self,
        arguments: Vec<Syntax>,
        types: [Type; N],
        what: &str,
    ) -> Result<Box<[Node; N]>, String> {
        let nodes = self.each(arguments, &types, what)?.0;
        nodes.try_into().map_err(|_| format!("`{what}` takes {N} values, counting what is before its dot"))
    }

    fn each(&mut self, arguments: Vec<Syntax>, types: &[Type], what: &str) -> Result<(Vec<Node>, Vec<Type>), String> {
        let compiled = arguments.into_iter().enumerate().map(|(index, argument)| {
            let (node, found) = self.node(argument)?;
            expect(types.get(index).copied().unwrap_or(Type::Any), found, &format!("`{what}`")).map(|()| (node, found))
        });
        compiled.collect()
    }

    fn call(&mut self, name: &str, mut arguments: Vec<Syntax>) -> Compiled {
        let only = |nodes: Box<[Node; 1]>| Box::new(nodes.into_iter().next().unwrap_or(Node::Literal(Value::Null)));
        Ok(match (name, &arguments[..]) {
            ("[]", _) => (Node::List(self.each(arguments, &[], name)?.0), Type::List),
            ("{}", _) => (Node::Map(self.each(arguments, &[], name)?.0), Type::Map),
            ("&&" | "||", _) => (Node::Logic(name == "||", self.all(arguments, [Type::Bool; 2], name)?), Type::Bool),
            ("?", _) => (Node::Choice(self.all(arguments, [Type::Bool, Type::Any, Type::Any], name)?), Type::Any),
            ("index", [_, Syntax::Literal(Value::Text(_))]) => {
                let member = literal(arguments.pop(), name)?;
                return self.node(Syntax::Select(arguments.remove(0).into(), member));
            }
            ("index", _) => (Node::Index(self.all(arguments, [Type::Any; 2], name)?), Type::Any),
            ("in", [Syntax::Literal(Value::Text(_)), parent])
                if dotted(parent).is_some_and(|it| it.last() == Some(&"headers")) =>
            {
                let member = literal(Some(arguments.remove(0)), name)?;
                (Node::Has(self.parent(arguments.remove(0), &member)?, member), Type::Bool)
            }
            ("has", [_]) => match self.node(arguments.remove(0))?.0 {
                Node::Member(parent, member) => (Node::Has(parent, member), Type::Bool),
                field @ (Node::Field(_) | Node::Variable(_)) => {
                    (Node::Call(functions::find("!=", 2)?, vec![field, Node::Literal(Value::Null)]), Type::Bool)
                }
                _ => return Err("`has` takes a member, such as body.id".into()),
            },
            (_, [_, Syntax::Name(local), _]) if let Some(kind) = MACROS.into_iter().find(|it| *it == name) => {
                let (local, (list, _)) = (local.clone(), self.node(arguments.remove(0))?);
                self.locals.push(local);
                let each = self.all(arguments.split_off(1), [if kind == "map" { Type::Any } else { Type::Bool }], name);
                self.locals.pop();
                (
                    Node::Macro(kind, Box::new([list, *only(each?)])),
                    if matches!(kind, "map" | "filter") { Type::List } else { Type::Bool },
                )
            }
            ("matches", _) => {
                let pattern = crate::regex(&literal(arguments.pop(), name)?)?;
                (Node::Matches(only(self.all(arguments, [Type::Text], name)?), pattern), Type::Bool)
            }
            ("inNetwork", [_, _, ..]) => {
                let networks = arguments
                    .split_off(1)
                    .into_iter()
                    .map(|it| literal(Some(it), name)?.parse())
                    .collect::<Result<_, _>>()?;
                (Node::InNetwork(only(self.all(arguments, [Type::Text], name)?), networks), Type::Bool)
            }
            ("xpath" | "xpathAll", _) => {
                let path = literal(arguments.pop(), name)?.parse()?;
                arguments.extend(arguments.is_empty().then(|| Syntax::Name("body".into())));
                let is_all = name == "xpathAll";
                (
                    Node::XPath(only(self.all(arguments, [Type::Any], name)?), path, is_all),
                    if is_all { Type::List } else { Type::Text },
                )
            }
            _ => {
                let function = functions::find(name, arguments.len())?;
                let (nodes, types) = self.each(arguments, function.takes, name)?;
                if ["==", "!=", "<", "<=", ">", ">=", "+"].contains(&name) {
                    expect(types[0], types[1], &format!("the other side of `{name}`"))?;
                }
                (
                    Node::Call(function, nodes),
                    if name == "+" && types[0] == types[1] { types[0] } else { function.gives },
                )
            }
        })
    }
}
