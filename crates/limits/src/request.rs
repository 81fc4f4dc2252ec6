//! The limits that apply to one call, and what the caller is told of them.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use drawgate_expr::{Context, Expression};
use drawgate_model::protocol::Counter;
use drawgate_model::{Id, Period, Timestamp};
use http::HeaderValue;
use smallvec::SmallVec;

use crate::rule::{LARGEST_SHOWN, Level, Measure, Rule, Rules, hash};

/// Who is calling.
#[derive(Clone, Copy)]
pub struct LimitSubject<'p> {
    pub api: Id,
    /// Nothing for an anonymous call.
    pub application: Option<Id>,
    pub user: Option<Id>,
    /// The subject of an outside issuer.
    pub guest: Option<&'p str>,
    pub address: IpAddr,
    /// Calls with sandbox credentials have counts of their own, so that tests spend no production quota.
    pub is_sandbox: bool,
}

/// Each has room of its own, so that a flood of keys in one costs the others nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pool {
    /// As many as there are subscriptions and limits.
    Fixed,
    Users,
    /// By a `key` that a publisher or an administrator wrote.
    Keyed,
    /// By a `key` that an application's owner wrote.
    OwnKeys,
    Anonymous,
}

pub(crate) const POOLS: usize = 5;

/// Which counter.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub key: u128,
    pub pool: Pool,
    pub shard: usize,
}

pub struct Descriptor<'r> {
    pub rule: &'r Arc<Rule>,
    pub(crate) place: Place,
    /// These three are known once the counter has been read.
    pub is_over: bool,
    pub remaining: u64,
    /// In milliseconds, until there is room again, or until the count is back at zero.
    pub wait: u64,
}

pub struct LimitRequest<'r> {
    pub party: LimitSubject<'r>,
    /// Rises with each change, so that a call still under way cannot bring back an older limit.
    pub(crate) as_of: u64,
    pub descriptors: SmallVec<[Descriptor<'r>; 3]>,
}

/// What a call must still pay or give back.
pub struct Permit(pub(crate) Vec<(Arc<Rule>, Place, Counter)>);

pub(crate) const SHARDS: usize = 64;

/// Odd, so that each gives another id another product. Part of the stored keys.
const FACTORS: [u128; 3] = [
    0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835,
    0xda94_2042_e4dd_58b5_bf58_476d_1ce4_e5b9,
    0xd134_2543_de82_ef95_94d0_49bb_1331_11eb,
];

/// Tells the keys of sandbox counts from production's. It is part of the stored keys.
const SANDBOX: u128 = 0x5bd1_e995_c6a4_a793_2545_f491_4f6c_dd1d;

fn mix(ids: [Option<Id>; 3]) -> u128 {
    ids.into_iter()
        .zip(FACTORS)
        .fold(0, |mixed, (id, factor)| mixed.rotate_left(43) ^ id.map_or(0, |id| id.bits().wrapping_mul(factor)))
}

fn shard_of(key: u128) -> usize {
    (key >> 122) as usize
}

impl<'r> LimitRequest<'r> {
    pub fn new(party: LimitSubject<'r>, as_of: u64) -> Self {
        Self { party, as_of, descriptors: SmallVec::new() }
    }

    /// `context` is needed if the rules have expressions.
    pub fn add(&mut self, rules: &'r Rules, context: Option<&Context<'_>>) -> drawgate_expr::Result<()> {
        let seen =
            || context.ok_or_else(|| drawgate_expr::Error::Evaluation("there is nothing to evaluate it on".into()));
        let text = |key: &Expression| Ok(key.value(seen()?)?.into_text(seen()?)?.into_owned());
        for rule in &rules.all {
            let applies = rule.when.as_ref().map_or(Ok(true), |when| when.holds(seen()?));
            match applies.and_then(|applies| applies.then(|| rule.key.as_deref().map(text).transpose()).transpose()) {
                Ok(Some(key)) => self.charge(rule, key),
                Err(error) if !rule.is_soft => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds the rules that hold whatever the request is, and gives the others.
    pub fn add_plain(&mut self, rules: &'r Rules) -> Vec<&'r Arc<Rule>> {
        let (plain, others): (Vec<_>, _) = rules.all.iter().partition(|rule| rule.when.is_none() && rule.key.is_none());
        plain.into_iter().for_each(|rule| self.charge(rule, None));
        others
    }

    #[inline]
    fn charge(&mut self, rule: &'r Arc<Rule>, key: Option<String>) {
        let place = self.place(rule, key);
        self.descriptors.push(Descriptor { rule, place, is_over: false, remaining: 0, wait: 0 });
    }

    /// A backend's limits are compiled apart for the sandbox already.
    fn sandbox_mark(&self, rule: &Rule) -> u128 {
        if self.party.is_sandbox && rule.level != Level::Backend { SANDBOX } else { 0 }
    }

    /// The one counter of a rule that has no keys. The keys that find no room share it.
    pub(crate) fn shared_place(&self, rule: &Rule) -> Place {
        let LimitSubject { api, application, .. } = self.party;
        let holder = match rule.level {
            Level::Plan => mix([application, Some(api), None]),
            Level::Application => mix([application, None, None]),
            _ => 0,
        } ^ self.sandbox_mark(rule);
        // All of a subscription's counters are behind one lock.
        Place {
            key: rule.seed ^ holder,
            pool: Pool::Fixed,
            shard: shard_of(if rule.level == Level::Plan { holder } else { rule.seed ^ holder }),
        }
    }

    fn place(&self, rule: &Rule, own_key: Option<String>) -> Place {
        let (shared, party) = (self.shared_place(rule), self.party);
        let with = |text: &str| hash(&[&shared.key.to_be_bytes(), text.as_bytes()].concat());
        let (key, pool) = match (own_key, rule.level, party.guest) {
            (Some(key), ..) if party.application.is_none() => (with(&key), Pool::Anonymous),
            (Some(key), Level::Application, _) => (with(&key), Pool::OwnKeys),
            (Some(key), ..) => (with(&key), Pool::Keyed),
            (None, Level::Anonymous, _) => (with(&party.address.to_string()), Pool::Anonymous),
            (None, Level::Application, Some(guest)) => (with(guest), Pool::Users),
            (None, Level::Application, None) if party.user.is_some() => {
                (rule.seed ^ mix([party.application, None, party.user]) ^ self.sandbox_mark(rule), Pool::Users)
            }
            _ => return shared,
        };
        Place { key, pool, shard: shard_of(key) }
    }

    /// Its name in the ledgers.
    pub(crate) fn counter(&self, charge: &Descriptor<'_>) -> Counter {
        let (rule, per) = (charge.rule, charge.rule.measure.per().unwrap_or(Period::Seconds(1)));
        let is_plain = rule.level == Level::Plan && rule.when.is_none() && rule.key.is_none() && !rule.is_soft;
        let name = match (self.party.application, rule.measure) {
            (Some(application), Measure::Requests(_)) if is_plain && !self.party.is_sandbox => {
                format!("{application}/{}/{per}", self.party.api)
            }
            _ => format!("{:032x}", charge.place.key),
        };
        Counter { name, per }
    }

    /// For a call that has been admitted, if it needs one.
    pub fn permit(&self) -> Option<Box<Permit>> {
        let lasting = self
            .descriptors
            .iter()
            .filter(|charge| matches!(charge.rule.measure, Measure::Bytes(_) | Measure::Concurrent));
        let entries: Vec<_> = lasting.map(|charge| (charge.rule.clone(), charge.place, self.counter(charge))).collect();
        (!entries.is_empty()).then(|| Box::new(Permit(entries)))
    }

    /// `RateLimit-Policy` and `RateLimit` (draft-ietf-httpapi-ratelimit-headers). A backend's limit is no business of
    /// the caller's until it is hit.
    pub fn fields(&self, now: Timestamp) -> Option<[HeaderValue; 2]> {
        let shown = || self.descriptors.iter().filter(|charge| charge.rule.level != Level::Backend || charge.is_over);
        shown().next()?;
        let (mut text, mut digits) = (String::with_capacity(96 * self.descriptors.len()), itoa::Buffer::new());
        for charge in shown() {
            text.extend([if text.is_empty() { "" } else { ", " }, &charge.rule.policy]);
            if let Some(per @ Period::Months(_)) = charge.rule.measure.per() {
                let window = per.window(now);
                text.extend([";w=", digits.format(window.end.since(window.start).as_secs())]);
            }
        }
        let middle = text.len();
        for charge in shown() {
            let start = if text.len() == middle { "\"" } else { ", \"" };
            text.extend([start, &charge.rule.name, "\";r=", digits.format(charge.remaining.min(LARGEST_SHOWN))]);
            if charge.rule.measure != Measure::Concurrent {
                text.extend([";t=", digits.format(charge.wait.div_ceil(1000))]);
            }
        }
        let mut text = Bytes::from(text);
        Some([HeaderValue::from_maybe_shared(text.split_to(middle)).ok()?, HeaderValue::from_maybe_shared(text).ok()?])
    }
}
