//! The state that a session shares with its background task.

use std::collections::HashMap;

use parking_lot::Mutex;
use tidegate_datasource_core::SourceError;
use tokio::sync::watch;

/// What a push is about. A session serves one namespace, and servers differ in how they name the default one, so the
/// namespace is not compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Topic {
    pub(crate) group: String,
    /// A data-id or a service name.
    pub(crate) name: String,
}

#[derive(Default)]
pub(crate) struct SessionState {
    close_reason: watch::Sender<Option<SourceError>>,
    subscribers: Mutex<HashMap<Topic, watch::Sender<()>>>,
}

impl SessionState {
    /// Marks the session as unusable. The first reason is kept.
    pub(crate) fn close(&self, reason: SourceError) {
        self.close_reason.send_modify(|current| {
            if current.is_none() {
                tracing::debug!(%reason, "the Nacos session has ended");
                *current = Some(reason);
            }
        });
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.close_reason.borrow().is_some()
    }

    pub(crate) async fn wait_until_closed(&self) -> SourceError {
        let mut receiver = self.close_reason.subscribe();
        loop {
            if let Some(reason) = receiver.borrow_and_update().clone() {
                return reason;
            }
            // `self` owns the sender, so this cannot fail.
            let _ = receiver.changed().await;
        }
    }

    /// Returns a receiver that is marked as changed by each later push for `topic`.
    pub(crate) fn subscribe(&self, topic: &Topic) -> watch::Receiver<()> {
        self.subscribers.lock().entry(topic.clone()).or_default().subscribe()
    }

    pub(crate) fn notify_subscribers(&self, topic: &Topic) {
        if let Some(sender) = self.subscribers.lock().get(topic) {
            sender.send_replace(());
        }
    }
}
