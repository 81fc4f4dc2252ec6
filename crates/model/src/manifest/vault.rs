//! Secrets and certificates, which APIs refer to by name.

use std::collections::BTreeSet;

use drawgate_document::{Fault, TextOr};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Policy, Sequence, is_default};
use crate::{Name, name_key};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whose APIs may use it. Left out, as for an API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    /// The other teams whose APIs may use it, or `*` for all. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_with: Option<BTreeSet<Name>>,
    /// Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub value: Option<crate::Secret>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whose APIs may use it. Left out, as for an API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    /// The other teams whose APIs may use it, or `*` for all. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_with: Option<BTreeSet<Name>>,
    /// In PEM: a certificate and its chain, or some authorities.
    pub certificate: String,
    /// In PEM. Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub key: Option<crate::Secret>,
    /// Present it to callers who ask for one of its names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serve: bool,
    /// The environments whose gateways present it, and so get its key. Left out, it stays as it is, or is `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environments: Option<BTreeSet<Name>>,
}

/// A reference to a `Secret`. A value written in its place becomes one when it is saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, from = "TextOr<SecretName>")]
pub enum SecretRef {
    Named(SecretName),
    Value(crate::Secret),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretName {
    pub secret: Name,
}

impl From<TextOr<SecretName>> for SecretRef {
    fn from(written: TextOr<SecretName>) -> Self {
        match written {
            TextOr::Text(value) => Self::Value(crate::Secret::new(value)),
            TextOr::Map(name) => Self::Named(name),
        }
    }
}

/// One place at which an API or a sequence has a secret.
pub struct SecretUse<'u> {
    /// Where it is written, for errors.
    pub field: &'u str,
    /// What it is for: a backend's field, or the name of a header or a query parameter.
    pub purpose: &'u str,
    pub reference: &'u mut SecretRef,
}

/// A larger number is part of a name that someone chose. The bound leaves room to count on.
const MOST_TYPED: u32 = 1_000_000;

/// The name of the `number`th value that has been typed in at one place. The first has `stem` alone.
pub fn typed_secret_name(stem: &str, number: u32) -> String {
    if number == 1 { stem.into() } else { format!("{stem} #{number}") }
}

/// The reverse of [`typed_secret_name`].
pub fn typed_secret_number(name: &str, stem: &str) -> Option<u32> {
    match name_key(name).strip_prefix(&name_key(stem))? {
        "" => Some(1),
        suffix => suffix.strip_prefix(" #")?.parse().ok().filter(|number| *number < MOST_TYPED),
    }
}

impl Policy {
    /// Shows `visit` each secret that this policy sends, and keeps what `visit` makes of it.
    pub fn visit_secrets(&mut self, visit: &mut dyn FnMut(SecretUse<'_>)) {
        for (purpose, value) in self.values_mut() {
            let mut reference = match value {
                FieldValue::Text(_) => continue,
                FieldValue::Named(name) => SecretRef::Named(name.clone()),
                FieldValue::Typed { secret_value } => SecretRef::Value(secret_value.clone()),
            };
            visit(SecretUse { field: "policies", purpose, reference: &mut reference });
            *value = match reference {
                SecretRef::Named(name) => FieldValue::Named(name),
                SecretRef::Value(secret_value) => FieldValue::Typed { secret_value },
            };
        }
    }
}

impl Sequence {
    /// Shows `visit` each secret of its own policies.
    pub fn visit_secrets(&mut self, visit: &mut dyn FnMut(SecretUse<'_>)) {
        self.policies.iter_mut().for_each(|policy| policy.visit_secrets(visit));
    }
}

impl Api {
    /// Shows `visit` each secret of its backends and its own policies.
    pub fn visit_secrets(&mut self, visit: &mut dyn FnMut(SecretUse<'_>)) {
        for (place, backend) in self.backends_mut() {
            if let Some((field, reference)) = backend.auth.secret_mut() {
                let purpose = place.trim_start_matches("environments.");
                visit(SecretUse { field: &format!("{place}.{field}"), purpose, reference });
            }
        }
        self.all_policies_mut().for_each(|policy| policy.visit_secrets(visit));
    }
}

impl SecretRef {
    pub fn name(&self) -> Option<&Name> {
        if let Self::Named(SecretName { secret }) = self { Some(secret) } else { None }
    }
}

/// The value that a policy gives to a header or a query parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, try_from = "TextOr<FieldSecret>")]
pub enum FieldValue {
    /// A text, which may hold `${...}`.
    Text(String),
    /// The value of a `Secret`.
    Named(SecretName),
    /// A value that becomes a `Secret` when it is saved. The `drawgate` command sends `{env:}` and `{file:}` so.
    Typed { secret_value: crate::Secret },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldSecret {
    secret: Option<Name>,
    secret_value: Option<crate::Secret>,
}

impl TryFrom<TextOr<FieldSecret>> for FieldValue {
    type Error = &'static str;

    fn try_from(written: TextOr<FieldSecret>) -> Result<Self, Self::Error> {
        match written {
            TextOr::Text(text) => Ok(Self::Text(text)),
            TextOr::Map(FieldSecret { secret: Some(secret), secret_value: None }) => {
                Ok(Self::Named(SecretName { secret }))
            }
            TextOr::Map(FieldSecret { secret: None, secret_value: Some(secret_value) }) => {
                Ok(Self::Typed { secret_value })
            }
            TextOr::Map(_) => Err("expected a text, `{secret: NAME}` or `{secret_value: TEXT}`"),
        }
    }
}

impl Secret {
    pub fn check(&self) -> Result<(), Fault> {
        let is_fit = |value: &crate::Secret| {
            (1..=8192).contains(&value.expose().len()) && !value.expose().contains(char::is_control)
        };
        super::first_broken([(
            !self.value.as_ref().is_none_or(is_fit),
            "value",
            "a secret is one line of 1 to 8192 bytes",
        )])
    }
}

impl Certificate {
    pub(super) fn check(&self) -> Result<(), Fault> {
        super::first_broken([
            (self.certificate.len() > 1 << 20, "certificate", "larger than 1 MiB"),
            (!self.serve && self.environments.is_some(), "environments", "goes with `serve: true`"),
            // This field is shown, exported and audited.
            (self.certificate.contains("PRIVATE KEY"), "certificate", "it holds a private key; put that in `key`"),
        ])
    }
}
