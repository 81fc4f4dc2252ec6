//! Limits, compiled.

use std::sync::Arc;

use drawgate_document::Fault;
use drawgate_expr::{Expression, Names};
use drawgate_model::Period;
use drawgate_model::manifest::{Limit, Plan};

/// A structured field's integer has at most 15 digits.
pub(crate) const LARGEST_SHOWN: u64 = 999_999_999_999_999;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Plan,
    Application,
    Api,
    Operation,
    Backend,
    Anonymous,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Requests(Period),
    Bytes(Period),
    Burst(Period),
    Concurrent,
}

pub struct Rule {
    pub name: String,
    pub level: Level,
    pub measure: Measure,
    pub amount: u64,
    pub is_soft: bool,
    pub(crate) when: Option<Arc<Expression>>,
    pub(crate) key: Option<Arc<Expression>>,
    /// What its counters' keys are made from. It holds neither the amount nor the name, so changing those resets nothing.
    pub(crate) seed: u128,
    /// For a burst rate, the nanoseconds between two requests.
    pub(crate) interval: u64,
    /// Its item in `RateLimit-Policy`, without the window of a month, which varies.
    pub(crate) policy: String,
}

#[derive(Default)]
pub struct Rules {
    pub(crate) all: Vec<Arc<Rule>>,
    pub has_expressions: bool,
    pub reads_claims: bool,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Application => "application",
            Self::Api => "api",
            Self::Operation => "operation",
            Self::Backend => "backend",
            Self::Anonymous => "anonymous",
        }
    }
}

impl Measure {
    pub fn per(self) -> Option<Period> {
        match self {
            Self::Requests(per) | Self::Bytes(per) | Self::Burst(per) => Some(per),
            Self::Concurrent => None,
        }
    }

    /// The field of a manifest that holds its amount.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Requests(_) | Self::Burst(_) => "requests",
            Self::Bytes(_) => "bytes",
            Self::Concurrent => "concurrent",
        }
    }

    fn word(self) -> String {
        match self {
            Self::Requests(per) => per.to_string(),
            Self::Bytes(per) => format!("bytes-{per}"),
            Self::Burst(_) => "burst".into(),
            Self::Concurrent => "concurrent".into(),
        }
    }
}

/// Counters are stored under keys made with this, so it never changes.
pub(crate) fn hash(bytes: &[u8]) -> u128 {
    let digest = drawgate_tokens::digest(bytes);
    u128::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

impl Rules {
    pub fn of_plan(plan: &Plan) -> Result<Self, Fault> {
        let burst = plan.burst.map(|burst| Limit { burst: Some(burst), ..Limit::default() });
        Self::compile(&plan.limits.iter().cloned().chain(burst).collect::<Vec<_>>(), Level::Plan, "")
    }

    /// `place` tells one API, operation or backend from another.
    pub fn compile(limits: &[Limit], level: Level, place: &str) -> Result<Self, Fault> {
        let (mut rules, mut names) = (Self::default(), Names::default());
        for (index, limit) in limits.iter().enumerate() {
            let here = |field: &'static str| move |why| Fault::in_field(format!("[{index}].{field}"), why);
            let when = limit
                .when
                .as_ref()
                .map(|text| Expression::condition(text, &mut names))
                .transpose()
                .map_err(here("when"))?
                .map(Arc::new);
            let key = limit
                .key
                .as_ref()
                .map(|text| Expression::compile(text, &mut names))
                .transpose()
                .map_err(here("key"))?
                .map(Arc::new);
            rules.has_expressions |= when.is_some() || key.is_some();
            let parts = [
                limit.per.map(Measure::Requests).zip(limit.requests),
                limit.per.map(Measure::Bytes).zip(limit.bytes.map(|size| size.0)),
                limit.burst.map(|burst| (Measure::Burst(burst.per), burst.requests)),
                limit.concurrent.map(|count| (Measure::Concurrent, count.into())),
            ];
            for (part, (measure, amount)) in parts.into_iter().flatten().enumerate() {
                let mut name = match &limit.name {
                    Some(name) if part == 0 => name.clone(),
                    name => format!("{}-{}", name.as_deref().unwrap_or(level.as_str()), measure.word()),
                };
                if rules.all.iter().any(|rule| rule.name == name) {
                    name = format!("{name}-{}", index + 1);
                }
                let (per, seconds) = (
                    measure.per(),
                    if let Some(Period::Seconds(seconds)) = measure.per() { u64::from(seconds) } else { 0 },
                );
                let texts =
                    [level.as_str(), place, &measure.word(), &per.map(|per| per.to_string()).unwrap_or_default()]
                        .join("\n");
                let written =
                    [&limit.when, &limit.key].map(|text| text.as_deref().unwrap_or_default().trim()).join("\0");
                let unit = match measure {
                    Measure::Bytes(_) => ";qu=\"content-bytes\"",
                    Measure::Concurrent => ";qu=\"concurrent-requests\"",
                    _ => "",
                };
                let (shown, window) =
                    (amount.min(LARGEST_SHOWN), if seconds > 0 { format!(";w={seconds}") } else { String::new() });
                rules.all.push(Arc::new(Rule {
                    policy: format!("\"{name}\";q={shown}{unit}{window}"),
                    seed: hash(format!("{texts}\n{}\n{written}", u8::from(limit.soft)).as_bytes()),
                    interval: (seconds * 1_000_000_000).div_ceil(amount.max(1)).max(1),
                    name,
                    level,
                    measure,
                    amount,
                    is_soft: limit.soft,
                    when: when.clone(),
                    key: key.clone(),
                }));
            }
        }
        Ok(Self { reads_claims: names.reads_claims, ..rules })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}
