//! Replaces a file atomically.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tidegate_datasource_core::Revision;

use crate::read::read_file;

/// The maximum length of a chain of symbolic links, as on Linux.
const MAX_LINKS: usize = 40;
const TEMPORARY_NAME: &str = ".tidegate-write.tmp";

/// Replaces the file at `path` with `body`, and returns the new revision. Returns `None` without writing if the file's
/// revision is not `expected_revision`.
pub(crate) fn replace_file(
    path: &Path,
    body: &[u8],
    expected_revision: Option<&Revision>,
) -> io::Result<Option<Revision>> {
    let target = resolve_links(path);
    let directory = target.parent().ok_or(ErrorKind::InvalidInput)?;
    let _lock = lock_directory(directory)?;
    let stored_revision = read_file(&target)?.map(|(_, revision)| revision);
    if stored_revision.as_ref() != expected_revision {
        return Ok(None);
    }
    // The lock excludes other writers, so an existing temporary file was left by a process that was killed.
    let _ = fs::remove_file(directory.join(TEMPORARY_NAME));
    // `File::create_new` applies the umask, so a new rule file gets the same mode as any other new file.
    let mut temporary_file = tempfile::Builder::new()
        .prefix(TEMPORARY_NAME)
        .rand_bytes(0)
        .make_in(directory, |path| File::create_new(path))?;
    if let Ok(metadata) = fs::metadata(&target) {
        // A rename ignores the permissions of the file that it replaces, so check for write access first.
        File::options().write(true).open(&target)?;
        copy_owner_and_permissions(&metadata, temporary_file.as_file())?;
    }
    temporary_file.write_all(body)?;
    temporary_file.as_file().sync_all()?;
    temporary_file.persist(&target)?;
    #[cfg(unix)]
    File::open(directory)?.sync_all()?;
    Ok(Some(Revision::of_content(body)))
}

fn copy_owner_and_permissions(metadata: &Metadata, file: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root can change the owner of a file. Other users can preserve at most the group.
        if fchown(file, Some(metadata.uid()), Some(metadata.gid())).is_err() {
            let _ = fchown(file, None, Some(metadata.gid()));
        }
    }
    file.set_permissions(metadata.permissions())
}

/// Returns the final target of `path`, whether or not it exists. A rename onto a link would replace the link itself.
fn resolve_links(path: &Path) -> PathBuf {
    let read_target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), read_target).take(MAX_LINKS).last().unwrap_or_default()
}

/// Takes an advisory lock on `directory`. The rule file cannot hold the lock, because each write replaces that file.
fn lock_directory(directory: &Path) -> io::Result<File> {
    let file = if cfg!(unix) { File::open(directory) } else { File::create(directory.join(".tidegate.lock")) }?;
    file.lock()?;
    Ok(file)
}
