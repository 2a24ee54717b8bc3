//! Notifications from the file system events of the operating system.
//!
//! The watcher watches directories instead of files, because a watch on a file ends when an editor saves by renaming.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::StreamExt;
use notify::event::ModifyKind;
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tidegate_datasource_core::Hints;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;

/// A file system watcher that any number of files can share. Clones share the watcher.
///
/// Each watcher uses one thread, and the operating system limits the number of watchers for each user.
#[derive(Clone, Default)]
pub struct FileWatcher {
    /// Created by the first watch. Its event handler never takes this lock.
    os_watcher: Arc<Mutex<Option<RecommendedWatcher>>>,
    subscribers: Arc<Mutex<Vec<Subscriber>>>,
}

struct Subscriber {
    /// The result of `resolve_watched_paths`.
    watched_paths: Vec<PathBuf>,
    sender: mpsc::Sender<()>,
}

/// What happens to a subscriber's watch after an event.
#[derive(PartialEq)]
enum WatchAction {
    Keep,
    /// Ends the stream of notifications, so that the watch loop starts a new watch if it is still running.
    End,
}

impl FileWatcher {
    pub(crate) fn watch_file(&self, path: &Path) -> notify::Result<Hints> {
        let watched_paths = resolve_watched_paths(path).ok_or_else(notify::Error::path_not_found)?;

        let mut os_watcher = self.os_watcher.lock();
        let os_watcher = match &mut *os_watcher {
            Some(os_watcher) => os_watcher,
            empty_slot => empty_slot.insert(self.create_os_watcher()?),
        };
        for directory in watched_paths.iter().filter_map(|path| path.parent()) {
            os_watcher.watch(directory, RecursiveMode::NonRecursive)?;
        }

        let (sender, mut receiver) = mpsc::channel(1);
        let mut subscribers = self.subscribers.lock();
        subscribers.retain(|subscriber| !subscriber.sender.is_closed());
        subscribers.push(Subscriber { watched_paths, sender });
        Ok(futures_util::stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
    }

    fn create_os_watcher(&self) -> notify::Result<RecommendedWatcher> {
        let subscribers = Arc::clone(&self.subscribers);
        let dispatch_event = move |event: notify::Result<Event>| {
            subscribers.lock().retain(|subscriber| subscriber.handle_event(&event) == WatchAction::Keep);
        };
        // The default mask also reports the reads of the data source, each of which would then cause another read.
        RecommendedWatcher::new(dispatch_event, Config::default().with_event_kinds(EventKindMask::CORE))
    }
}

/// Returns `path` with a canonical directory, followed by the canonical path of its target if the target exists.
/// Returns `None` if the directory does not exist.
fn resolve_watched_paths(path: &Path) -> Option<Vec<PathBuf>> {
    let directory = path.parent()?.canonicalize().ok()?;
    let mut watched_paths = vec![directory.join(path.file_name()?)];
    if let Ok(target) = path.canonicalize() {
        watched_paths.push(target);
    }
    Some(watched_paths)
}

impl Subscriber {
    /// Sends a notification if `event` may affect the file.
    fn handle_event(&self, event: &notify::Result<Event>) -> WatchAction {
        let event = match event {
            Ok(event) if !event.need_rescan() => event,
            _ => return self.send_notification(),
        };
        let is_structural = !matches!(event.kind, EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_)));
        for path in &event.paths {
            if is_structural && self.is_watched_directory(path) {
                self.send_notification();
                return WatchAction::End;
            }
            // Kubernetes updates a ConfigMap by renaming a link that has another name than the file, so only
            // modifications of data and metadata are filtered by name.
            let is_in_watched_directory = path.parent().is_some_and(|parent| self.is_watched_directory(parent));
            if self.watched_paths.contains(path) || (is_structural && is_in_watched_directory) {
                let action = self.send_notification();
                // A new link may point into a directory that is not watched yet.
                return if is_structural && path.is_symlink() { WatchAction::End } else { action };
            }
        }
        WatchAction::Keep
    }

    fn is_watched_directory(&self, directory: &Path) -> bool {
        self.watched_paths.iter().any(|path| path.parent() == Some(directory))
    }

    fn send_notification(&self) -> WatchAction {
        match self.sender.try_send(()) {
            // A full channel already contains a notification.
            Ok(()) | Err(TrySendError::Full(())) => WatchAction::Keep,
            Err(TrySendError::Closed(())) => WatchAction::End,
        }
    }
}

impl fmt::Debug for FileWatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWatcher").finish_non_exhaustive()
    }
}
