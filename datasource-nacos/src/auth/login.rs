//! Logs in for an access token, and only after the server has denied a request.
//!
//! A server without authentication therefore never sees a login, so credentials that it does not know do no harm.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use tidegate_datasource_core::{Secret, SourceError};
use tokio::time::Instant;

use crate::address::ServerAddress;
use crate::http::{build_server_request, send_request};
use crate::options::{Login, Options};

/// In the order of Java's client. Nacos 2 lacks the first path, and Nacos 3 can disable the second.
const LOGIN_PATHS: [&str; 2] = ["v3/auth/user/login", "v1/auth/users/login"];
/// Each login costs the server a password hash, so the delay between logins doubles while requests stay denied.
const MIN_LOGIN_DELAY: Duration = Duration::from_secs(1);
const MAX_LOGIN_DELAY: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoginResponse {
    access_token: String,
    /// In seconds.
    token_ttl: u32,
}

struct LoginAttempt {
    start_time: Instant,
    /// The time from `start_time` until the next login is allowed.
    delay: Duration,
    /// The token's lifetime, or why the login failed.
    result: Result<Duration, SourceError>,
}

/// The one access token that all sessions of a client share.
#[derive(Default)]
pub(crate) struct TokenCache {
    token: parking_lot::Mutex<Option<Secret>>,
    /// Locked during a login, so that concurrent requests share it.
    last_attempt: tokio::sync::Mutex<Option<LoginAttempt>>,
}

impl TokenCache {
    pub(crate) fn token(&self) -> Option<Secret> {
        self.token.lock().clone()
    }

    /// Allows a login at once, because a restarted server may have lost its tokens or gained the user.
    pub(crate) fn reset_delay(&self) {
        if let Ok(mut last_attempt) = self.last_attempt.try_lock() {
            *last_attempt = None;
        }
    }

    /// Replaces `denied_token`, and returns whether there is another token to try.
    pub(crate) async fn renew(
        &self,
        options: &Options,
        denied_token: Option<&Secret>,
        servers: impl Future<Output = Vec<ServerAddress>>,
    ) -> Result<bool, SourceError> {
        let Some(login) = &options.login else { return Ok(false) };
        let mut last_attempt = self.last_attempt.lock().await;
        if self.token().as_ref() != denied_token {
            return Ok(true);
        }
        let mut delay = MIN_LOGIN_DELAY;
        if let Some(attempt) = &*last_attempt {
            let elapsed = attempt.start_time.elapsed();
            match &attempt.result {
                // The token may have expired, so its denial says nothing about the permissions.
                Ok(lifetime) if elapsed >= (*lifetime / 2).max(MIN_LOGIN_DELAY) => {}
                result if elapsed < attempt.delay => return result.clone().map(|_| false),
                Err(error) if error.is_outage() => {}
                _ => delay = (attempt.delay * 2).min(MAX_LOGIN_DELAY),
            }
        }
        let start_time = Instant::now();
        let result = log_in(options, login, &servers.await).await.map(|response| {
            *self.token.lock() = Some(response.access_token.into());
            Duration::from_secs(response.token_ttl.into())
        });
        if result.as_ref().is_err_and(SourceError::is_outage) {
            delay = MIN_LOGIN_DELAY;
        }
        last_attempt.insert(LoginAttempt { start_time, delay, result }).result.clone().map(|_| true)
    }
}

async fn log_in(options: &Options, login: &Login, servers: &[ServerAddress]) -> Result<LoginResponse, SourceError> {
    let denial =
        || SourceError::Denied(format!("Nacos denied the login of {:?}; check the user and the password", login.user));
    let mut error = SourceError::Unreachable("there is no server to log in to".to_owned());
    for server in servers {
        let tls = options.select_http_tls(server);
        let form = [("username", login.user.as_str()), ("password", login.password.expose())];
        let mut statuses = Vec::new();
        for path in LOGIN_PATHS {
            let request = build_server_request(Method::POST, server, &options.format_api_path(path), tls.as_ref())?;
            let response = match send_request(request.form(&form)).await {
                Ok(response) => response,
                Err(cause) => {
                    error = cause.add_context(format_args!("cannot log in at {server}"));
                    break;
                }
            };
            if let Ok(accepted) = serde_json::from_slice(&response.body) {
                return Ok(accepted);
            }
            if matches!(response.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                return Err(denial());
            }
            statuses.push(response.status.as_u16());
        }
        // Some versions report an unknown user with 500. So does a failing server, so the next one is still tried.
        if statuses.iter().any(|status| matches!(status, 200 | 400 | 500)) {
            error = denial();
        } else if statuses.len() == LOGIN_PATHS.len() {
            let message = format!("the login at {server} returned the statuses {statuses:?}; check `context-path`");
            error = SourceError::Unreachable(message);
        }
    }
    Err(error)
}
