//! The values that the history receives and returns.

use rusqlite::Row;
use tidegate_datasource_core::{Binding, Bytes, Stored};
use tidegate_rules::Change;

/// The columns that [`HistoryEntry::from_row`] reads.
pub(super) const ENTRY_COLUMNS: &str =
    "id, binding, revision, seen_at, author, is_valid, added, changed, removed, names";

/// The result of reading or writing a binding's document.
pub(crate) struct ObservedRevision {
    pub(crate) binding: Binding,
    pub(crate) stored: Stored,
    /// The time of the observation, in seconds since the Unix epoch.
    pub(crate) observed_at: u64,
    /// The user who wrote the revision in the console, or `None` if it was read from the store.
    pub(crate) author: Option<String>,
}

/// The metadata of one revision in the history.
pub(crate) struct HistoryEntry {
    pub(crate) id: i64,
    pub(crate) binding_name: String,
    /// The store's revision, or `None` for a deletion.
    pub(crate) revision: Option<String>,
    /// The time of the observation, in seconds since the Unix epoch.
    pub(crate) observed_at: i64,
    pub(crate) author: Option<String>,
    pub(crate) is_valid: bool,
    pub(crate) change_counts: ChangeCounts,
    /// The comma-separated names of the first `MAX_RULE_NAMES` rules that differ from the previous valid revision.
    /// For an invalid revision, its first error.
    pub(crate) summary: String,
}

impl HistoryEntry {
    pub(super) fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            binding_name: row.get(1)?,
            revision: row.get(2)?,
            observed_at: row.get(3)?,
            author: row.get(4)?,
            is_valid: row.get(5)?,
            change_counts: ChangeCounts { added: row.get(6)?, changed: row.get(7)?, removed: row.get(8)? },
            summary: row.get(9)?,
        })
    }
}

/// The numbers of rules that differ from the previous valid revision.
#[derive(Default, PartialEq)]
pub(crate) struct ChangeCounts {
    pub(crate) added: u32,
    pub(crate) changed: u32,
    pub(crate) removed: u32,
}

impl ChangeCounts {
    pub(super) fn from_changes(changes: &[Change]) -> Self {
        let mut counts = Self::default();
        for change in changes {
            match (change.before(), change.after()) {
                (None, _) => counts.added += 1,
                (Some(_), Some(_)) => counts.changed += 1,
                (Some(_), None) => counts.removed += 1,
            }
        }
        counts
    }
}

/// A history entry with its document.
pub(crate) struct HistoryRecord {
    pub(crate) entry: HistoryEntry,
    /// The rules of the document. It is empty for a deletion, and for an invalid document that may have other content.
    pub(crate) body: Bytes,
}
