//! The exact counts of calls and bytes.

use std::ops::Index;

use crate::Sum;
use crate::sum::Piece;

/// Why the gateway answered a call itself. The order is stored, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    InvalidRequest,
    TooLarge,
    MissingCredentials,
    InvalidCredentials,
    NotSubscribed,
    InsufficientScope,
    Denied,
    NoSuchApi,
    NoSuchOperation,
    MethodNotAllowed,
    Throttled,
    BackendUnreachable,
    BackendInvalid,
    BackendTimeout,
    ApiBlocked,
    Overloaded,
    DependencyUnavailable,
    NoExample,
}

const CODES: [&str; Cause::NoExample as usize + 1] = [
    "invalid-request",
    "too-large",
    "missing-credentials",
    "invalid-credentials",
    "not-subscribed",
    "insufficient-scope",
    "denied",
    "no-such-api",
    "no-such-operation",
    "method-not-allowed",
    "throttled",
    "backend-unreachable",
    "backend-invalid",
    "backend-timeout",
    "api-blocked",
    "overloaded",
    "dependency-unavailable",
    "no-example",
];

impl Cause {
    /// What callers are told.
    pub fn code(self) -> &'static str {
        CODES[self as usize]
    }
}

#[derive(Clone, Copy)]
pub enum Count {
    /// Calls by their reply's status. With none, the caller left before it.
    Status(Option<u16>),
    BytesIn,
    BytesOut,
    CacheHits,
    Refused(Cause),
}

const CLASSES: [&str; 6] = ["none", "1xx", "2xx", "3xx", "4xx", "5xx"];
const FIRST_CAUSE: usize = 9;

impl Count {
    fn place(self) -> usize {
        match self {
            // RFC 9110, 15: a status past 599 is read as a server's error.
            Self::Status(status) => status.map_or(0, |status| usize::from(status / 100).clamp(1, 5)),
            Self::BytesIn => 6,
            Self::BytesOut => 7,
            Self::CacheHits => 8,
            Self::Refused(cause) => FIRST_CAUSE + cause as usize,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts([u64; FIRST_CAUSE + CODES.len()]);

impl Counts {
    pub fn raise(&mut self, count: Count, by: u64) {
        self.0[count.place()] = self[count].saturating_add(by);
    }

    pub fn calls(&self) -> u64 {
        self.classes().fold(0, |all, (_, calls)| all.saturating_add(calls))
    }

    pub fn classes(&self) -> impl Iterator<Item = (&'static str, u64)> {
        CLASSES.into_iter().zip(self.0)
    }

    /// By code, without those that are zero.
    pub fn refusals(&self) -> impl Iterator<Item = (&'static str, u64)> {
        CODES.into_iter().zip(self.0[FIRST_CAUSE..].iter().copied()).filter(|(_, calls)| *calls > 0)
    }

    pub fn refused(&self) -> u64 {
        self.refusals().fold(0, |all, (_, calls)| all.saturating_add(calls))
    }
}

impl Index<Count> for Counts {
    type Output = u64;

    fn index(&self, count: Count) -> &u64 {
        &self.0[count.place()]
    }
}

/// Packed as a mask of those that are not zero, and then those.
impl Sum for Counts {
    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own = own.saturating_add(more));
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.iter().rfold(0, |mask, count| mask << 1 | u64::from(*count > 0)).put(out);
        self.0.iter().filter(|count| **count > 0).for_each(|count| count.put(out));
    }

    fn read(&mut self, input: &mut &[u8]) -> Option<()> {
        let mut mask = u64::take(input)?;
        while mask != 0 {
            let more = u64::take(input)?;
            // A later release may know more causes. Their calls are still in a class.
            self.0.get_mut(mask.trailing_zeros() as usize).into_iter().for_each(|own| *own = own.saturating_add(more));
            mask &= mask - 1;
        }
        Some(())
    }
}
