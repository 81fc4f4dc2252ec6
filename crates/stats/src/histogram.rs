//! Durations in buckets that widen with their size. Each doubling has 32, so a bucket's middle is within 1.6% of
//! whatever fell into it. Only the stretch of buckets that is in use takes memory.

use std::ops::Range;
use std::time::Duration;

use crate::Sum;
use crate::sum::Piece;

const BITS: u32 = 5;
/// In nanoseconds, as powers of two: from about a microsecond to about five hours.
const SHORTEST: u32 = 10;
const LONGEST: u32 = 44;
const BUCKETS: usize = ((LONGEST - SHORTEST) << BITS) as usize;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    first: usize,
    counts: Vec<u64>,
    microseconds: u64,
}

fn bucket(nanoseconds: u64) -> usize {
    let nanoseconds = nanoseconds.clamp(1 << SHORTEST, (1 << LONGEST) - 1);
    let power = nanoseconds.ilog2();
    (((power - SHORTEST) << BITS) as u64 + (nanoseconds >> (power - BITS)) - (1 << BITS)) as usize
}

fn start(bucket: usize) -> Duration {
    let (power, part) = ((bucket >> BITS) as u32 + SHORTEST, bucket as u64 % (1 << BITS));
    Duration::from_nanos(((1 << BITS) + part) << (power - BITS))
}

impl Histogram {
    #[inline]
    pub fn record(&mut self, duration: Duration) {
        let nanoseconds = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        let bucket = bucket(nanoseconds);
        match self.counts.get_mut(bucket.wrapping_sub(self.first)) {
            Some(count) => *count += 1,
            None => self.stretch(bucket..bucket + 1)[0] += 1,
        }
        self.microseconds = self.microseconds.saturating_add(nanoseconds.saturating_add(500) / 1000);
    }

    /// These buckets, after making room for them.
    fn stretch(&mut self, buckets: Range<usize>) -> &mut [u64] {
        if buckets.is_empty() {
            return &mut [];
        }
        if self.counts.is_empty() {
            self.first = buckets.start;
        } else if buckets.start < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - buckets.start));
            self.first = buckets.start;
        }
        self.counts.resize(self.counts.len().max(buckets.end - self.first), 0);
        &mut self.counts[buckets.start - self.first..buckets.end - self.first]
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().fold(0, |all, count| all.saturating_add(*count))
    }

    pub fn sum(&self) -> Duration {
        Duration::from_micros(self.microseconds)
    }

    /// Those that are not empty, in order.
    pub fn buckets(&self) -> impl Iterator<Item = (Range<Duration>, u64)> {
        let filled = (self.first..).zip(&self.counts).filter(|(_, count)| **count > 0);
        filled.map(|(bucket, count)| (start(bucket)..start(bucket + 1), *count))
    }

    /// The least duration that `share` of all did not exceed. Zero if there are none.
    pub fn quantile(&self, share: f64) -> Duration {
        let (rank, mut seen) = ((self.count() as f64 * share).ceil() as u64, 0_u64);
        let reached = self.counts.iter().position(|count| {
            seen = seen.saturating_add(*count);
            seen >= rank.max(1)
        });
        let place = reached.or(self.counts.len().checked_sub(1));
        place.map_or(Duration::ZERO, |place| (start(self.first + place) + start(self.first + place + 1)) / 2)
    }
}

impl Sum for Histogram {
    fn add(&mut self, other: &Self) {
        let own = self.stretch(other.first..other.first + other.counts.len());
        own.iter_mut().zip(&other.counts).for_each(|(own, more)| *own = own.saturating_add(*more));
        self.microseconds = self.microseconds.saturating_add(other.microseconds);
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.first as u64, self.counts.len() as u64, self.microseconds).put(out);
        self.counts.iter().for_each(|count| count.put(out));
    }

    fn read(&mut self, input: &mut &[u8]) -> Option<()> {
        let (first, length, microseconds): (u64, u64, u64) = Piece::take(input)?;
        let end = first.checked_add(length).filter(|end| *end <= BUCKETS as u64)?;
        for count in self.stretch(first as usize..end as usize) {
            *count = count.saturating_add(u64::take(input)?);
        }
        self.microseconds = self.microseconds.saturating_add(microseconds);
        Some(())
    }
}
