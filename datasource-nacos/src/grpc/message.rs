//! The envelope of every message, and the result codes of a response.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tidegate_datasource_core::{Bytes, SourceError};

/// The configuration document does not exist.
pub(crate) const CODE_NOT_FOUND: i32 = 300;
/// The server does not know this connection, or not yet.
pub(crate) const CODE_UNREGISTERED: i32 = 301;
/// Either a parameter is invalid, or the document is being written. Only the message tells which.
pub(crate) const CODE_BAD_REQUEST: i32 = 400;
pub(crate) const CODE_FORBIDDEN: i32 = 403;

/// The maximum length of a server's text in an error.
const MAX_QUOTED_CHARS: usize = 200;

/// The credentials of one request.
pub(crate) type Headers = HashMap<String, String>;

/// It has no `Debug`, because it holds documents and tokens.
#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
pub(crate) struct Payload {
    #[prost(message, required, tag = "2")]
    metadata: Metadata,
    #[prost(message, required, tag = "3")]
    body: Body,
}

#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
struct Metadata {
    /// The simple name of the message's Java class.
    #[prost(string, tag = "3")]
    message_type: String,
    #[prost(map = "string, string", tag = "7")]
    headers: Headers,
    #[prost(string, tag = "8")]
    client_ip: String,
}

/// A `google.protobuf.Any` with no type URL.
#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
struct Body {
    #[prost(bytes = "bytes", tag = "2")]
    json: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResponseStatus {
    result_code: i32,
    error_code: Option<i32>,
    message: Option<String>,
}

/// A well-formed response that reports a failure.
#[derive(Clone, Debug)]
pub(crate) struct ServerError {
    pub(crate) code: i32,
    pub(crate) message: String,
}

impl Payload {
    pub(crate) fn new(message_type: &str, body: &serde_json::Value) -> Self {
        let metadata = Metadata { message_type: message_type.to_owned(), ..Metadata::default() };
        Self { metadata, body: Body { json: body.to_string().into() } }
    }

    pub(crate) fn with_headers(mut self, headers: Headers) -> Self {
        self.metadata.headers = headers;
        self
    }

    pub(crate) fn with_client_ip(mut self, client_ip: String) -> Self {
        self.metadata.client_ip = client_ip;
        self
    }

    pub(crate) fn message_type(&self) -> &str {
        &self.metadata.message_type
    }

    pub(crate) fn decode_body<T: DeserializeOwned>(&self) -> Result<T, SourceError> {
        // serde's own message can quote the document, so only its category and position are reported.
        serde_json::from_slice(&self.body.json).map_err(|error| {
            let message_type = truncate_text(self.message_type());
            SourceError::Unreachable(format!(
                "Nacos sent a malformed {message_type:?} ({:?} error at column {})",
                error.classify(),
                error.column()
            ))
        })
    }

    /// Decodes a response of `expected_type`. The outer error is a protocol violation.
    pub(crate) fn decode_response<T: DeserializeOwned>(
        &self,
        expected_type: &str,
    ) -> Result<Result<T, ServerError>, SourceError> {
        let status: ResponseStatus = self.decode_body()?;
        if status.result_code != 200 {
            let code = status.error_code.unwrap_or(status.result_code);
            return Ok(Err(ServerError { code, message: truncate_text(&status.message.unwrap_or_default()) }));
        }
        if self.message_type() != expected_type {
            return Err(self.describe_as_unexpected());
        }
        self.decode_body().map(Ok)
    }

    pub(crate) fn describe_as_unexpected(&self) -> SourceError {
        SourceError::Unreachable(format!("Nacos sent an unexpected {:?}", truncate_text(self.message_type())))
    }
}

impl ServerError {
    pub(crate) fn is_invalid_parameter(&self) -> bool {
        self.code == CODE_BAD_REQUEST && !self.message.contains("being modified")
    }
}

impl From<ServerError> for SourceError {
    fn from(error: ServerError) -> Self {
        let ServerError { code, message } = &error;
        if *code == CODE_FORBIDDEN {
            Self::Denied(format!("Nacos returned 403 {message:?}; check the credentials and their permissions"))
        } else if error.is_invalid_parameter() {
            Self::Denied(format!(
                "Nacos rejected a name with {message:?}; use ASCII names, and the namespace's id instead of its name"
            ))
        } else {
            Self::Unreachable(format!("Nacos returned error {code} {message:?}"))
        }
    }
}

fn truncate_text(text: &str) -> String {
    text.chars().take(MAX_QUOTED_CHARS).collect()
}
