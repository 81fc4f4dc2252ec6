//! Policies: what is done to a call on its way through. Texts may hold `${...}`, with CEL inside.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use drawgate_document::{Fault, Node, TextOr, Value};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{FieldValue, is_default};
use crate::{HeaderField, Method, Name, Size};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Policies {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub request: Vec<Policy>,
    /// On the backend's reply, whatever its status.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub response: Vec<Policy>,
    /// On the gateway's own errors.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fault: Vec<Policy>,
}

/// Policies that APIs share.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whose APIs may use it. Left out, as for an API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    /// The other teams whose APIs may use it, or `*` for all. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_with: Option<BTreeSet<Name>>,
    /// Each with its default, or null if it must be given. They are read as `args.NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, Json>,
    pub policies: Vec<Policy>,
    /// Texts by name, which tools keep here. They change nothing.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub annotations: super::Annotations,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Policy {
    #[serde(flatten)]
    pub step: Step,
    /// In CEL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
}

macro_rules! steps {
    ($($variant:ident $name:literal $type:ty,)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
        // The schema does not see a `rename` that a macro has filled in.
        #[serde(rename_all = "kebab-case")]
        pub enum Step { $(#[serde(rename = $name)] $variant($type)),* }

        impl Step {
            const NAMES: &[&str] = &[$($name,)* "when"];

            pub fn name(&self) -> &'static str {
                match self { $(Self::$variant(_) => $name),* }
            }

            fn read<'de, A: MapAccess<'de>>(name: &str, map: &mut A) -> Result<Self, A::Error> {
                match name {
                    $($name => map.next_value().map(Self::$variant),)*
                    _ => Err(A::Error::unknown_field(name, Self::NAMES)),
                }
            }
        }
    };
}

steps! {
    SetHeader "set-header" HeaderValue,
    AddHeader "add-header" HeaderValue,
    RemoveHeader "remove-header" Target,
    RenameHeader "rename-header" Renaming,
    SetQuery "set-query" QueryValue,
    AddQuery "add-query" QueryValue,
    RemoveQuery "remove-query" Target,
    RenameQuery "rename-query" Renaming,
    ClearQuery "clear-query" Nothing,
    SetPath "set-path" String,
    ReplacePath "replace-path" Replacement,
    SetMethod "set-method" Method,
    SetStatus "set-status" Json,
    UseBackend "use-backend" Name,
    BuildJson "build-json" Json,
    SetJson "set-json" Assignment,
    RemoveJson "remove-json" Target,
    RenameJson "rename-json" Renaming,
    BuildXml "build-xml" String,
    BuildText "build-text" String,
    JsonToXml "json-to-xml" ToXml,
    XmlToJson "xml-to-json" ToJson,
    CheckJson "check-json" Bounds,
    CheckXml "check-xml" Bounds,
    SetVar "set-var" Assignment,
    Choose "choose" Vec<Branch>,
    Respond "respond" Reply,
    Log "log" String,
    Call "call" CallOut,
    Sequence "sequence" SequenceUse,
}

/// By hand, so that each value is read as the type that it needs, with its place.
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader;
        impl<'de> Visitor<'de> for Reader {
            type Value = Policy;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a policy")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Policy, A::Error> {
                let (mut step, mut when) = (None, None);
                while let Some(key) = map.next_key::<String>()? {
                    if key == "when" {
                        when = map.next_value()?;
                    } else if let Some(first) = step.replace(Step::read(&key, &mut map)?) {
                        return Err(A::Error::custom(format!(
                            "`{}` and `{key}` each need a list item of their own",
                            first.name()
                        )));
                    }
                }
                Ok(Policy {
                    step: step.ok_or_else(|| A::Error::custom("expected a policy, such as `set-header`"))?,
                    when,
                })
            }
        }
        deserializer.deserialize_map(Reader)
    }
}

/// The fields whose whole value is the author's own data, in which no key has a meaning.
pub const DATA_FIELDS: [&str; 5] = ["build-json", "set-json", "json", "with", "parameters"];

/// `when` may also be written among a policy's own fields.
pub(super) fn lift_conditions(node: &mut Node, is_policy: bool) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| lift_conditions(item, is_policy)),
        Value::Map(entries) => {
            if let ([only], true) = (&mut entries[..], is_policy)
                && only.key != "build-json"
                && let Value::Map(fields) = &mut only.node.value
                && let Some(at) = fields.iter().position(|field| field.key == "when")
            {
                let when = fields.remove(at);
                entries.push(when);
            }
            for entry in entries.iter_mut().filter(|entry| {
                !DATA_FIELDS.contains(&&*entry.key) && !["value", "openapi", "annotations"].contains(&&*entry.key)
            }) {
                let holds_policies = ["policies", "request", "response", "fault", "then"].contains(&&*entry.key)
                    && !entry.node.items().is_empty();
                lift_conditions(&mut entry.node, holds_policies);
            }
        }
        _ => {}
    }
}

/// Any JSON. The order of members is part of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = JsonTemplate)]
pub struct Json(pub serde_json::Value);

impl PartialEq for Json {
    #[expect(clippy::cmp_owned, reason = "maps compare without their order")]
    fn eq(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}

macro_rules! fields {
    ($($(#[$about:meta])* $name:ident { $($(#[$own:meta])* $field:ident: $type:ty,)* ; $($(#[$more:meta])* $optional:ident: $optional_type:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$own])* pub $field: $type,)*
            $($(#[$more])* #[serde(default, skip_serializing_if = "is_default")] pub $optional: $optional_type,)*
        }
    )*};
}

fields! {
    HeaderValue { name: HeaderField, value: FieldValue, ; }
    QueryValue { name: String, value: FieldValue, ; }
    Renaming { #[serde(alias = "name", alias = "path")] from: String, to: String, ; }
    /// A regular expression, and what its first match becomes, with `$1` for a group.
    Replacement { pattern: String, with: String, ; }
    Assignment { #[serde(alias = "path")] name: String, value: Json, ; }
    ToXml { ; #[doc = "The default is the body's only member."] root: Option<String>, namespace: Option<String>, }
    ToJson { ; #[doc = "An XPath: convert only what is there."] select: Option<String>, #[doc = "The elements that are always arrays."] arrays: BTreeSet<String>, }
    Bounds { ;
        size: Option<Size>,
        depth: Option<u32>,
        /// Of one object, or the attributes of one element.
        #[serde(alias = "attributes")] members: Option<u32>,
        /// Of one array, or the children of one element.
        #[serde(alias = "children")] items: Option<u32>,
        name_length: Option<u32>,
        #[serde(alias = "string_length")] text_length: Option<u32>,
    }
    /// The first whose condition holds is run. The last may have none.
    Branch { #[schema(no_recursion)] then: Vec<Policy>, ; when: Option<String>, }
    Reply { ; status: Option<Json>, headers: BTreeMap<HeaderField, FieldValue>, json: Option<Json>, xml: Option<String>, text: Option<String>, }
    CallOut {
        /// One of the API's `backends`.
        backend: Name,
        /// The reply is read as `calls.NAME`.
        #[serde(rename = "as")] name: String, ;
        method: Option<Method>,
        path: Option<String>,
        query: BTreeMap<String, FieldValue>,
        headers: BTreeMap<HeaderField, FieldValue>,
        json: Option<Json>,
        xml: Option<String>,
        text: Option<String>,
        /// Go on, with a null reply, if there is no answer.
        optional: bool,
    }
    SequenceFields { name: Name, ; with: BTreeMap<String, Json>, }
}

/// A name or a path, also when written as `{name: ...}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(from = "TextOr<TargetFields>")]
#[schema(as = PolicyTarget)]
pub struct Target(pub String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetFields {
    #[serde(alias = "path")]
    name: String,
}

impl From<TextOr<TargetFields>> for Target {
    fn from((TextOr::Text(name) | TextOr::Map(TargetFields { name })): TextOr<TargetFields>) -> Self {
        Self(name)
    }
}

/// May also be written as just the sequence's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "TextOr<SequenceFields>")]
pub struct SequenceUse(pub SequenceFields);

impl TryFrom<TextOr<SequenceFields>> for SequenceUse {
    type Error = String;

    fn try_from(written: TextOr<SequenceFields>) -> Result<Self, String> {
        Ok(Self(match written {
            TextOr::Text(name) => SequenceFields { name: name.parse()?, with: BTreeMap::new() },
            TextOr::Map(fields) => fields,
        }))
    }
}

impl Policies {
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Policy> {
        self.request.iter_mut().chain(&mut self.response).chain(&mut self.fault)
    }

    pub fn all(&self) -> impl Iterator<Item = &Policy> {
        self.request.iter().chain(&self.response).chain(&self.fault)
    }
}

impl Policy {
    /// The values that it gives to headers and query parameters, each with that name. Its branches count too.
    pub fn values_mut(&mut self) -> Vec<(&str, &mut FieldValue)> {
        match &mut self.step {
            Step::SetHeader(it) | Step::AddHeader(it) => vec![(&it.name, &mut it.value)],
            Step::SetQuery(it) | Step::AddQuery(it) => vec![(&it.name, &mut it.value)],
            Step::Respond(reply) => reply.headers.iter_mut().map(|(name, value)| (&**name, value)).collect(),
            Step::Call(call) => {
                let headers = call.headers.iter_mut().map(|(name, value)| (&**name, value));
                headers.chain(call.query.iter_mut().map(|(name, value)| (name.as_str(), value))).collect()
            }
            Step::Choose(branches) => {
                branches.iter_mut().flat_map(|branch| &mut branch.then).flat_map(Self::values_mut).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Those that it names itself, also in its branches.
    pub fn sequences(&self) -> Vec<&Name> {
        match &self.step {
            Step::Sequence(used) => vec![&used.0.name],
            Step::Choose(branches) => {
                branches.iter().flat_map(|branch| &branch.then).flat_map(Self::sequences).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Sequence {
    pub(super) fn check(&self) -> Result<(), Fault> {
        super::annotations::check(&self.annotations)?;
        super::first_broken([(self.parameters.len() > 32, "parameters", "at most 32")])
    }
}

/// For a policy that takes `{}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}
