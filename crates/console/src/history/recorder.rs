//! Writes observed revisions to the database, which other consoles may write to as well.

use std::collections::HashMap;
use std::path::Path;

use miniz_oxide::deflate::compress_to_vec_zlib;
use rusqlite::{Connection, TransactionBehavior, params};
use tidegate_rules::Change;

use super::entry::{ChangeCounts, ObservedRevision};
use super::query::{find_latest_record, load_rules_before};

const COMPRESSION_LEVEL: u8 = 3;
const MAX_RULE_NAMES: usize = 3;

pub(super) struct Recorder {
    connection: Connection,
    /// For each application and binding, the ID of the entry for this console's latest observation. Any later entry
    /// is from another console, and this one may be about to observe the same revision.
    cursors: HashMap<(String, String), i64>,
}

impl Recorder {
    pub(super) fn open(path: &Path) -> rusqlite::Result<Self> {
        let connection = Connection::open(path)?;
        // With a write-ahead log, a reader such as a backup does not block writes. The switch fails while another
        // program has the file locked or the disk is full, and writes are then retried instead.
        let _ = connection.pragma_update(None, "journal_mode", "WAL");
        Ok(Self { connection, cursors: HashMap::new() })
    }

    pub(super) fn record_revision(&mut self, app_name: &str, observed: &ObservedRevision) -> rusqlite::Result<()> {
        let binding_name = observed.binding.name();
        let cursor_key = (app_name.to_owned(), binding_name.to_owned());
        let rules_text = observed.stored.as_ref().and_then(|(body, _)| observed.binding.decoder().extract_rules(body));

        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let latest_id_query = "SELECT max(id) FROM revisions WHERE app = ? AND binding = ?";
        let latest_id: Option<i64> =
            transaction.query_row(latest_id_query, [app_name, binding_name], |row| row.get(0))?;
        if latest_id.is_none() && observed.stored.is_none() {
            return Ok(());
        }
        let cursor = self.cursors.get(&cursor_key).copied().or(latest_id).unwrap_or_default();
        let id = match find_existing_entry(&transaction, app_name, observed, rules_text.as_deref(), cursor)? {
            Some(id) => {
                let statement = "UPDATE revisions SET author = ? WHERE id = ? AND author IS NULL";
                if let Some(author) = &observed.author {
                    transaction.execute(statement, params![author, id])?;
                }
                id.max(cursor)
            }
            None => insert_entry(&transaction, app_name, observed, rules_text.as_deref())?,
        };
        transaction.commit()?;
        self.cursors.insert(cursor_key, id);
        Ok(())
    }
}

/// Returns the ID of the entry that is already a record of `observed`.
fn find_existing_entry(
    connection: &Connection,
    app_name: &str,
    observed: &ObservedRevision,
    rules_text: Option<&str>,
    cursor: i64,
) -> rusqlite::Result<Option<i64>> {
    let (body, revision) = observed.stored.as_ref().map(|(body, revision)| (body, revision.as_str())).unzip();
    // A write is also observed as a read, before its author is known, and other revisions may be observed in between.
    let (order, min_id) = if observed.author.is_some() { ("max", 0) } else { ("min", cursor) };
    let condition =
        format!("id = (SELECT {order}(id) FROM revisions WHERE app = ? AND binding = ? AND revision IS ? AND id >= ?)");
    let values = params![app_name, observed.binding.name(), revision, min_id];
    let Some(record) = find_latest_record(connection, &condition, values)? else { return Ok(None) };
    // A store that was reset can reuse a revision. An entry of an earlier release has the whole document.
    let has_same_body = record.body == rules_text.unwrap_or_default() || Some(&record.body) == body;
    Ok(has_same_body.then_some(record.entry.id))
}

/// Inserts an entry for `observed`, and returns its ID.
fn insert_entry(
    connection: &Connection,
    app_name: &str,
    observed: &ObservedRevision,
    rules_text: Option<&str>,
) -> rusqlite::Result<i64> {
    let ObservedRevision { binding, stored, observed_at, author } = observed;
    let decode_result = stored.as_ref().map(|(body, _)| binding.decoder().decode(body));
    let mut changes = Vec::new();
    let summary = match &decode_result {
        Some(Ok(decoded)) => {
            changes = load_rules_before(connection, app_name, binding, i64::MAX)?.diff(&decoded.rules);
            list_rule_names(&changes)
        }
        Some(Err(error)) => error.errors().first().map(ToString::to_string).unwrap_or_default(),
        None => String::new(),
    };
    let counts = ChangeCounts::from_changes(&changes);
    let values = params![
        app_name,
        binding.name(),
        stored.as_ref().map(|(_, revision)| revision.as_str()),
        *observed_at as i64,
        author,
        matches!(decode_result, Some(Ok(_))),
        counts.added,
        counts.changed,
        counts.removed,
        summary,
        rules_text.map(|text| compress_to_vec_zlib(text.as_bytes(), COMPRESSION_LEVEL)),
    ];
    connection.execute("INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
    Ok(connection.last_insert_rowid())
}

fn list_rule_names(changes: &[Change]) -> String {
    let rules = changes.iter().take(MAX_RULE_NAMES).map(Change::rule);
    rules.map(|rule| rule.resource().unwrap_or(rule.kind())).collect::<Vec<_>>().join(", ")
}
