use std::time::Duration;

/// Builds an HTTP client that ignores proxy settings and has a request timeout of five seconds.
///
/// # Panics
///
/// Panics if reqwest cannot initialize the client.
pub fn build_http_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(5)).build().unwrap()
}
