//! Data sources and helper functions that the tests share.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tidegate_datasource_core::{
    Binding, Bytes, CompareAndSwap, Fetched, Hints, MemorySource, ReadableDataSource, Revision, RuleSync, SourceError,
    StartError, SyncOptions, WritableDataSource, WriteError, async_trait,
};
use tidegate_rules::{FlowRule, Rule};

/// A memory source that simulates the failure modes of real stores.
#[derive(Clone)]
pub(crate) struct FaultInjectingSource {
    pub(crate) store: MemorySource,
    pub(crate) state: Arc<Mutex<InjectionState>>,
}

#[derive(Default)]
pub(crate) struct InjectionState {
    pub(crate) hangs_on_read: bool,
    pub(crate) panics_on_read: bool,
    pub(crate) watch_behavior: WatchBehavior,
    pub(crate) is_local: bool,
    pub(crate) read_lag: Duration,
    pub(crate) drops_write_responses: bool,
    /// The result that reads return instead of the stored document.
    pub(crate) stale_read: Option<Fetched>,
    pub(crate) read_count: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum WatchBehavior {
    #[default]
    Normal,
    NeverNotifies,
    EndsImmediately,
    EndsWithNotification,
    EndsSoonAfterNotification,
    NotifiesContinuously,
    PanicsAtStart,
    PanicsWhenPolled,
}

impl FaultInjectingSource {
    pub(crate) fn new(body: &str, configure: impl FnOnce(&mut InjectionState)) -> Self {
        let mut state = InjectionState::default();
        configure(&mut state);
        Self { store: create_store(body), state: Arc::new(Mutex::new(state)) }
    }
}

#[async_trait]
impl ReadableDataSource for FaultInjectingSource {
    fn address(&self) -> String {
        self.store.address()
    }

    fn is_local(&self) -> bool {
        self.state.lock().is_local
    }

    fn read_lag(&self) -> Duration {
        self.state.lock().read_lag
    }

    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        self.state.lock().read_count += 1;
        assert!(!self.state.lock().panics_on_read, "injected panic");
        if self.state.lock().hangs_on_read {
            std::future::pending::<()>().await;
        }
        let stale_read = self.state.lock().stale_read.clone();
        match stale_read {
            Some(fetched) => Ok(fetched),
            None => self.store.read(known_revision).await,
        }
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        let notifications = self.store.watch().await?;
        Ok(match self.state.lock().watch_behavior {
            WatchBehavior::Normal => notifications,
            WatchBehavior::NeverNotifies => stream::pending().boxed(),
            WatchBehavior::EndsImmediately => stream::empty().boxed(),
            WatchBehavior::EndsWithNotification => stream::iter([()]).boxed(),
            WatchBehavior::EndsSoonAfterNotification => {
                let timer = tokio::time::sleep(Duration::from_millis(10));
                stream::repeat(()).take(1).chain(stream::pending()).take_until(timer).boxed()
            }
            WatchBehavior::NotifiesContinuously => stream::repeat(()).boxed(),
            WatchBehavior::PanicsAtStart => panic!("injected panic"),
            WatchBehavior::PanicsWhenPolled => stream::poll_fn(|_| panic!("injected panic")).boxed(),
        })
    }
}

#[async_trait]
impl WritableDataSource for FaultInjectingSource {
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Atomic
    }

    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        let result = self.store.write(body, expected_revision).await;
        if self.state.lock().drops_write_responses { std::future::pending().await } else { result }
    }
}

pub(crate) fn create_store(body: &str) -> MemorySource {
    let store = MemorySource::new("test");
    store.set(body);
    store
}

pub(crate) fn create_flow_rule(resource: &str, count: f64) -> Rule {
    FlowRule::qps(resource, count).into()
}

pub(crate) fn create_outage_error() -> SourceError {
    SourceError::Unreachable("down".to_owned())
}

pub(crate) async fn start_sync(bindings: Vec<Binding>, state_dir: Option<&Path>) -> Result<RuleSync, StartError> {
    let mut options = SyncOptions::default();
    options.state_dir = state_dir.map(Path::to_owned);
    RuleSync::start(bindings, options, |_, _| {}).await
}
