//! Sends requests at twice the limit to each of two routes, and records their outcomes.

use std::time::Duration;

use tidegate_testkit::build_http_client;
use tokio::time::{Instant, MissedTickBehavior, interval};

use crate::documents::MAX_RATE;

/// The longest interval that always lies within one sliding window of ten buckets.
const CHECKED_INTERVAL: Duration = Duration::from_millis(900);

#[derive(Default)]
pub(crate) struct LoadReport {
    pub(crate) request_count: usize,
    pub(crate) failures: Vec<String>,
    /// The passed requests of each route, in chronological order.
    passed_requests: [Vec<RequestRecord>; 2],
}

#[derive(Debug)]
struct RequestRecord {
    status: u16,
    start_time: Instant,
    end_time: Instant,
}

impl LoadReport {
    /// Counts the passed requests of each route.
    pub(crate) fn count_passes(&self) -> [usize; 2] {
        self.passed_requests.each_ref().map(Vec::len)
    }

    /// Counts, for each route, the most passed requests that both started and ended within one [`CHECKED_INTERVAL`].
    pub(crate) fn count_peak_passes(&self) -> [usize; 2] {
        self.passed_requests.each_ref().map(|requests| {
            (0..requests.len()).map(|index| count_within_interval(&requests[index..])).max().unwrap_or_default()
        })
    }
}

pub(crate) async fn generate_load(base_url: String, deadline: Instant) -> LoadReport {
    let client = build_http_client();
    let mut report = LoadReport::default();
    let mut ticker = interval(Duration::from_secs(1) / (2 * MAX_RATE as u32));
    ticker.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while ticker.tick().await < deadline {
        // No id repeats, as in a crawler's traffic.
        let id = report.request_count;
        let (user_result, item_result) = tokio::join!(
            send_request(&client, format!("{base_url}/users/{id}")),
            send_request(&client, format!("{base_url}/items/{id}")),
        );
        for (result, passed_requests) in [user_result, item_result].into_iter().zip(&mut report.passed_requests) {
            report.request_count += 1;
            match result {
                Ok(request @ RequestRecord { status: 200, .. }) => passed_requests.push(request),
                Ok(RequestRecord { status: 429, .. }) => {}
                failure => report.failures.push(format!("{failure:?}")),
            }
        }
    }
    report
}

async fn send_request(client: &reqwest::Client, url: String) -> reqwest::Result<RequestRecord> {
    let start_time = Instant::now();
    let response = client.get(url).send().await?;
    let status = response.status().as_u16();
    response.bytes().await?;
    Ok(RequestRecord { status, start_time, end_time: Instant::now() })
}

/// Counts the `requests` that ended within [`CHECKED_INTERVAL`] of the first request's start.
fn count_within_interval(requests: &[RequestRecord]) -> usize {
    let interval_end = requests[0].start_time + CHECKED_INTERVAL;
    requests.partition_point(|request| request.end_time <= interval_end)
}
