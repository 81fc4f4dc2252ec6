//! The two-way protocol between a node and control. It does not depend on what carries it.
//!
//! Its JSON form passes between releases and lies on gateways' disks, so a new field needs a default.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::explain::{ExplainRequest, Explanation, Quota};
use crate::health::{FailedCall, FailureSearch, LogLevel, NodeHealth};
use crate::snapshot::{Entry, Key};
use crate::trial::{Trial, TrialReply};
use crate::{Id, Name, Period, ScopeName, Secret, Timestamp};

pub const VERSION: u32 = 1;

/// A place in the change log. Cursors of different epochs cannot be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub epoch: Id,
    pub change: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeRole {
    Gateway {
        environment: Name,
    },
    Keys,
    /// It is sent no entries, and takes part so that it can be seen and given commands.
    Control,
}

impl NodeRole {
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Gateway { environment: own }, Self::Gateway { environment }) => own.key() == environment.key(),
            _ => self == other,
        }
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Gateway { .. } => "gateway",
            Self::Keys => "keys",
            Self::Control => "control",
        }
    }
}

impl fmt::Display for NodeRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gateway { environment } => write!(f, "a gateway of the environment `{environment}`"),
            _ => write!(f, "a node with the role `{}`", self.word()),
        }
    }
}

/// What a node says first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    /// One run of the node, and the number of this link within it.
    pub id: Id,
    pub attempt: u64,
    pub name: String,
    pub role: NodeRole,
    /// What it holds already, if anything.
    pub resume: Option<Held>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub cursor: Cursor,
    /// The environment that a gateway's name for it stood for at the cursor, if any.
    pub environment: Option<Id>,
    /// Control could not open a secret, so only a new snapshot makes the node whole.
    pub lacks_secrets: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Up {
    Hello(Hello),
    /// The node now serves everything up to here.
    Confirm(Cursor),
    Statistics(Statistics),
    /// All the targets that a gateway takes to be down. Sent when that changes.
    TargetsDown(Vec<TargetDown>),
    /// Gets one [`Down::Answer`] with the same number.
    Ask(u64, Question),
    /// Every few seconds.
    Health(NodeHealth),
    Found(u64, Result<CommandResult, CommandError>),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeCommand {
    Explain(Box<ExplainRequest>),
    Try(Box<Trial>),
    Failures(FailureSearch),
    /// Of this application.
    Quotas(Id),
    /// Report now what has been counted.
    SaveUsage,
    SetLogLevel {
        level: LogLevel,
        duration: Option<Duration>,
        by: String,
    },
    TestToken {
        client_id: String,
        scopes: BTreeSet<ScopeName>,
    },
    /// A node makes this of a command that it cannot read.
    #[serde(skip)]
    Unreadable,
}

impl NodeCommand {
    pub fn patience(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Try(_) => 75,
            Self::Explain(_) | Self::Quotas(_) | Self::SaveUsage | Self::TestToken { .. } => 20,
            Self::Failures(_) | Self::SetLogLevel { .. } | Self::Unreadable => 3,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandResult {
    Explanation(Box<Explanation>),
    Reply(TrialReply),
    Failures(Vec<FailedCall>),
    Quotas(Vec<Quota>),
    /// With the seconds that it lasts.
    Token(Secret, i64),
    Done,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandError {
    /// The field at fault, and why.
    Invalid(String, String),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Down {
    Update(Update),
    /// The node has been sent every change. Twice a second, for as long as control can tell.
    Current(Standing),
    Answer(u64, Result<Answer, String>),
    /// Gets one [`Up::Found`] with the same number.
    #[serde(rename = "errand")]
    Command(u64, NodeCommand),
    /// The last word on a link.
    Refused(String),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    /// How many gateways may be serving, and how many of them in this one's environment.
    pub gateways: u64,
    pub peers: u64,
    /// How long ago that was so. More than zero only for a copy on disk.
    pub age: Duration,
}

/// Applied as a whole or not at all.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Update {
    pub held: Held,
    /// The `iss` of what Drawgate signs.
    pub issuer: String,
    /// Whether this is a snapshot, which replaces everything the node holds.
    pub complete: bool,
    pub put: Vec<Entry>,
    pub removed: Vec<Key>,
}

impl Update {
    /// The entries that it removes or replaces.
    pub fn touched(&self) -> impl Iterator<Item = Key> {
        self.removed.iter().copied().chain(self.put.iter().map(Entry::key))
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Leases(Vec<LeaseRequest>),
    /// Which nodes have not confirmed this change once the time is up?
    Confirmation {
        change: i64,
        wait: Duration,
    },
    /// The node has stopped serving. Answered once control is done with the statistics that it has sent.
    Leave,
    /// Answered once it is in the database.
    StoreUsage(UsageReport),
}

/// A gateway that stops may leave these on its disk, so a new field needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UsageReport {
    /// One run of a gateway. Its reports are numbered and sent in order, so a repeated one counts once.
    pub reporter: Id,
    pub number: u64,
    pub environment: Id,
    pub calls: u64,
    /// Packed by the stats crate.
    pub batch: String,
    /// By minute, the calls whose figures found no room.
    pub lost: Vec<(Timestamp, u64)>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Leases(Vec<Lease>),
    Unconfirmed(Vec<String>),
    Done,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub credentials_used: Vec<(Id, Timestamp)>,
    pub excess: Vec<Excess>,
}

/// Calls that a soft limit has let pass.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Excess {
    pub api: Id,
    pub application: Option<Id>,
    pub limit: String,
    pub calls: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TargetDown {
    pub api: Id,
    pub url: String,
    pub cause: String,
}

/// One quota's count. A subscription's names no plan, so changing plans or subscribing again resets nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub per: Period,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeaseRequest {
    pub counter: Counter,
    pub limit: u64,
    /// Zero only hands back.
    pub wanted: u64,
    /// Used already, beyond the holder's block. It counts even past the limit.
    pub spent: u64,
    /// It may wait while others are served.
    pub is_anonymous: bool,
    pub holder: Id,
    /// The start of a window, and all that the holder has handed back in it. A total, so a repeat counts once.
    pub handed_back: (Timestamp, u64),
    /// Tells this request from the holder's others, so that a repeat counts once. Zero is for one that changes nothing.
    #[serde(default)]
    pub serial: u64,
    /// The holder's earlier requests that it got no answer to. The ledger undoes them, or ignores them if they come late.
    #[serde(default)]
    pub unanswered: Vec<u64>,
}

impl LeaseRequest {
    /// A request that shows whether the counter works. It takes something, because a full database can still be read.
    pub fn probe(is_anonymous: bool) -> Self {
        let counter = Counter { name: "probe".into(), per: Period::Seconds(1) };
        Self { wanted: 1, is_anonymous, ..Self::enquiry(counter, 1 << 32, Id::default()) }
    }

    /// A request that only asks what is left.
    pub fn enquiry(counter: Counter, limit: u64, holder: Id) -> Self {
        let handed_back = Default::default();
        Self {
            counter,
            limit,
            wanted: 0,
            spent: 0,
            is_anonymous: true,
            holder,
            handed_back,
            serial: 0,
            unanswered: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub granted: u64,
    /// What is still leased to nobody.
    pub remaining: u64,
    /// All that the holder has handed back in this window.
    pub handed_back: u64,
    /// By the counter's clock.
    pub window_start: Timestamp,
    pub ends_in: Duration,
}
