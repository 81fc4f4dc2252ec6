//! Limits on calls, and rules that deny them outright.

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{first_broken, is_default, repeated};
use crate::{Name, Network, Period, Size, Version};

const LARGEST: u64 = 999_999_999_999_999;
const MOST_LIMITS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// What replies call it. Up to 40 letters, digits, `-`, `_` and `.`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1)]
    pub requests: Option<u64>,
    /// Of the request's body and the reply's together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per: Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub burst: Option<Burst>,
    /// Calls under way at one time, on each node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrent: Option<u32>,
    /// In CEL: the calls that it applies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// In CEL: each value is counted by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Let the excess pass, and record it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft: bool,
}

/// A steady rate on each node, of which one period's worth may come at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    #[schema(minimum = 1)]
    pub requests: u64,
    pub per: Period,
}

impl Burst {
    pub(super) fn check(&self) -> Result<(), Fault> {
        first_broken([
            (
                !(1..=1_000_000_000).contains(&self.requests),
                "burst.requests",
                "a burst rate is from 1 to 10^9 requests",
            ),
            (!matches!(self.per, Period::Seconds(..=86_400)), "burst.per", "at most 1d"),
        ])
    }
}

impl Limit {
    fn check(&self) -> Result<(), Fault> {
        self.burst.iter().try_for_each(Burst::check)?;
        let is_quota = self.requests.is_some() || self.bytes.is_some();
        let is_name = |name: &str| {
            (1..=40).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
        };
        first_broken([
            (
                self.requests.is_some_and(|it| !(1..=LARGEST + 1).contains(&it)),
                "requests",
                "a limit is from 1 to 10^15 requests",
            ),
            (
                self.bytes.is_some_and(|it| !(1..=LARGEST).contains(&it.0)),
                "bytes",
                "a limit is from 1 byte to less than 10^15",
            ),
            (self.concurrent == Some(0), "concurrent", "at least 1"),
            (is_quota && self.per.is_none(), "", "`per` is missing"),
            (!is_quota && self.per.is_some(), "per", "goes with `requests` or `bytes`"),
            (
                !is_quota && self.burst.is_none() && self.concurrent.is_none(),
                "",
                "give `requests`, `bytes`, `burst` or `concurrent`",
            ),
            (!self.name.as_deref().is_none_or(is_name), "name", "up to 40 letters, digits, `-`, `_` and `.`"),
        ])
    }

    pub(super) fn check_all(limits: &[Self], field: &str) -> Result<(), Fault> {
        first_broken([(limits.len() > MOST_LIMITS, field, "at most 16")])?;
        for (index, limit) in limits.iter().enumerate() {
            limit.check().map_err(|fault| fault.under(&format!("{field}[{index}]")))?;
        }
        // Two that count the same thing would share one counter.
        let counted = limits.iter().enumerate().flat_map(|(index, it)| {
            let measures = [
                it.requests.map(|_| it.per),
                it.bytes.map(|_| it.per),
                it.burst.map(|it| Some(it.per)),
                it.concurrent.map(|_| None),
            ];
            measures
                .into_iter()
                .enumerate()
                .filter_map(move |(kind, per)| Some((index, (kind, per?, &it.when, &it.key, it.soft))))
        });
        let counted: Vec<_> = counted.collect();
        repeated(&counted, |(_, what)| *what).map_or(Ok(()), |at| {
            Err(Fault::in_field(
                format!("{field}[{}].per", counted[at].0),
                "an earlier limit has the same period, and counts the same calls",
            ))
        })
    }
}

/// Refuses the calls of which everything that it says is true.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DenyRule {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The call comes from one of these.
    #[serde(default, alias = "address", skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Network>,
    /// It comes from none of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except_addresses: Vec<Network>,
    /// It acts for this user, or for an application of theirs with no user. An outside one is `ISSUER|sub`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// `OWNER/NAME`, or a name that only one has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Name>,
    /// The version of `api`. Left out, the rule covers every version, also later ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// Keep the rule, and let the calls pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled: bool,
}

impl DenyRule {
    pub(super) fn check(&self) -> Result<(), Fault> {
        let ranges = self.addresses.len() + self.except_addresses.len();
        first_broken([
            (
                ranges == 0 && self.user.is_none() && self.application.is_none() && self.api.is_none(),
                "",
                "give `addresses`, `except_addresses`, `user`, `application` or `api`",
            ),
            (self.addresses.len() > 100_000, "addresses", "at most 100,000"),
            (self.except_addresses.len() > 100, "except_addresses", "at most 100"),
            (self.version.is_some() && self.api.is_none(), "version", "goes with `api`"),
            (
                self.user.as_ref().is_some_and(|user| user.len() > 1000 || user.contains(char::is_control)),
                "user",
                "expected a name",
            ),
        ])
    }
}
