//! What Nacos derives from a document's content, and what it requires of it.

use std::time::Duration;

use md5::{Digest, Md5};
use tidegate_datasource_core::{Revision, WriteError};

/// Nacos serves reads from a cache, which lags behind writes by up to this long.
pub(crate) const READ_LAG: Duration = Duration::from_secs(2);
/// nacos-sdk cannot read a message of 4 MiB, so writing one would cut its users off from the document.
const MAX_MESSAGE_BYTES: usize = (4 << 20) - (16 << 10);
/// Given an MD5 that cannot match, Java's Nacos creates the document only if it is absent.
const UNMATCHABLE_MD5: &str = "absent";

pub(crate) fn compute_revision(content: &str) -> Revision {
    Revision::from_digest(&Md5::digest(content))
}

/// The `casMd5` of a write that expects the revision `expected`.
pub(crate) fn format_expected_md5(expected: Option<&Revision>) -> &str {
    expected.map_or(UNMATCHABLE_MD5, Revision::as_str)
}

/// The type that selects the syntax colours in the Nacos console. A write without one resets them.
pub(crate) fn detect_content_type(content: &str) -> &'static str {
    match content.trim_start().chars().next() {
        Some('[' | '{' | '/') => "json",
        Some('<') => "xml",
        _ => "yaml",
    }
}

/// Converts `body` to the text that is written.
pub(crate) fn encode_content(body: &[u8]) -> Result<String, WriteError> {
    let Ok(content) = str::from_utf8(body) else {
        return Err(WriteError::Unsupported("Nacos stores text, and the document is not UTF-8".to_owned()));
    };
    // The content travels as a JSON string.
    if serde_json::Value::from(content).to_string().len() > MAX_MESSAGE_BYTES {
        return Err(WriteError::TooLarge("4 MiB"));
    }
    Ok(content.to_owned())
}

/// Whether an error message of a publish request reports an MD5 mismatch. Its code is the generic 500.
pub(crate) fn is_conflict_message(message: &str) -> bool {
    message.to_lowercase().contains("cas publish fail")
}
