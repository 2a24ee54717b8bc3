//! The identifier of a document's content in a store.

use std::fmt;
use std::sync::Arc;

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

/// Identifies one state of a document in its store.
///
/// Revisions are not ordered: a store's counter goes backwards when the store is restored from a backup.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Revision(Arc<str>);

impl Revision {
    /// Creates a revision from the store's own identifier, such as a modification index.
    pub fn new(identifier: impl fmt::Display) -> Self {
        Self(identifier.to_string().into())
    }

    /// Creates a revision from the first 128 bits of the SHA-256 of `content`, for a store that has no revisions.
    pub fn of_content(content: &[u8]) -> Self {
        Self::from_digest(&Sha256::digest(content)[..16])
    }

    /// Creates a revision that is `digest` in lowercase hexadecimal.
    pub fn from_digest(digest: &[u8]) -> Self {
        Self(HEXLOWER.encode(digest).into())
    }

    /// Returns the revision as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
