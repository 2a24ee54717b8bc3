//! Opens the database, and reads it for the pages.

use std::ops::Range;
use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, TransactionBehavior, params};
use tidegate_datasource_core::{Binding, Bytes};
use tidegate_rules::RuleSet;

use super::entry::{ENTRY_COLUMNS, HistoryEntry, HistoryRecord, ObservedRevision};
use super::query::{find_latest_record, find_valid_body_before, load_rules_before};
use super::recorder::Recorder;
use crate::error::Error;

/// The version of the database format, stored as SQLite's `user_version`.
const FORMAT_VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE revisions (
        id INTEGER PRIMARY KEY,
        app TEXT NOT NULL,
        binding TEXT NOT NULL,
        revision TEXT,             -- NULL for a deletion
        seen_at INTEGER NOT NULL,  -- seconds since the Unix epoch
        author TEXT,
        is_valid INTEGER NOT NULL,
        added INTEGER NOT NULL,
        changed INTEGER NOT NULL,
        removed INTEGER NOT NULL,
        names TEXT NOT NULL,       -- of the first few rules that differ, or the first error
        body BLOB                  -- zlib
    );
    CREATE INDEX by_app ON revisions (app, id);
    CREATE INDEX by_binding ON revisions (app, binding, id);";

pub(crate) struct History {
    /// The connection of the pages. It is separate, so that a page does not wait while `recorder` waits for a lock.
    connection: Mutex<Connection>,
    recorder: Mutex<Recorder>,
}

impl History {
    /// Opens or creates the database at `path`. A database of a newer format is rejected and not modified.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let convert_error = |error: rusqlite::Error| match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Error::DamagedHistory(path.to_owned()),
            _ => Error::from_state_path(path, error),
        };
        let mut connection = Connection::open(path).map_err(convert_error)?;
        let version = initialize_schema(&mut connection).map_err(convert_error)?;
        if version > FORMAT_VERSION {
            let message = format!("the database has format version {version}, which needs a newer Tidegate");
            return Err(Error::from_state_path(path, message));
        }
        let recorder = Recorder::open(path).map_err(convert_error)?;
        Ok(Self { connection: Mutex::new(connection), recorder: Mutex::new(recorder) })
    }

    /// Inserts an entry for `observed`. If the history already has that revision, only its missing author is set.
    pub(crate) fn record_revision(&self, app_name: &str, observed: &ObservedRevision) -> rusqlite::Result<()> {
        self.recorder.lock().record_revision(app_name, observed)
    }

    /// Counts the entries of one binding, or of all bindings if `binding_name` is `None`.
    pub(crate) fn count_entries(&self, app_name: &str, binding_name: Option<&str>) -> rusqlite::Result<usize> {
        let query = format!("SELECT count(*) FROM revisions WHERE {}", select_scope_condition(binding_name));
        let count: u32 = self.connection.lock().query_row(&query, params![app_name, binding_name], |row| row.get(0))?;
        Ok(count as usize)
    }

    /// Returns the entries at `row_range` among those that [`count_entries`](Self::count_entries) counts, newest first.
    pub(crate) fn list_entries(
        &self,
        app_name: &str,
        binding_name: Option<&str>,
        row_range: Range<usize>,
    ) -> rusqlite::Result<Vec<HistoryEntry>> {
        let condition = select_scope_condition(binding_name);
        let query =
            format!("SELECT {ENTRY_COLUMNS} FROM revisions WHERE {condition} ORDER BY id DESC LIMIT ?3 OFFSET ?4");
        let values = params![app_name, binding_name, row_range.len() as i64, row_range.start as i64];
        self.connection.lock().prepare(&query)?.query_map(values, HistoryEntry::from_row)?.collect()
    }

    pub(crate) fn find_by_id(&self, app_name: &str, id: i64) -> rusqlite::Result<Option<HistoryRecord>> {
        find_latest_record(&self.connection.lock(), "app = ? AND id = ?", params![app_name, id])
    }

    pub(crate) fn find_by_revision(
        &self,
        app_name: &str,
        binding_name: &str,
        revision: &str,
    ) -> rusqlite::Result<Option<HistoryRecord>> {
        find_latest_record(
            &self.connection.lock(),
            "app = ? AND binding = ? AND revision = ?",
            params![app_name, binding_name, revision],
        )
    }

    /// Returns the binding's latest record before the entry `id`, whether it is valid or not.
    pub(crate) fn find_previous(
        &self,
        app_name: &str,
        binding_name: &str,
        id: i64,
    ) -> rusqlite::Result<Option<HistoryRecord>> {
        find_latest_record(
            &self.connection.lock(),
            "app = ? AND binding = ? AND id < ?",
            params![app_name, binding_name, id],
        )
    }

    /// Returns the document that instances enforce while the store has no valid one: the binding's latest valid
    /// revision, or else its fallback, if the console can read that file.
    pub(crate) fn find_last_valid_body(&self, app_name: &str, binding: &Binding) -> rusqlite::Result<Option<Bytes>> {
        let body = find_valid_body_before(&self.connection.lock(), app_name, binding.name(), i64::MAX)?;
        Ok(body.or_else(|| binding.read_fallback().ok()?))
    }

    /// Returns the rules that were in force before the entry `id`.
    pub(crate) fn load_rules_before(&self, app_name: &str, binding: &Binding, id: i64) -> rusqlite::Result<RuleSet> {
        load_rules_before(&self.connection.lock(), app_name, binding, id)
    }
}

/// Creates the tables if the database is new. Returns the format version that it had before, which is 0 if it was new.
fn initialize_schema(connection: &mut Connection) -> rusqlite::Result<u32> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let version = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version == 0 {
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    transaction.commit()?;
    Ok(version)
}

/// Returns the SQL condition for one binding or for all bindings. They are separate so that each can use its index.
fn select_scope_condition(binding_name: Option<&str>) -> &'static str {
    if binding_name.is_some() { "app = ?1 AND binding = ?2" } else { "app = ?1 AND ?2 IS NULL" }
}
