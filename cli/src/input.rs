//! Reads the files that arguments name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use tidegate_rules::limits::MAX_BYTES;

/// Opens the file at `path`, or standard input if `path` is `-`.
pub(crate) fn open_input(path: &Path) -> Result<Box<dyn Read>> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// Reads at most `MAX_BYTES + 1` bytes, which is enough for the decoder to reject an oversized document.
pub(crate) fn read_document(path: &Path) -> Result<Vec<u8>> {
    let mut document = Vec::new();
    open_input(path)?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut document)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(document)
}
