//! Classifies the errors of `etcd-client`.

use std::error::Error as _;

use etcd_client::Error;
use tidegate_datasource_core::SourceError;
use tonic::{Code, Status};

fn get_grpc_status(error: &Error) -> Option<&Status> {
    if let Error::GRpcStatus(status) = error { Some(status) } else { None }
}

/// Returns whether `error` is a gRPC status whose message contains one of `substrings`.
fn contains_message(error: &Error, substrings: &[&str]) -> bool {
    get_grpc_status(error).is_some_and(|status| substrings.iter().any(|substring| status.message().contains(substring)))
}

pub(crate) fn needs_login(error: &Error) -> bool {
    get_grpc_status(error).is_some_and(|status| status.code() == Code::Unauthenticated)
        || contains_message(error, &["auth store is old", "user name is empty"])
}

fn is_denial(error: &Error) -> bool {
    needs_login(error)
        || contains_message(error, &["permission denied", "authentication failed", "authentication is not enabled"])
}

pub(crate) fn is_too_large(error: &Error) -> bool {
    contains_message(error, &["request is too large", "message larger than max"])
}

pub(crate) fn is_outage(error: &Error) -> bool {
    !is_denial(error) && !is_too_large(error)
}

pub(crate) fn convert_error(error: Error) -> SourceError {
    let Some(status) = get_grpc_status(&error) else { return SourceError::from_transport_error(error) };
    if is_denial(&error) {
        return SourceError::Denied(format!("{}; check the user, the password and the role", status.message()));
    }
    match status.source() {
        Some(cause) => SourceError::unreachable(cause),
        None => SourceError::Unreachable(status.message().to_owned()),
    }
}
