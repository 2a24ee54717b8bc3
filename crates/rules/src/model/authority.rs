//! Authority rules.

use serde::{Deserialize, Serialize};
use serde_repr::{Deserialize_repr, Serialize_repr};

/// An allowlist or denylist of the origins that call a resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuthorityRule {
    /// The name of the resource, or a regular expression if `regex` is set.
    pub resource: String,
    /// Whether `resource` is a regular expression that must match the whole name.
    pub regex: bool,
    /// The origins, separated by commas.
    pub limit_app: String,
    /// Whether `limit_app` is an allowlist or a denylist.
    pub strategy: AuthorityStrategy,
}

impl AuthorityRule {
    /// Creates a rule for `resource` from comma-separated `origins`.
    pub fn new(resource: impl Into<String>, strategy: AuthorityStrategy, origins: impl Into<String>) -> Self {
        Self { resource: resource.into(), regex: false, limit_app: origins.into(), strategy }
    }

    /// Returns the non-empty origins in `limit_app`, without surrounding white space.
    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.limit_app.split(',').map(str::trim).filter(|origin| !origin.is_empty())
    }
}

/// Whether an [`AuthorityRule`] is an allowlist or a denylist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum AuthorityStrategy {
    /// Blocks calls from origins that are not listed.
    #[default]
    WhiteList = 0,
    /// Blocks calls from the listed origins.
    BlackList = 1,
}
