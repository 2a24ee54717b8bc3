//! The hash behind token comparison, CSRF tokens, rule IDs and edit confirmations.

use std::fmt;

use sha2::{Digest as _, Sha256};

/// The first 128 bits of a SHA-256 hash. `Display` writes 32 lowercase hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Digest(u128);

impl Digest {
    pub(crate) fn from_content(content: impl AsRef<[u8]>) -> Self {
        let mut prefix = [0; 16];
        prefix.copy_from_slice(&Sha256::digest(content)[..16]);
        Self(u128::from_be_bytes(prefix))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
