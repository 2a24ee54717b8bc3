//! Classifies the errors of the `redis` crate.

use redis::{ErrorKind, RedisError};
use tidegate_datasource_core::SourceError;

pub(crate) fn is_denial(error: &RedisError) -> bool {
    error.kind() == ErrorKind::AuthenticationFailed || matches!(error.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM"))
}

pub(crate) fn is_missing_script(error: &RedisError) -> bool {
    error.code() == Some("NOSCRIPT")
}

pub(crate) fn convert_error(error: RedisError) -> SourceError {
    if is_denial(&error) {
        SourceError::Denied(format!("{error}; check the user, the password and the ACL"))
    } else if error.code() == Some("WRONGTYPE") {
        SourceError::Denied("the value of the key is not a string; check `rule-key`".to_owned())
    } else if error.to_string().contains("DB index is out of range") {
        SourceError::Denied("Redis has no such database; check `database`".to_owned())
    } else {
        SourceError::from_transport_error(error)
    }
}
