//! The rules of the last valid document of a remote binding, on disk.

use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidegate_rules::{Decoded, Decoder};

use crate::source::revision::Revision;

/// The version of the file format. Every later release must still read this version.
const FORMAT_VERSION: u32 = 1;
const TEMPORARY_PREFIX: &str = ".tmp";

#[derive(Serialize, Deserialize)]
struct Snapshot {
    version: u32,
    source: String,
    revision: Revision,
    document: String,
    /// The hash of `document`. A snapshot of an earlier release has none.
    checksum: Option<Revision>,
}

/// A snapshot that has been read and validated.
pub(super) struct LoadedSnapshot {
    pub(super) body: Bytes,
    pub(super) revision: Revision,
    pub(super) decoded: Decoded,
}

/// Returns the path of the snapshot of the data source at `address`.
pub(super) fn get_snapshot_path(state_dir: &Path, address: &str) -> PathBuf {
    state_dir.join("snapshots").join(format!("{}.json", Revision::of_content(address.as_bytes())))
}

/// Creates the directory `path` and its missing ancestors. On Unix, only the current user can access them.
///
/// # Errors
///
/// Returns the I/O error if a directory cannot be created. An existing directory is not an error.
#[doc(hidden)]
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Writes the rules in `body` to the snapshot at `path`. The error is a message for the binding's status.
pub(super) fn save_snapshot(
    path: &Path,
    address: &str,
    decoder: Decoder,
    body: &[u8],
    revision: Revision,
) -> Result<(), String> {
    let document =
        decoder.extract_rules(body).ok_or("cannot write the snapshot: the document is invalid")?.into_owned();
    let checksum = Some(Revision::of_content(document.as_bytes()));
    let snapshot = Snapshot { version: FORMAT_VERSION, source: address.to_owned(), revision, document, checksum };
    replace_file(path, &snapshot).map_err(|error| {
        format!("cannot write the snapshot {}: {error}; set `state-dir` to a writable directory", path.display())
    })
}

fn replace_file(path: &Path, snapshot: &Snapshot) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    create_private_dir(directory)?;
    #[cfg(unix)]
    let _lock = lock_and_remove_temporary_files(directory)?;
    let mut temporary_file = tempfile::NamedTempFile::with_prefix_in(TEMPORARY_PREFIX, directory)?;
    temporary_file.write_all(&serde_json::to_vec(snapshot)?)?;
    temporary_file.as_file().sync_all()?;
    temporary_file.persist(path)?;
    Ok(())
}

/// Takes a shared lock on `directory`, which every writer holds while it has a temporary file. If there is no other
/// writer, it first removes the temporary files that killed processes have left.
#[cfg(unix)]
fn lock_and_remove_temporary_files(directory: &Path) -> io::Result<std::fs::File> {
    let lock = std::fs::File::open(directory)?;
    if lock.try_lock().is_ok() {
        for entry in std::fs::read_dir(directory)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
    // A file system without locks has no cleanup either, so the write can proceed.
    let _ = lock.lock_shared();
    Ok(lock)
}

/// Reads and validates the snapshot at `path`, if it exists. The error is a message for the binding's status.
pub(super) fn load_snapshot(path: &Path, decoder: Decoder) -> Result<Option<LoadedSnapshot>, String> {
    let format_error = |cause: &dyn fmt::Display| format!("cannot use the snapshot {}: {cause}", path.display());
    let json = match std::fs::read(path) {
        Ok(json) => json,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(format_error(&error)),
    };
    let snapshot: Snapshot = serde_json::from_slice(&json).map_err(|error| format_error(&error))?;
    if snapshot.version != FORMAT_VERSION {
        return Err(format_error(&format!("its format version {} is from a later release", snapshot.version)));
    }
    if snapshot.checksum.is_some_and(|checksum| checksum != Revision::of_content(snapshot.document.as_bytes())) {
        return Err(format_error(&"it is damaged: its `checksum` does not match its `document`"));
    }
    // An earlier release may have accepted a rule that can match nothing.
    let decoded = decoder
        .allow_unmatchable(true)
        .decode(snapshot.document.as_bytes())
        .map_err(|error| format_error(&error.errors()[0]))?;
    Ok(Some(LoadedSnapshot { body: snapshot.document.into(), revision: snapshot.revision, decoded }))
}
