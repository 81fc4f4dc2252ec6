//! Those who own and change things: users, service accounts and teams. Their names share one namespace.

use std::collections::BTreeSet;

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Name, Role, Secret};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub password: Option<Secret>,
    /// Given to applications that have the scope `profile`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_name: Option<String>,
    /// Given to applications that have the scope `email`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    /// A locked user cannot sign in, their tokens are revoked, and their own applications cannot call. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked: Option<bool>,
    #[serde(default)]
    pub roles: BTreeSet<Role>,
}

impl User {
    pub fn new(name: Name, roles: BTreeSet<Role>) -> Self {
        Self { name, description: None, password: None, full_name: None, email: None, locked: None, roles }
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        let is_line = |text: &str| (1..=254).contains(&text.len()) && !text.contains(char::is_control);
        let is_address = |text: &str| {
            is_line(text) && text.rsplit_once('@').is_some_and(|(local, host)| !local.is_empty() && !host.is_empty())
        };
        super::first_broken([
            (self.name.contains(':'), "name", "a user's name has no `:`, which Basic authentication cannot carry"),
            (!self.full_name.as_deref().is_none_or(is_line), "full_name", "expected one line of 1 to 254 bytes"),
            (!self.email.as_deref().is_none_or(is_address), "email", "expected an address such as ada@example.com"),
        ])?;
        self.password
            .as_ref()
            .map_or(Ok(()), |password| check_password(password).map_err(|fault| fault.under("password")))
    }
}

pub fn check_password(password: &Secret) -> Result<(), Fault> {
    match password.expose().chars().count() {
        8..=1024 => Ok(()),
        _ => Err(Fault::new("a password has 8 to 1024 characters")),
    }
}

/// An account for a pipeline. It has expiring tokens and no password.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ServiceAccount {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default)]
    pub roles: BTreeSet<Role>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Team {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Users and service accounts. Those who are in no team count as members of `default` without being listed.
    #[serde(default)]
    pub members: Vec<Name>,
    /// Held by every member, and by the team as the owner of applications.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub roles: BTreeSet<Role>,
}
