//! Per-second traffic statistics of resources, summed over all instances, in bounded memory.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tidegate_admin::report::Sample;
use tidegate_engine::Histogram;

use crate::clock::get_epoch_second;

/// The number of seconds for which points are retained. It is the longest span of a chart.
pub(crate) const RETENTION_SECONDS: u64 = 300;
/// The number of seconds for which histograms are retained. An older point has only its 99th percentile, and accepts
/// no late sample.
pub(crate) const RECENT_SECONDS: u64 = 10;
/// The number of latest seconds that are not shown, because some instances have not reported them yet.
const REPORT_DELAY_SECONDS: u64 = 2;
const MAX_RESOURCES: usize = 5000;
const MAX_RESOURCE_NAME_BYTES: usize = 1024;
/// The name under which resources are counted if they exceed `MAX_RESOURCES` or `MAX_RESOURCE_NAME_BYTES`.
const OVERFLOW_RESOURCE: &str = "(other)";

/// Returns the latest second that all instances have had time to report. It is the last second that pages show.
pub(crate) fn get_last_complete_second() -> u64 {
    get_epoch_second().saturating_sub(REPORT_DELAY_SECONDS)
}

/// The statistics of one resource in one second, or an aggregate of several seconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Point {
    /// The time, in seconds since the Unix epoch.
    pub(crate) second: u64,
    pub(crate) passed: f32,
    pub(crate) blocked: f32,
    pub(crate) failed: f32,
    /// The 99th percentile of the response time, or 0 if no call completed.
    pub(crate) p99_millis: f32,
    pub(crate) instance_count: u16,
}

/// The time series of each resource.
#[derive(Default)]
pub(crate) struct TrafficTable {
    series_by_resource: HashMap<String, TimeSeries>,
}

impl TrafficTable {
    pub(crate) fn is_empty(&self) -> bool {
        self.series_by_resource.is_empty()
    }

    pub(crate) fn get(&self, resource: &str) -> Option<&TimeSeries> {
        self.series_by_resource.get(resource)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &TimeSeries)> {
        self.series_by_resource.iter().map(|(resource, series)| (resource.as_str(), series))
    }

    /// Adds `sample` at `second`, which is the sample's time by the console's clock.
    pub(crate) fn add_sample(&mut self, second: u64, sample: Sample) {
        let Sample { resource, passed, blocked, failed, response_times, .. } = sample;
        let has_capacity =
            self.series_by_resource.len() < MAX_RESOURCES || self.series_by_resource.contains_key(&resource);
        let is_tracked = has_capacity && resource.len() <= MAX_RESOURCE_NAME_BYTES;
        let name = if is_tracked { resource } else { OVERFLOW_RESOURCE.to_owned() };
        let TimeSeries { points, histograms } = self.series_by_resource.entry(name).or_default();

        let point = find_or_insert(points, second, |point| point.second, || Point { second, ..Point::default() });
        point.passed += passed as f32;
        point.blocked += blocked as f32;
        point.failed += failed as f32;
        point.instance_count = point.instance_count.saturating_add(1);

        let create_histogram = || SecondHistogram { second, response_times: Histogram::default() };
        let histogram = find_or_insert(histograms, second, |histogram| histogram.second, create_histogram);
        histogram
            .response_times
            .merge(&response_times.into_iter().map(|(bucket, count)| (bucket, count.into())).collect());
        point.p99_millis = convert_to_millis(histogram.response_times.quantile(0.99));
    }

    /// Removes the data that has expired at `now`, and each resource that has no point left.
    pub(crate) fn evict_expired(&mut self, now: u64) {
        self.series_by_resource.retain(|_, series| {
            series.evict_expired(now);
            !series.points.is_empty()
        });
    }
}

/// The statistics of one resource.
#[derive(Default)]
pub(crate) struct TimeSeries {
    /// One point for each second that has a sample, oldest first.
    points: VecDeque<Point>,
    /// The histograms of the last `RECENT_SECONDS`, oldest first.
    histograms: VecDeque<SecondHistogram>,
}

struct SecondHistogram {
    second: u64,
    response_times: Histogram,
}

impl TimeSeries {
    fn evict_expired(&mut self, now: u64) {
        let is_expired = |second: u64, retention_seconds: u64| second + retention_seconds + REPORT_DELAY_SECONDS < now;
        while self.points.pop_front_if(|point| is_expired(point.second, RETENTION_SECONDS)).is_some() {}
        while self.histograms.pop_front_if(|histogram| is_expired(histogram.second, RECENT_SECONDS)).is_some() {}
    }

    /// Returns the points of the last `span_seconds` complete seconds, oldest first.
    pub(crate) fn iter_points(&self, span_seconds: u64) -> impl Iterator<Item = &Point> {
        let last_second = get_last_complete_second();
        let first_index = self.points.partition_point(|point| point.second + span_seconds <= last_second);
        self.points.range(first_index..).take_while(move |point| point.second <= last_second)
    }

    /// Sums the counts of the last `span_seconds` complete seconds. `instance_count` is the maximum of any one second.
    pub(crate) fn sum_points(&self, span_seconds: u64) -> Point {
        let mut total = Point::default();
        for point in self.iter_points(span_seconds) {
            total.passed += point.passed;
            total.blocked += point.blocked;
            total.failed += point.failed;
            total.instance_count = total.instance_count.max(point.instance_count);
        }
        total
    }

    /// Returns the mean counts per second over the last `RECENT_SECONDS`, or since the first point if that is later.
    pub(crate) fn compute_rates(&self) -> Point {
        let span_seconds = match self.points.front() {
            Some(first) => (get_last_complete_second() + 1).saturating_sub(first.second).clamp(1, RECENT_SECONDS),
            None => 1,
        } as f32;
        let total = self.sum_points(RECENT_SECONDS);
        Point {
            passed: total.passed / span_seconds,
            blocked: total.blocked / span_seconds,
            failed: total.failed / span_seconds,
            ..total
        }
    }

    /// Returns the 99th percentile of the response times of all instances in the last `RECENT_SECONDS`.
    pub(crate) fn compute_p99_millis(&self) -> f32 {
        let mut merged = Histogram::default();
        for histogram in &self.histograms {
            merged.merge(&histogram.response_times);
        }
        convert_to_millis(merged.quantile(0.99))
    }
}

/// Returns the item for `second` in `items`, which is sorted by `get_second`. A missing item is inserted.
fn find_or_insert<T>(
    items: &mut VecDeque<T>,
    second: u64,
    get_second: fn(&T) -> u64,
    create_item: impl FnOnce() -> T,
) -> &mut T {
    let index = match items.binary_search_by_key(&second, get_second) {
        Ok(index) => index,
        Err(index) => {
            if items.len() == items.capacity() {
                // The default growth doubles the capacity, and would allocate 512 items for `RETENTION_SECONDS`.
                items.reserve_exact(items.len().clamp(1, 32));
            }
            items.insert(index, create_item());
            index
        }
    };
    &mut items[index]
}

/// Converts `duration` to a positive number of milliseconds, or `None` to 0.
fn convert_to_millis(duration: Option<Duration>) -> f32 {
    duration.map_or(0.0, |duration| duration.as_secs_f32().max(1e-6) * 1000.0)
}
