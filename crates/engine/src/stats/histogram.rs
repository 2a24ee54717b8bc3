//! A sparse histogram of response times.

use std::time::Duration;

/// A histogram of response times from 1 µs to over an hour, with a relative error of at most 6.25%.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// The index and the count of each non-empty bucket, sorted by index.
    counts: Vec<(u8, u64)>,
}

impl Histogram {
    /// Each power of two is split into 2³ buckets.
    const PRECISION_BITS: u32 = 3;
    pub(crate) const BUCKET_COUNT: usize = ((u32::BITS - Self::PRECISION_BITS + 1) << Self::PRECISION_BITS) as usize;

    /// Returns the index of the bucket for a response time of `micros`.
    #[inline]
    pub(crate) fn find_bucket(micros: u64) -> usize {
        let micros = micros.min(u32::MAX.into());
        let shift = (micros >> Self::PRECISION_BITS | 1).ilog2();
        (u64::from(shift << Self::PRECISION_BITS) + (micros >> shift)) as usize
    }

    fn compute_midpoint(bucket: u8) -> Duration {
        let shift = (u32::from(bucket) >> Self::PRECISION_BITS).saturating_sub(1);
        let lower_bound = u64::from(u32::from(bucket) - (shift << Self::PRECISION_BITS)) << shift;
        Duration::from_micros(lower_bound + (1 << shift) / 2)
    }

    /// The time within which the fraction `quantile` of the calls completed, such as 0.99.
    /// Returns `None` if the histogram is empty.
    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        let total_count: u64 = self.counts().map(|(_, count)| count).sum();
        let mut remaining_count = (total_count as f64 * quantile.clamp(0.0, 1.0)).ceil() as u64;
        for (bucket, count) in self.counts() {
            remaining_count = remaining_count.saturating_sub(count);
            if remaining_count == 0 {
                return Some(Self::compute_midpoint(bucket));
            }
        }
        None
    }

    /// The index and the count of each non-empty bucket, sorted by index. Collecting the pairs rebuilds the histogram.
    pub fn counts(&self) -> impl Iterator<Item = (u8, u64)> {
        self.counts.iter().copied()
    }

    /// Adds the counts of `other`. Merge histograms to combine quantiles, which cannot be averaged.
    pub fn merge(&mut self, other: &Self) {
        for (bucket, count) in other.counts() {
            self.add_count(bucket, count);
        }
    }

    /// Returns the counts that were added since the histogram was equal to `earlier`.
    pub(crate) fn subtract_counts(&self, earlier: &Self) -> Self {
        let mut earlier_counts = earlier.counts().peekable();
        let mut counts = Vec::new();
        for (bucket, count) in self.counts() {
            let earlier_count = earlier_counts.next_if(|(index, _)| *index == bucket).map_or(0, |(_, count)| count);
            if count > earlier_count {
                counts.push((bucket, count - earlier_count));
            }
        }
        Self { counts }
    }

    fn add_count(&mut self, bucket: u8, count: u64) {
        match self.counts.binary_search_by_key(&bucket, |(bucket, _)| *bucket) {
            Ok(position) => self.counts[position].1 += count,
            Err(position) => self.counts.insert(position, (bucket, count)),
        }
    }
}

/// Pairs whose bucket index is out of range are skipped.
impl FromIterator<(u8, u64)> for Histogram {
    fn from_iter<I: IntoIterator<Item = (u8, u64)>>(counts: I) -> Self {
        let mut histogram = Self::default();
        for (bucket, count) in counts {
            if usize::from(bucket) < Self::BUCKET_COUNT && count > 0 {
                histogram.add_count(bucket, count);
            }
        }
        histogram
    }
}
