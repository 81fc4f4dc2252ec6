//! The shapes in which usage is reported and stored. The nil id stands for no API or no application, and an empty
//! text for no operation.

use drawgate_model::{Id, Period, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::sum::sum_of;
use crate::{Counts, Histogram, Sum, Tallies};

/// Until the reply begins, so that a stream's length does not count.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Latency {
    pub total: Histogram,
    /// Without the waits for backends and for the caller's body.
    pub gateway: Histogram,
    /// Of the calls that waited for one.
    pub backend: Histogram,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    pub counts: Counts,
    pub latency: Latency,
}

/// Of one operation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub latency: Latency,
    /// By application, and by whether its credential was for the sandbox.
    pub callers: Tallies<(Id, bool), Counts>,
}

sum_of!(Latency { total, gateway, backend });
sum_of!(Figures { counts, latency });
sum_of!(Series { latency, callers });

/// What a gateway reports: by minute, API and operation.
pub type Batch = Tallies<(Timestamp, Id, String), Series>;

/// Of one API in one step of time. Each part is stored apart, so that a query reads only what it shows.
#[derive(Default)]
pub struct ApiUsage {
    pub totals: Figures,
    pub applications: Tallies<Id, Counts>,
    pub operations: Tallies<String, Figures>,
}

/// Of one application in one step of time: by API, operation, and whether it was in the sandbox.
pub type ApplicationUsage = Tallies<(Id, String, bool), Counts>;

impl Figures {
    pub fn add_series(&mut self, series: &Series) {
        self.latency.add(&series.latency);
        series.callers.values().for_each(|counts| self.counts.add(counts));
    }
}

impl ApiUsage {
    pub fn add_series(&mut self, operation: &str, series: &Series) {
        self.totals.add_series(series);
        self.operations.entry(operation.into()).or_default().add_series(series);
        for ((application, _), counts) in &series.callers {
            self.applications.entry(*application).or_default().add(counts);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = UsageStep)]
pub enum Step {
    Minute,
    Hour,
    Day,
}

impl Step {
    pub const ALL: [Self; 3] = [Self::Minute, Self::Hour, Self::Day];

    pub const fn seconds(self) -> u32 {
        [60, 3600, 86_400][self as usize]
    }

    /// Of the step that holds `time`, in UTC.
    pub fn start(self, time: Timestamp) -> Timestamp {
        Period::Seconds(self.seconds()).window(time).start
    }
}
