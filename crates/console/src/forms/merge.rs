//! The three-way merge of two concurrent edits of one rule.
//!
//! `local` is the user's edit, `remote` is the edit in the store, and `base` is the value that both started from.

use std::collections::HashSet;

use serde_json::{Map, Value};

#[derive(Clone, Copy)]
pub(crate) enum MergeOutcome {
    /// The result includes all of the remote edit.
    Complete,
    /// The result omits some of the remote edit.
    Partial,
}

/// Merges `local` and `remote`. Where they conflict, the result has the local value, and the outcome is `Partial`.
pub(super) fn merge_three_way(local: &Value, base: &Value, remote: &Value) -> (Value, MergeOutcome) {
    let mut merger = Merger { outcome: MergeOutcome::Complete };
    let merged = merger.merge_values(local, base, remote);
    (merged, merger.outcome)
}

struct Merger {
    outcome: MergeOutcome,
}

impl Merger {
    fn merge_values(&mut self, local: &Value, base: &Value, remote: &Value) -> Value {
        if local == base || local == remote {
            return remote.clone();
        }
        if remote == base {
            return local.clone();
        }
        match (local, base, remote) {
            (Value::Object(local_fields), Value::Object(_), Value::Object(remote_fields)) => {
                let mut merged_fields = Map::new();
                for key in local_fields.keys().chain(remote_fields.keys()) {
                    let value = self.merge_values(&local[key], &base[key], &remote[key]);
                    if !value.is_null() {
                        merged_fields.insert(key.clone(), value);
                    }
                }
                merged_fields.into()
            }
            (Value::Array(local_rows), Value::Array(base_rows), Value::Array(remote_rows))
                if let Some(merged_rows) = self.merge_rows(local_rows, base_rows, remote_rows) =>
            {
                merged_rows.into()
            }
            _ => {
                self.outcome = MergeOutcome::Partial;
                local.clone()
            }
        }
    }

    /// Returns `None` if both edits changed or removed the same row, and rows cannot be matched by index.
    fn merge_rows(&mut self, local: &[Value], base: &[Value], remote: &[Value]) -> Option<Vec<Value>> {
        let local_set: HashSet<_> = local.iter().collect();
        let base_set: HashSet<_> = base.iter().collect();
        let remote_set: HashSet<_> = remote.iter().collect();
        let is_changed_locally = |row: &Value| base_set.contains(row) && !local_set.contains(row);

        if base.iter().any(|row| is_changed_locally(row) && !remote_set.contains(row)) {
            let is_aligned_with_base = |rows: &[Value]| {
                rows.len() == base.len()
                    && rows.iter().zip(base).all(|(row, base_row)| row == base_row || !base_set.contains(row))
            };
            if !is_aligned_with_base(local) || !is_aligned_with_base(remote) {
                return None;
            }
            let merge_at_index = |index: usize| self.merge_values(&local[index], &base[index], &remote[index]);
            return Some((0..base.len()).map(merge_at_index).collect());
        }

        // The new local rows replace the locally changed rows in order, and the remainder is appended.
        let mut new_local_rows = local.iter().filter(|row| !base_set.contains(row) && !remote_set.contains(row));
        let mut merged_rows = Vec::new();
        for row in remote {
            if !is_changed_locally(row) {
                merged_rows.push(row.clone());
            } else if let Some(replacement) = new_local_rows.next() {
                merged_rows.push(replacement.clone());
            }
        }
        merged_rows.extend(new_local_rows.cloned());
        Some(merged_rows)
    }
}
