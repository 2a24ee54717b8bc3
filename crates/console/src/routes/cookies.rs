//! The session cookie and the preference cookies.

use axum::http::{HeaderMap, HeaderValue, header};

use super::headers::get_header;
use crate::params::Params;

const PREFERENCE_MAX_AGE_SECONDS: u32 = 365 * 24 * 3600;

/// Reads the cookies of a request, and collects the cookies that its response sets.
pub(super) struct CookieJar<'a> {
    request_headers: &'a HeaderMap,
    session_cookie_name: String,
    /// The cookies to set, without the attributes that all cookies share.
    response_cookies: Vec<String>,
}

impl<'a> CookieJar<'a> {
    pub(super) fn new(request_headers: &'a HeaderMap, host: &str) -> Self {
        // The name includes the port, so that two consoles on one host do not overwrite each other's session cookie.
        let port = host.rsplit_once(':').map_or("", |(_, port)| port).trim_end_matches(']');
        Self { request_headers, session_cookie_name: format!("tidegate{port}"), response_cookies: Vec::new() }
    }

    fn find_cookie(&self, name: &str) -> Option<&'a str> {
        let header_values = self.request_headers.get_all(header::COOKIE).into_iter();
        let mut cookies = header_values.filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(';'));
        cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
    }

    /// Returns the session ID that the request sent, or an empty string.
    pub(super) fn session_id(&self) -> &'a str {
        self.find_cookie(&self.session_cookie_name).unwrap_or_default()
    }

    pub(super) fn set_session_id(&mut self, session_id: &str) {
        self.response_cookies.push(format!("{}={session_id}", self.session_cookie_name));
    }

    /// Returns the value of the preference `name` from `query` or else from its cookie, if it is one of
    /// `allowed_values`. A value from `query` is saved in the cookie.
    pub(super) fn resolve_preference(
        &mut self,
        query: &Params,
        name: &str,
        allowed_values: &[&'static str],
    ) -> Option<&'static str> {
        let find_allowed_value =
            |value: Option<&str>| allowed_values.iter().copied().find(|allowed_value| Some(*allowed_value) == value);
        let cookie_name = format!("tidegate-{name}");
        if let Some(value) = find_allowed_value(query.get(name)) {
            self.response_cookies.push(format!("{cookie_name}={value}; Max-Age={PREFERENCE_MAX_AGE_SECONDS}"));
            return Some(value);
        }
        find_allowed_value(self.find_cookie(&cookie_name))
    }

    /// Appends a `Set-Cookie` header to `response_headers` for each cookie that was set.
    pub(super) fn write_cookies(self, response_headers: &mut HeaderMap) {
        let is_https = get_header(self.request_headers, "x-forwarded-proto") == "https";
        let secure_attribute = if is_https { "; Secure" } else { "" };
        for cookie in self.response_cookies {
            let header_value = format!("{cookie}; Path=/; HttpOnly; SameSite=Lax{secure_attribute}");
            if let Ok(header_value) = HeaderValue::try_from(header_value) {
                response_headers.append(header::SET_COOKIE, header_value);
            }
        }
    }
}
