use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Calls `poll` every 10 ms until it returns `Some`, and returns that value.
///
/// # Panics
///
/// Panics after `timeout`, with a message that contains `description`.
pub async fn wait_until<T>(description: &str, timeout: Duration, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match poll().await {
                Some(value) => return value,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    };
    tokio::time::timeout(timeout, polling)
        .await
        .unwrap_or_else(|_| panic!("timed out after {timeout:?} waiting for {description}"))
}
