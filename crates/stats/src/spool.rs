//! Reports that wait to be stored. They are sent in order, and each until it is acknowledged.

use std::collections::{BTreeMap, VecDeque};

use drawgate_model::protocol::UsageReport;
use drawgate_model::{Id, Timestamp};

use crate::{Batch, Series, Sum};

/// Each report is one transaction, which must stay short.
const CALLERS_IN_A_REPORT: usize = 1000;
/// The minutes whose losses are told apart. Earlier ones are added to the first of them.
const MINUTES_OF_LOSS: usize = 1440;

pub struct Spool {
    reporter: Id,
    numbered: u64,
    /// In bytes.
    room: usize,
    used: usize,
    waiting: VecDeque<UsageReport>,
    unreported_loss: BTreeMap<Timestamp, u64>,
    /// Since the start.
    pub lost_calls: u64,
}

impl Spool {
    /// `left` is what an earlier run could not deliver.
    pub fn new(room: usize, left: Vec<UsageReport>) -> Self {
        let used = left.iter().map(|report| report.batch.len()).sum();
        let (reporter, unreported_loss) = (Id::generate(), BTreeMap::new());
        Self { reporter, numbered: 0, room, used, waiting: left.into(), unreported_loss, lost_calls: 0 }
    }

    pub fn add(&mut self, batch: Batch, environment: Id) {
        let mut all: Vec<_> = batch.into_iter().collect();
        all.sort_unstable_by_key(|((_, api, _), _)| *api);
        let (mut part, mut size) = (Batch::default(), 0);
        for (key, Series { mut latency, callers }) in all {
            for (caller, counts) in callers {
                let series = || Series { latency: std::mem::take(&mut latency), ..Series::default() };
                part.entry(key.clone()).or_insert_with(series).callers.insert(caller, counts);
                size += 1;
                if size % CALLERS_IN_A_REPORT == 0 {
                    self.queue(&std::mem::take(&mut part), environment);
                }
            }
        }
        if !part.is_empty() {
            self.queue(&part, environment);
        }
    }

    /// The report that `batch` would become, for a copy on disk. It has the number of the next real report, which will
    /// hold the same calls, so the two never both count.
    pub fn preview(&self, batch: &Batch, environment: Id) -> UsageReport {
        let calls = batch.values().flat_map(|series| series.callers.values()).map(|counts| counts.calls()).sum();
        let (reporter, number) = (self.reporter, self.numbered + 1);
        UsageReport { reporter, number, environment, calls, batch: batch.packed(), lost: Vec::new() }
    }

    /// The reports that wait, oldest first.
    pub fn waiting(&self) -> &VecDeque<UsageReport> {
        &self.waiting
    }

    /// The newest are lost, since the oldest may have been stored already.
    fn queue(&mut self, batch: &Batch, environment: Id) {
        let by_minute = batch
            .iter()
            .map(|((minute, ..), series)| (*minute, series.callers.values().map(|it| it.calls()).sum::<u64>()));
        let packed = batch.packed();
        if self.used + packed.len() <= self.room || self.waiting.is_empty() {
            let calls = by_minute.map(|(_, calls)| calls).sum();
            return self.push(UsageReport { environment, calls, batch: packed, ..UsageReport::default() });
        }
        for (minute, calls) in by_minute {
            self.lost_calls += calls;
            *self.unreported_loss.entry(minute).or_default() += calls;
        }
        while self.unreported_loss.len() > MINUTES_OF_LOSS
            && let Some((_, calls)) = self.unreported_loss.pop_first()
        {
            self.unreported_loss.first_entry().into_iter().for_each(|first| *first.into_mut() += calls);
        }
    }

    fn push(&mut self, report: UsageReport) {
        (self.numbered, self.used) = (self.numbered + 1, self.used + report.batch.len());
        self.waiting.push_back(UsageReport { reporter: self.reporter, number: self.numbered, ..report });
    }

    fn own_up(&mut self) {
        if !self.unreported_loss.is_empty() {
            let lost = std::mem::take(&mut self.unreported_loss).into_iter().collect();
            self.push(UsageReport { lost, batch: Batch::default().packed(), ..UsageReport::default() });
        }
    }

    pub fn oldest(&self) -> Option<UsageReport> {
        self.waiting.front().cloned()
    }

    /// The oldest has been stored.
    pub fn acknowledge(&mut self) {
        self.used -= self.waiting.pop_front().map_or(0, |report| report.batch.len());
        self.own_up();
        if self.waiting.is_empty() {
            self.waiting.shrink_to(4);
        }
    }

    pub fn calls(&self) -> u64 {
        self.waiting.iter().map(|report| report.calls).sum()
    }

    /// All that waits, for a node that stops.
    pub fn take(&mut self) -> Vec<UsageReport> {
        self.own_up();
        self.used = 0;
        std::mem::take(&mut self.waiting).into()
    }
}
