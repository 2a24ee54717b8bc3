//! Reads a rule file.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use tidegate_datasource_core::{MAX_BYTES, Revision, Stored};

/// Reads at most one byte more than `MAX_BYTES`, which is enough for the decoder to reject a larger file.
pub(crate) fn read_file(path: &Path) -> io::Result<Stored> {
    let file = match File::open(path) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error),
    };
    let mut body = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut body)?;
    let revision = Revision::of_content(&body);
    Ok(Some((body.into(), revision)))
}
