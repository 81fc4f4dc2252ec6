//! Figures as the REST API gives them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use crate::{Count, Figures, Histogram, Latency};

#[derive(Serialize, ToSchema)]
pub struct ShownFigures {
    pub calls: u64,
    /// Calls by the class of their status, from `1xx` to `5xx`. Under `none`, the caller left before the reply.
    pub statuses: BTreeMap<&'static str, u64>,
    /// The calls that the gateway answered with an error of its own.
    pub refused: u64,
    /// Those by their `code`.
    pub refusals: BTreeMap<&'static str, u64>,
    /// Of bodies.
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub cache_hits: u64,
    /// Null without calls, and for an application, whose latency is not kept.
    pub latency: Option<Latencies>,
}

/// Until the reply began.
#[derive(Serialize, ToSchema)]
pub struct Latencies {
    pub total: Percentiles,
    /// Without the waits for backends and for the caller's body.
    pub gateway: Percentiles,
    /// Of the calls that waited for a backend. Null if none did.
    pub backend: Option<Percentiles>,
}

/// In milliseconds, within 2%.
#[derive(Serialize, ToSchema)]
pub struct Percentiles {
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

/// The buckets that are not empty, in order.
#[derive(Serialize, ToSchema)]
pub struct Distribution {
    pub total: Vec<Bucket>,
    pub gateway: Vec<Bucket>,
    pub backend: Vec<Bucket>,
}

/// In milliseconds.
#[derive(Serialize, ToSchema)]
pub struct Bucket {
    pub from: f64,
    pub to: f64,
    pub calls: u64,
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}

impl Percentiles {
    fn of(histogram: &Histogram) -> Option<Self> {
        let count = Some(histogram.count()).filter(|count| *count > 0)?;
        let [p50, p90, p95, p99, p999, max] =
            [0.5, 0.9, 0.95, 0.99, 0.999, 1.0].map(|share| milliseconds(histogram.quantile(share)));
        Some(Self { mean: milliseconds(histogram.sum().div_f64(count as f64)), p50, p90, p95, p99, p999, max })
    }
}

impl From<&Figures> for ShownFigures {
    fn from(Figures { counts, latency }: &Figures) -> Self {
        let [total, gateway, backend] = [&latency.total, &latency.gateway, &latency.backend].map(Percentiles::of);
        Self {
            calls: counts.calls(),
            statuses: counts.classes().collect(),
            refused: counts.refused(),
            refusals: counts.refusals().collect(),
            bytes_in: counts[Count::BytesIn],
            bytes_out: counts[Count::BytesOut],
            cache_hits: counts[Count::CacheHits],
            latency: total.zip(gateway).map(|(total, gateway)| Latencies { total, gateway, backend }),
        }
    }
}

impl From<&Latency> for Distribution {
    fn from(latency: &Latency) -> Self {
        let bucket = |(range, calls): (std::ops::Range<Duration>, u64)| Bucket {
            from: milliseconds(range.start),
            to: milliseconds(range.end),
            calls,
        };
        let [total, gateway, backend] =
            [&latency.total, &latency.gateway, &latency.backend].map(|it| it.buckets().map(bucket).collect());
        Self { total, gateway, backend }
    }
}
