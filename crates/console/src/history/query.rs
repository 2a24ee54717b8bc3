//! The queries for one record, which both connections to the database make.

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row, params};
use tidegate_datasource_core::{Binding, Bytes};
use tidegate_rules::RuleSet;
use tidegate_rules::limits::MAX_BYTES;

use super::entry::{ENTRY_COLUMNS, HistoryEntry, HistoryRecord};
use crate::document::decode_rules;

/// The index of `body` in a query that selects it after `ENTRY_COLUMNS`.
const BODY_COLUMN_INDEX: usize = 10;

/// Returns the rules that were in force before the entry `id`.
pub(super) fn load_rules_before(
    connection: &Connection,
    app_name: &str,
    binding: &Binding,
    id: i64,
) -> rusqlite::Result<RuleSet> {
    let body = find_valid_body_before(connection, app_name, binding.name(), id)?;
    Ok(body.and_then(|body| decode_rules(binding, &body)).unwrap_or_default())
}

pub(super) fn find_valid_body_before(
    connection: &Connection,
    app_name: &str,
    binding_name: &str,
    id: i64,
) -> rusqlite::Result<Option<Bytes>> {
    let condition = "app = ? AND binding = ? AND id < ? AND is_valid";
    Ok(find_latest_record(connection, condition, params![app_name, binding_name, id])?.map(|record| record.body))
}

/// Returns the record with the highest ID among those that satisfy the SQL `condition`.
pub(super) fn find_latest_record(
    connection: &Connection,
    condition: &str,
    values: impl rusqlite::Params,
) -> rusqlite::Result<Option<HistoryRecord>> {
    let query = format!("SELECT {ENTRY_COLUMNS}, body FROM revisions WHERE {condition} ORDER BY id DESC LIMIT 1");
    let read_row =
        |row: &Row<'_>| Ok((HistoryEntry::from_row(row)?, row.get::<_, Option<Vec<u8>>>(BODY_COLUMN_INDEX)?));
    let Some((entry, compressed_body)) = connection.query_row(&query, values, read_row).optional()? else {
        return Ok(None);
    };
    let body = match compressed_body {
        Some(compressed_body) => decompress_body(&compressed_body)?,
        None => Bytes::new(),
    };
    Ok(Some(HistoryRecord { entry, body }))
}

fn decompress_body(compressed_body: &[u8]) -> rusqlite::Result<Bytes> {
    decompress_to_vec_zlib_with_limit(compressed_body, 4 * MAX_BYTES).map(Bytes::from).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(BODY_COLUMN_INDEX, Type::Blob, error.to_string().into())
    })
}
