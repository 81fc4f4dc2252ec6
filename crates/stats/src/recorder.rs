//! Where one worker counts its calls.

use std::time::Duration;

use drawgate_model::{Id, Timestamp};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{Batch, Cause, Count, Series, Step, Sum};

/// One call that has ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub application: Id,
    pub is_sandbox: bool,
    /// Nothing if the caller left before the reply.
    pub status: Option<u16>,
    pub refusal: Option<Cause>,
    pub is_cache_hit: bool,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub total: Duration,
    pub gateway: Duration,
    pub backend: Option<Duration>,
}

/// Only its worker and the reporter take the lock, and the reporter only to swap the contents.
#[derive(Default)]
pub struct Recorder(Mutex<Notes>);

#[derive(Default)]
struct Notes {
    series: HashMap<(Timestamp, u64), (Id, String, Series)>,
    weight: usize,
}

/// An operation's histograms take about the memory of so many callers' counts.
const SERIES_WEIGHT: usize = 16;

impl Recorder {
    /// `meter` stands for the API and the operation that `names` gives, which spares a call the hashing of text.
    #[inline]
    pub fn record(&self, at: Timestamp, meter: u64, names: impl FnOnce() -> (Id, String), sample: &Sample) {
        let Notes { series, weight } = &mut *self.0.lock();
        let (.., Series { latency, callers }) = series.entry((Step::Minute.start(at), meter)).or_insert_with(|| {
            *weight += SERIES_WEIGHT;
            let (api, operation) = names();
            (api, operation, Series::default())
        });
        latency.total.record(sample.total);
        latency.gateway.record(sample.gateway);
        sample.backend.into_iter().for_each(|waited| latency.backend.record(waited));
        let counts = callers.entry((sample.application, sample.is_sandbox)).or_insert_with(|| {
            *weight += 1;
            Default::default()
        });
        counts.raise(Count::Status(sample.status), 1);
        counts.raise(Count::BytesIn, sample.bytes_in);
        counts.raise(Count::BytesOut, sample.bytes_out);
        counts.raise(Count::CacheHits, sample.is_cache_hit.into());
        sample.refusal.into_iter().for_each(|cause| counts.raise(Count::Refused(cause), 1));
    }

    /// Its memory, in units of about 256 bytes.
    pub fn weight(&self) -> usize {
        self.0.lock().weight
    }

    pub fn drain_into(&self, batch: &mut Batch) {
        let taken = std::mem::take(&mut *self.0.lock());
        for ((minute, _), (api, operation, series)) in taken.series {
            batch.entry((minute, api, operation)).and_modify(|known| known.add(&series)).or_insert(series);
        }
    }
}
