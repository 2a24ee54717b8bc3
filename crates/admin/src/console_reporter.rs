//! Posts a report to the console every second.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use tidegate_datasource_core::{
    RuleSync, Secret, SourceError, Tls, build_http_client, convert_http_error, run_blocking,
};
use tidegate_engine::Engine;

use crate::report::{self, Report};
use crate::report_collector::{HistoryReader, fill_report};
use crate::unix_time::to_unix_duration;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_secs(4);
/// Each instance reports at a fixed random offset early in the second, which spreads the load on the console.
const REPORT_OFFSET_MILLIS: Range<u64> = 50..600;
/// The length of the part of an error response that is logged.
const MAX_ERROR_BODY_BYTES: usize = 200;

/// The address of the console, and the identity with which an instance reports to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConsoleOptions {
    /// The URL of the console: `http://host:port` or `https://host:port`.
    pub url: String,
    /// The bearer token that authenticates reports.
    pub token: Option<Secret>,
    /// The file in which a console on the same machine stores that token. It is read if `token` is `None`.
    pub token_file: Option<PathBuf>,
    /// The name under which the console shows this instance. It must be unique.
    pub instance: String,
}

impl ConsoleOptions {
    /// Creates the options for the console at `url` and the instance named `instance`, without a token.
    pub fn new(url: impl Into<String>, instance: impl Into<String>) -> Self {
        Self { url: url.into(), token: None, token_file: None, instance: instance.into() }
    }

    fn load_token(&self) -> Option<Secret> {
        if let Some(token) = &self.token {
            return Some(token.clone());
        }
        let text = std::fs::read_to_string(self.token_file.as_ref()?).ok()?;
        Some(Secret::from(text.trim()))
    }
}

/// Posts a report on `engine` and `sync` to the console every second, as an instance of the application `app`.
///
/// The future never completes, and dropping it stops the reports. Of consecutive failures only the first is logged,
/// and a report that could not be sent is discarded.
pub async fn report_to_console(app: &str, engine: &Engine, sync: Arc<RuleSync>, options: ConsoleOptions) {
    let empty_report = Report {
        version: report::VERSION,
        app: app.to_owned(),
        instance: options.instance.clone(),
        ..Report::default()
    };
    let offset_millis = fastrand::u64(REPORT_OFFSET_MILLIS);
    let mut client = ConsoleClient { options: &options, http_client: None };
    // History is recorded only while the console accepts reports, so an unreachable console adds no cost to calls.
    let mut history = None;
    let mut has_logged_error = false;
    loop {
        let body;
        (history, body) = encode_report(empty_report.clone(), engine.clone(), Arc::clone(&sync), history).await;
        let result = client.post_report(body).await;
        match &result {
            Ok(()) if history.is_none() => {
                tracing::info!("reporting to the console at {}", options.url);
                // Starting and stopping the history both visit every resource, so they run on a blocking thread.
                let engine = engine.clone();
                history = Some(run_blocking(move || HistoryReader::new(&engine)).await);
            }
            Ok(()) => {}
            Err(error) => {
                if !has_logged_error {
                    tracing::warn!("cannot report to the console at {}: {error}", options.url);
                }
                if let Some(history) = history.take() {
                    run_blocking(move || drop(history)).await;
                }
            }
        }
        has_logged_error = result.is_err();
        let delay = if result.is_ok() { compute_report_delay(offset_millis) } else { RETRY_DELAY };
        tokio::time::sleep(delay).await;
    }
}

/// Fills and serializes `report` on a blocking thread. Returns the advanced `history` and the JSON.
async fn encode_report(
    mut report: Report,
    engine: Engine,
    sync: Arc<RuleSync>,
    mut history: Option<HistoryReader>,
) -> (Option<HistoryReader>, Vec<u8>) {
    run_blocking(move || {
        fill_report(&mut report, &engine, &sync, history.as_mut());
        (history, serde_json::to_vec(&report).unwrap_or_default())
    })
    .await
}

/// Returns the time until `offset_millis` after the start of the next second.
fn compute_report_delay(offset_millis: u64) -> Duration {
    let elapsed_millis = u64::from(to_unix_duration(SystemTime::now()).subsec_millis());
    Duration::from_millis(1000 - elapsed_millis + offset_millis)
}

struct ConsoleClient<'a> {
    options: &'a ConsoleOptions,
    /// Created by the first request.
    http_client: Option<reqwest::Client>,
}

impl ConsoleClient<'_> {
    /// Posts `body`. The error is a message for the log.
    async fn post_report(&mut self, body: Vec<u8>) -> Result<(), String> {
        let token = self.options.load_token().ok_or("no report token is available; set `transport.console-token`")?;
        match self.send_request(&token, body).await {
            Ok((status, _)) if status.is_success() => Ok(()),
            Ok((status, text)) => {
                Err(format!("{status}: {:?}", &text[..text.floor_char_boundary(MAX_ERROR_BODY_BYTES)]))
            }
            Err(error) if error.is_outage() => Err(error.message().to_owned()),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Returns the status and the body of the response.
    async fn send_request(&mut self, token: &Secret, body: Vec<u8>) -> Result<(StatusCode, String), SourceError> {
        let url = &self.options.url;
        let http_client = match &mut self.http_client {
            Some(http_client) => http_client,
            None => {
                let tls = url.starts_with("https").then(Tls::default);
                let builder = build_http_client(tls.as_ref())?.timeout(REQUEST_TIMEOUT);
                self.http_client.insert(builder.build().map_err(convert_http_error)?)
            }
        };
        let request = http_client.post(format!("{url}{}", report::PATH)).bearer_auth(token.expose()).body(body);
        let response = request.send().await.map_err(convert_http_error)?;
        Ok((response.status(), response.text().await.map_err(convert_http_error)?))
    }
}
