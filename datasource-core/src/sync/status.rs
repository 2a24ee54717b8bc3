//! The synchronization status of each binding.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Serialize, Serializer};
use tidegate_rules::{Diagnostic, RuleType, ValidationError};

use crate::source::revision::Revision;
use crate::source::traits::CompareAndSwap;
use crate::sync::binding::{Binding, Mode};

/// The status of all bindings.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The status of each binding, sorted by name.
    pub bindings: Vec<BindingStatus>,
    /// The first 100 resources that more than one binding limits. All their rules apply.
    pub overlaps: Vec<Overlap>,
}

impl Status {
    /// Returns the status of the binding `name`, if there is such a binding.
    pub fn binding(&self, name: &str) -> Option<&BindingStatus> {
        self.bindings.iter().find(|binding| binding.name == name)
    }

    /// Returns the enforced bindings that are not [ready](BindingStatus::ready).
    pub fn iter_unready_bindings(&self) -> impl Iterator<Item = &BindingStatus> {
        self.bindings.iter().filter(|binding| binding.mode == Mode::Enforce && !binding.ready)
    }

    /// Returns whether every enforced binding is [ready](BindingStatus::ready).
    pub fn is_ready(&self) -> bool {
        self.iter_unready_bindings().next().is_none()
    }
}

/// The result of a binding's latest read. In every state except `Applied`, the last valid rules stay active.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// The rules of the stored document are active.
    Applied,
    /// The stored document was rejected.
    Invalid,
    /// The stored document has no content. A document of `[]` is `Applied`.
    Empty,
    /// The document does not exist.
    Missing,
    /// The store denied access.
    Denied,
    /// The store did not respond, or responded with a server error.
    Unreachable,
}

impl State {
    /// Every state.
    pub const ALL: &[Self] =
        &[Self::Applied, Self::Invalid, Self::Empty, Self::Missing, Self::Denied, Self::Unreachable];

    /// Returns the lowercase name that the status and the metrics show.
    pub fn name(self) -> &'static str {
        match self {
            Self::Applied => "applied",
            Self::Invalid => "invalid",
            Self::Empty => "empty",
            Self::Missing => "missing",
            Self::Denied => "denied",
            Self::Unreachable => "unreachable",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The status of one binding. In JSON, times are milliseconds since the Unix epoch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BindingStatus {
    /// The result of the latest read.
    pub state: State,
    /// The number of active rules.
    pub rules: usize,
    /// The revision of the active rules.
    pub revision: Option<Revision>,
    /// Whether the active rules were loaded from the snapshot instead of the store.
    pub from_snapshot: bool,
    /// Whether the active rules were loaded from the binding's fallback file instead of the store.
    pub from_fallback: bool,
    /// Whether the active rules are the valid part of an invalid document.
    pub partial: bool,
    /// Whether the binding has had rules from any origin, or its store has reported that there is no document or an
    /// empty one. It never becomes `false` again.
    pub ready: bool,
    /// The reason that the state is not `Applied`.
    pub error: Option<String>,
    /// The stored revision and its validation errors, while the stored document is rejected.
    pub rejected: Option<Rejected>,
    /// The decoder's warnings about the active rules.
    pub warnings: Arc<[Diagnostic]>,
    /// The reason that the snapshot could not be read or written.
    pub snapshot_error: Option<String>,
    /// The error with which the store denies the watch although it permits reads. Changes then arrive only by polling.
    pub watch_error: Option<String>,
    /// The gray release, such as `beta`, that the store serves to this instance instead of the formal document.
    pub gray_release: Option<String>,
    /// The time of the last successful request to the store.
    #[serde(serialize_with = "epoch_millis")]
    pub last_success: Option<SystemTime>,
    /// The time at which the active rules were applied.
    #[serde(serialize_with = "epoch_millis")]
    pub applied_at: Option<SystemTime>,
    /// The number of documents applied since startup.
    pub reloads: u64,
    /// The number of documents rejected since startup.
    #[serde(rename = "refusals")]
    pub rejections: u64,
    /// The binding's name.
    pub name: String,
    /// The address of the binding's document.
    pub source: String,
    /// The binding's rule type, if it has one.
    pub rule_type: Option<RuleType>,
    /// Whether the binding's rules are enforced or only evaluated.
    pub mode: Mode,
    /// The compare-and-swap guarantee of the binding's writes, or `None` if it is read-only.
    pub writes: Option<CompareAndSwap>,
    /// The command that the error of a failed startup suggests.
    #[serde(skip)]
    pub(super) clear_command: Option<String>,
}

impl BindingStatus {
    /// Returns whether a read has completed, successfully or not.
    pub(super) fn has_read_result(&self) -> bool {
        self.last_success.is_some() || self.error.is_some()
    }

    /// Creates the status of `binding` before its first read.
    pub(super) fn from_binding(binding: &Binding) -> Self {
        Self {
            state: State::Unreachable,
            rules: 0,
            revision: None,
            from_snapshot: false,
            from_fallback: false,
            partial: false,
            ready: false,
            error: None,
            rejected: None,
            warnings: Arc::default(),
            snapshot_error: None,
            watch_error: None,
            gray_release: None,
            last_success: None,
            applied_at: None,
            reloads: 0,
            rejections: 0,
            name: binding.name().to_owned(),
            source: binding.address(),
            rule_type: binding.rule_type,
            mode: binding.mode,
            writes: binding.compare_and_swap(),
            clear_command: binding.format_clear_command(),
        }
    }
}

/// A stored document that failed validation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rejected {
    /// The revision of the rejected document.
    pub revision: Revision,
    /// The validation errors of the document.
    #[serde(rename = "faults")]
    pub error: ValidationError,
}

/// Two bindings that have rules of the same type for the same resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Overlap {
    /// The type of the rules.
    pub rule_type: RuleType,
    /// The name of the resource, or `None` for system rules.
    pub resource: Option<String>,
    /// The names of the bindings.
    pub bindings: [String; 2],
}

/// Serializes `time` in milliseconds since the Unix epoch, as the status does.
///
/// # Errors
///
/// Returns the error of `serializer`.
#[doc(hidden)]
pub fn epoch_millis<S: Serializer>(time: &Option<SystemTime>, serializer: S) -> Result<S::Ok, S::Error> {
    time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok())
        .map(|elapsed| elapsed.as_millis() as u64)
        .serialize(serializer)
}
