//! Secrets and certificates, which APIs refer to by name.

use drawgate_document::{Fault, TextOr};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::is_default;
use crate::Name;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whose APIs may use it; with `default`, anyone's. Left out, as for an API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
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
    /// Whose APIs may use it; with `default`, anyone's. Left out, as for an API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    /// In PEM: a certificate and its chain, or some authorities.
    pub certificate: String,
    /// In PEM. Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub key: Option<crate::Secret>,
    /// Present it to callers who ask for one of its names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serve: bool,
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
    pub(super) fn check(&self) -> Result<(), Fault> {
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
            // This field is shown, exported and audited.
            (self.certificate.contains("PRIVATE KEY"), "certificate", "it holds a private key; put that in `key`"),
        ])
    }
}
