//! The load generator of `scripts/demo`.

use std::time::{Duration, Instant};

use clap::Parser;
use tokio::task::JoinSet;

const RUN_DURATION: Duration = Duration::from_secs(600);

/// Sends requests to each URL for ten minutes, at a rate that oscillates between 10 and 60 per second.
#[derive(Parser)]
struct Options {
    /// The URLs to request; `{id}` is replaced with a number
    #[arg(required = true)]
    urls: Vec<String>,
}

/// Requests `url` at a sinusoidal rate, offset by `phase` radians, until `RUN_DURATION` after `start_time`.
async fn send_requests(client: reqwest::Client, url: String, start_time: Instant, phase: f64) {
    for id in (0..40).cycle().take_while(|_| start_time.elapsed() < RUN_DURATION) {
        let rate = 35.0 + 25.0 * (start_time.elapsed().as_secs_f64() / 6.0 + phase).sin();
        tokio::time::sleep(Duration::from_secs_f64(1.0 / rate)).await;
        drop(client.get(url.replace("{id}", &id.to_string())).send().await);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), reqwest::Error> {
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(2)).build()?;
    let start_time = Instant::now();
    let mut tasks = JoinSet::new();
    for (index, url) in Options::parse().urls.into_iter().enumerate() {
        tasks.spawn(send_requests(client.clone(), url, start_time, index as f64 / 3.0));
    }
    tasks.join_all().await;
    Ok(())
}
